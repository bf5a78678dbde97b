#include "core/convert/choices.h"

#include "core/convert/error_meter.h"
#include "core/convert/export_size.h"
#include "core/convert/plan_edits.h"
#include "core/io/error.h"
#include "core/model/folder.h"
#include "core/quant/cast.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();
constexpr std::uint64_t billion = 1'000'000'000;
constexpr std::size_t samples = 128;

struct Row {
    std::string_view target;
    std::string_view title;
    std::string_view conversion; ///< A scheme, or a 16-bit float to cast to.
    /// The first of a target's rows that a model has enough parameters for is recommended: small models lose more.
    std::uint64_t recommendedFrom;
    bool isLastResort = false; ///< It is offered only where none of the earlier ones is.
};

constexpr auto rows = std::to_array<Row>({
    {"transformers", "Smallest", "int4", never},
    {"transformers", "Balanced", "int4:g32", 7 * billion},
    {"transformers", "Near lossless", "int8", 0},
    {"transformers", "Near lossless", "f16", 0, true},
    {"llama.cpp", "Smallest", "q3_k_m", never},
    {"llama.cpp", "Balanced", "q4_k_m", billion},
    {"llama.cpp", "Near lossless", "q8_0", 0},
    {"comfyui", "Smallest", "nvfp4", never},
    {"comfyui", "Balanced", "fp8", never},
    {"comfyui", "Near lossless", "int8", 0},
    {"comfyui", "Near lossless", "f16", 0, true},
    {"comfyui-gguf", "Smallest", "q3_k_m", never},
    {"comfyui-gguf", "Balanced", "q4_k_m", 5 * billion},
    {"comfyui-gguf", "Near lossless", "q8_0", 0},
    {"onnxruntime", "Smallest", "int4", never},
    {"onnxruntime", "Balanced", "int8", 0},
    {"onnxruntime", "Near lossless", "f16", 0},
});

std::optional<Choice> tryRow(const Converter& converter, Plan plan, const Row& row) try {
    Rule rule = row.conversion.ends_with("f16") ? Rule{.cast = requireDType(row.conversion)}
                                                : Rule{.scheme = Scheme::parse(row.conversion)};
    // transformers learns of a scheme from the config, which a lone file has not.
    if (rule.scheme && row.target == "transformers" && !converter.prepared(plan)->isFolder) {
        return std::nullopt;
    }
    // Its embeddings are kept, and in f32 they can outweigh all that the scheme saves.
    if (rule.scheme && row.target == "transformers" && mainFloatType(converter.source()->tensors) == DType::F32) {
        rule.cast = DType::BF16;
    }
    addRule(plan, rule);
    dropIdleOptions(plan);
    const Conversion conversion = converter.decideUnchecked(plan);
    Reading total;
    for (std::size_t i = 0; const Reading& reading : ErrorMeter().estimateAll(conversion, samples)) {
        total.bytes += reading.bytes;
        total.error.merge(conversion.isConverted(i++) ? reading.error : Difference());
    }
    if (conversion.convertedCount() == 0 || total.bytes >= conversion.source->storedSize() / 20 * 19) {
        return std::nullopt;
    }
    return Choice{row.title, rule, false, exportSizeOf(conversion).bytes, total.error.sqnrDb()};
} catch (const Error&) {
    return std::nullopt;
}

/// A plan may take one part of a pipeline.
std::uint64_t exportedParameters(const Converter& converter, const Plan& plan) try {
    return converter.prepared(plan)->parameters();
} catch (const Error&) {
    return 0;
}

} // namespace

std::vector<Choice> namedChoices(const Converter& converter, const Plan& plan) {
    const Target& target = targetOf(plan, *converter.source());
    const std::uint64_t parameters = exportedParameters(converter, plan);
    std::vector<Choice> choices;
    bool hasRecommended = false;
    for (const Row& row : rows) {
        if (row.target != target.name() || (row.isLastResort && !choices.empty())) {
            continue;
        }
        if (std::optional<Choice> choice = tryRow(converter, withoutConversions(plan), row)) {
            choice->isRecommended = !hasRecommended && parameters >= row.recommendedFrom;
            hasRecommended = hasRecommended || choice->isRecommended;
            choices.push_back(std::move(*choice));
        }
    }
    // One that is no smaller than a better one is no choice.
    for (std::size_t i = choices.size(); i-- > 1;) {
        if (choices[i - 1].bytes >= choices[i].bytes) {
            choices[i].isRecommended = choices[i].isRecommended || choices[i - 1].isRecommended;
            choices.erase(choices.begin() + static_cast<std::ptrdiff_t>(i) - 1);
        }
    }
    return choices;
}

} // namespace ingot
