#include "core/convert/extract.h"
#include "app/cli/commands.h"
#include "core/formats/registry.h"
#include "core/io/error.h"

#include <algorithm>

namespace ingot::cli {

Status runExtract(const Arguments& arguments) {
    const CheckpointPtr checkpoint = openCheckpoint(arguments.path);
    const Tensor* found = checkpoint->find(arguments.other);
    for (auto tensor = checkpoint->tensors.begin(); found == nullptr && tensor != checkpoint->tensors.end(); ++tensor) {
        const auto part = std::ranges::find(tensor->parts(), arguments.other, &Tensor::name);
        found = part == tensor->parts().end() ? nullptr : &*part;
    }
    if (!found) {
        fail("{}: has no tensor named \"{}\"; `ingot-cli info` lists them", arguments.path, arguments.other);
    }
    saveNpy(*checkpoint, *found, arguments.output, arguments.force);
    return Status::Done;
}

} // namespace ingot::cli
