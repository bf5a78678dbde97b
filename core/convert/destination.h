#pragma once

#include "core/io/input_file.h"

namespace ingot {

/// What is written, which decides what it may take the place of.
enum class Content : std::uint8_t {
    Model,
    SameModel, ///< The sources, byte for byte, in another compression.
    Recipe,
    Table,
    Array,
    Picture,
};

struct Destination {
    fs::path path;
    bool replace = false;
    std::span<const InputFile> sources; ///< The files that the output is made from.
    Content content = Content::Model;
};

} // namespace ingot
