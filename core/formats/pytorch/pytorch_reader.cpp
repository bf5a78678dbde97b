#include "core/formats/pytorch/pytorch_reader.h"

#include "core/archive/zip.h"
#include "core/formats/damage.h"
#include "core/formats/impostor.h"
#include "core/formats/pytorch/imports.h"
#include "core/formats/pytorch/tree.h"
#include "core/formats/pytorch/weight_sets.h"
#include "core/io/error.h"

namespace ingot::pytorch {
namespace {

bool probe(std::string_view head) {
    const bool isPickle = head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
    return isPickle || (head.starts_with(archive::zipSignature) && !archive::firstZipName(head).ends_with(".npy"));
}

Checkpoint checkpointOf(const Container& container) {
    Tree tree = walk(container);
    Checkpoint checkpoint{.formatData = std::make_shared<WeightSets>(findWeightSets(tree))};
    checkpoint.tensors = std::move(tree.tensors);
    checkpoint.metadata = std::move(tree.metadata);
    checkpoint.findings = std::move(tree.findings);
    reportImports(container.objects.imports(), checkpoint.findings);
    reportDamage(checkpoint);
    return checkpoint;
}

Checkpoint read(const InputFile& file) {
    const std::string head = headOf(file);
    if (const std::string_view impostor = describeImpostor(head); !impostor.empty()) {
        fail("{}: {}", file.path.string(), impostor);
    }
    Container container;
    try {
        container.read(file);
        return checkpointOf(container);
    } catch (const Error& error) {
        if (!probe(head) && container.objects.imports().empty()) {
            fail("{}: is neither a zip archive nor a pickle, so torch.save did not write it", file.path.string());
        }
        // Python runs a pickle as it reads, so one that is broken on purpose still does its harm.
        const std::string unsafe = describeUnsafe(container.objects.imports());
        fail("{}: {}{}", file.path.string(), error.what(), unsafe.empty() ? "" : ". Take care: " + unsafe);
    }
}

} // namespace
} // namespace ingot::pytorch

const ingot::Reader& ingot::pytorchReader() {
    static const Reader reader{.name = "pytorch",
                               .extensions = {".pt", ".pth", ".ckpt", ".bin", ".jit"},
                               .holdsOnlyWeights = true,
                               .probe = pytorch::probe,
                               .read = pytorch::read};
    return reader;
}
