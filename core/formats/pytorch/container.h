#pragma once

#include "core/dtype/dtype.h"
#include "core/formats/pytorch/pickle.h"
#include "core/io/input_file.h"

#include <limits>
#include <map>

namespace ingot::pytorch {

/// What `torch.save` wrote: pickled objects, and the storages that their tensors are views of.
struct Container {
    pickle::Objects objects;
    pickle::Value root;
    pickle::Value constants; ///< TorchScript's.
    /// Where the constants' persistent ids start.
    std::size_t firstOfConstants = std::numeric_limits<std::size_t>::max();
    /// By their place in a zip file: "data/0".
    std::map<std::string, Bytes, std::less<>> storages;
    bool isBigEndian = false;

    /// Reads a zip file, a legacy file or a bare pickle. Throws Error, which does not name the file.
    void read(const InputFile& file);
    /// Null if the file lacks it.
    [[nodiscard]] const Bytes* storageOf(pickle::Value persistent) const;
};

/// The type of the elements in a storage of this class: "torch.HalfStorage". An untyped storage holds bytes.
DType storageType(std::string_view className);

} // namespace ingot::pytorch
