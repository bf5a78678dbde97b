#include "core/convert/export.h"

#include "core/archive/writer.h"
#include "core/convert/publication.h"
#include "core/convert/tensor_map.h"
#include "core/formats/hub_cache.h"
#include "core/formats/model_file.h"
#include "core/targets/comfyui.h"

#include <fmt/core.h>

#include <algorithm>

namespace ingot {
namespace {

/// Where to put an export of a model, and what to call it. Nothing belongs in a cache.
std::pair<fs::path, std::string> placeAndName(const Checkpoint& source) {
    const fs::path path = (normalPath(source.path) / "").parent_path();
    if (const std::optional<std::string> name = cachedModelName(path)) {
        return {homeFolder(), *name};
    }
    return {path.parent_path(), (source.isFolder ? path.filename() : withoutCompression(path).stem()).string()};
}

} // namespace

Output layOutExport(const Outcome& outcome, const fs::path& destination) {
    Output output = outcome.layOut(destination);
    for (OutputFile& file : output.files) {
        if (!output.isFolder || (!file.isCompanion && isWeightsFile(file.name))) {
            file.name = withCompression(file.name, compressionOf(destination));
        }
    }
    return output;
}

Exported exportCheckpoint(const Converter& converter, const Plan& plan, const fs::path& destination, bool replace) {
    // What overflows is nearly always a scalar or a mask, so the small tensors are checked first. The rest are checked
    // as they are written, and in the rare case the export starts over.
    constexpr std::uint64_t small = 16;
    constexpr std::size_t mostChecked = 4096;
    std::vector<std::size_t> smallOnes;
    const CheckpointPtr source = converter.prepared(plan);
    for (const Tensor& tensor : source->tensors) {
        if (tensor.count() <= small && smallOnes.size() < mostChecked) {
            smallOnes.push_back(tensor.id);
        }
    }
    Outcome outcome = converter.applyChecked(plan, smallOnes);
    Output output = layOutExport(outcome, destination);
    const CheckpointPtr guarded = outcome.source;
    Publication publication(output, {destination, replace, guarded->files});
    std::uint64_t size = publication.write(output, {&outcome.result, 1});
    if (std::optional<Outcome> revised = converter.recheck(outcome)) {
        outcome = std::move(*revised);
        output = layOutExport(outcome, destination);
        size = publication.write(output, {&outcome.result, 1});
    }
    publication.commit(output);
    return {std::move(outcome), size, std::move(output.notices), companionSize(output)};
}

std::uint64_t estimateExportSize(const Outcome& outcome, const fs::path& destination) {
    constexpr std::uint64_t samples = 128;
    const Output output = layOutExport(outcome, destination);
    const std::uint64_t bytesPerSample = divideUp(output.modelSize(), samples);
    const TensorMap tensors({&outcome.result, 1});
    std::uint64_t size = 0;
    for (const OutputFile& file : output.files) {
        if (const Compression compression = compressionOf(file); compression != Compression::None) {
            size += archive::estimateSize(compression, Bytes::join(file.pieces), tensors.tensorsIn(file),
                                          divideUp(file.size(), bytesPerSample));
        } else {
            size += file.size();
        }
    }
    return size;
}

fs::path suggestDestination(const Outcome& outcome) {
    const Checkpoint& source = *outcome.source;
    std::vector<std::string> effects;
    for (const Decision& decision : outcome.decisions) {
        if (decision.action == Decision::Action::Quantize) {
            const std::string_view effect = decision.mix.empty() ? decision.scheme->family->name : decision.mix;
            if (std::ranges::count(effects, effect) == 0) {
                effects.emplace_back(effect);
            }
        }
    }
    // A runtime may cast some tensors unasked.
    const auto cast = std::ranges::find_if(outcome.plan.rules, [](const Rule& rule) { return rule.cast.has_value(); });
    if (effects.empty() && cast != outcome.plan.rules.end() && outcome.convertedCount() > 0) {
        effects.emplace_back(nameOf(*cast->cast));
    } else if (effects.empty()) {
        effects.emplace_back(outcome.plan.merges.empty() ? "copy" : "merged");
    }
    auto [place, name] = placeAndName(*outcome.original);
    if (const std::string_view part = comfyui::partIn(outcome.plan.options); !part.empty()) {
        name += fmt::format("-{}", fs::path(part).filename().string());
    }
    const bool isFolder = (source.isFolder || outcome.plan.shardSize) && !outcome.target().loadsOneFile();
    return place / fmt::format("{}-{}{}", name, effects.size() > 1 ? "mixed" : effects.front(),
                               isFolder ? "" : outcome.target().writer().extension);
}

} // namespace ingot
