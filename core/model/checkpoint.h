#pragma once

#include "core/io/input_file.h"
#include "core/model/tensor.h"

#include <map>
#include <utility>

namespace ingot {

/// Input past these is refused at once.
namespace limits {
inline constexpr std::uint64_t tensors = 2'000'000;
inline constexpr std::size_t rank = 64;
} // namespace limits

enum class Severity : std::uint8_t { Info, Warning, Error };

std::string_view nameOf(Severity severity);

/// Something that the user should know, in plain words: what is wrong, where, and what to do.
struct Finding {
    Severity severity = Severity::Warning;
    std::string message;
    std::string tensor; ///< The tensor that it is about, if it is about one.
    /// No export can be right. A damaged tensor needs no such mark: it stops an export until it is dropped.
    bool blocksExport = false;
};

/// Keys and values, in the file's order.
using Metadata = std::vector<std::pair<std::string, std::string>>;

const std::string* findValue(const Metadata& metadata, std::string_view key);
/// Changes a key's value in place, or appends it; with no value, removes it.
void setValue(Metadata& metadata, std::string_view key, const std::optional<std::string>& value);

/// Facts for display that only some formats have: an ONNX model's inputs, its operator counts.
struct Table {
    std::string title;
    std::vector<std::string> columns;
    std::vector<std::vector<std::string>> rows;
};

/// What a format remembers in order to write a checkpoint back. Each format derives its own.
struct FormatData {
    virtual ~FormatData() = default;
};

struct Component;
struct ModelFolder;
class TypedValue;

/// An open model. Immutable once shared, and it holds no weights.
struct Checkpoint {
    fs::path path;               ///< The file, or the folder of a model that was opened whole.
    bool isFolder = false;       ///< A folder in gives a folder out.
    std::string format;          ///< The name of the Reader that read it.
    std::vector<Tensor> tensors; ///< Names are unique.
    Metadata metadata;
    /// For each key whose value is more than the text in `metadata`: a number, or an array.
    std::map<std::string, std::shared_ptr<const TypedValue>, std::less<>> typedMetadata;
    std::vector<Finding> findings;
    std::vector<Table> tables;
    std::vector<InputFile> files; ///< Every file that it reads.
    std::shared_ptr<const FormatData> formatData;
    /// Its configs and the names of its files. Null for a format whose one file says it all.
    std::shared_ptr<const ModelFolder> folder;
    std::vector<std::string> notices; ///< What passes did that the user should be told.

    [[nodiscard]] std::uint64_t parameters() const;
    [[nodiscard]] std::uint64_t storedSize() const;
    /// The part of `folder` that holds one of its tensors. Without a folder, a component with no config.
    [[nodiscard]] const Component& componentOf(const Tensor& tensor) const;
    /// By a linear search; null if there is none.
    [[nodiscard]] const Tensor* find(std::string_view name) const;
    /// A file that is no longer as it was when opened, if there is one.
    [[nodiscard]] std::optional<fs::path> changedFile() const;
};

using CheckpointPtr = std::shared_ptr<const Checkpoint>;

struct TypeTotal {
    std::string label; ///< A Tensor::typeLabel().
    std::uint64_t tensors = 0;
    std::uint64_t parameters = 0;
    std::uint64_t bytes = 0;
};

/// Most bytes first.
std::vector<TypeTotal> totalsByType(const Checkpoint& checkpoint);

} // namespace ingot
