#include "core/formats/numpy/numpy_reader.h"

#include "core/archive/zip.h"
#include "core/formats/damage.h"
#include "core/formats/numpy/array.h"
#include "core/formats/pytorch/describe.h"
#include "core/io/error.h"
#include "core/model/name_index.h"

namespace ingot::numpy {
namespace {

constexpr std::string_view extension = ".npy";

bool probe(std::string_view head) {
    return head.starts_with(signature) || archive::firstZipName(head).ends_with(extension);
}

void readNpz(const InputFile& file, Checkpoint& checkpoint) {
    for (const archive::ZipMember& member : archive::listZip(file)) {
        const std::string name = pickle::validText(member.name);
        if (!name.ends_with(extension)) {
            checkpoint.findings.push_back(
                {Severity::Info, fmt::format("{} is not an array, and is passed over", name)});
            continue;
        }
        try {
            checkpoint.tensors.push_back(readNpy(member.content));
        } catch (const Error& error) {
            checkpoint.tensors.emplace_back().editNotes().damage = error.what();
        }
        checkpoint.tensors.back().name = name.substr(0, name.size() - extension.size());
    }
    if (const NameIndex names(checkpoint.tensors); !names.hidden().empty()) {
        fail("holds two arrays named {}; save it again", checkpoint.tensors[names.hidden().front()].name);
    }
}

Checkpoint read(const InputFile& file) {
    Checkpoint checkpoint;
    try {
        if (file.bytes.size() >= 2 && file.bytes.slice(0, 2).toString() == "PK") {
            readNpz(file, checkpoint);
        } else {
            checkpoint.tensors.emplace_back(readNpy(file.bytes)).name = "tensor";
        }
    } catch (const Error& error) {
        fail("{}: {}", file.path.string(), error.what());
    }
    reportDamage(checkpoint);
    return checkpoint;
}

} // namespace
} // namespace ingot::numpy

const ingot::Reader& ingot::numpyReader() {
    static const Reader reader{.name = "numpy",
                               .extensions = {".npy", ".npz"},
                               .holdsOnlyWeights = true,
                               .probe = numpy::probe,
                               .read = numpy::read};
    return reader;
}
