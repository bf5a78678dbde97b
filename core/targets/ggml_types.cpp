#include "core/targets/ggml_types.h"

#include "core/formats/gguf/gguf_format.h"
#include "core/io/error.h"
#include "core/model/block_matrix.h"
#include "core/model/typed_value.h"

#include <algorithm>

namespace ingot::ggml {
namespace {

using Action = Decision::Action;

bool isRunnable(DType type) {
    return type == DType::F32 || type == DType::F16 || type == DType::BF16;
}

/// Whether bf16 holds all its values.
bool isSmallFloat(const Tensor& tensor) {
    return !tensor.quantized && info(tensor.dtype).isFloat() && info(tensor.dtype).bits <= 8;
}

/// By the mix that most parameters follow, or else by the commonest float. Nothing if it stays as it is.
std::optional<std::uint32_t> fileTypeOf(const Checkpoint& source, std::span<const Decision> decisions,
                                        const Checkpoint& result) {
    std::map<std::string_view, std::uint64_t> counts;
    for (const Tensor& tensor : source.tensors) {
        counts[decisions[tensor.id].mix] += decisions[tensor.id].mix.empty() ? 0 : tensor.count();
    }
    if (const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
        most != counts.end() && most->second > 0) {
        return findMix(most->first)->fileType;
    }
    const std::vector<TypeTotal> totals = totalsByType(result);
    if (totals.empty() ||
        (source.format == ggufReader().name && std::ranges::count(decisions, Action::Cast, &Decision::action) == 0)) {
        return std::nullopt;
    }
    const std::string& label = std::ranges::max_element(totals, {}, &TypeTotal::parameters)->label;
    const std::map<std::string, std::uint32_t> floats{{"f32", 0}, {"f16", 1}, {"bf16", 32}};
    if (floats.contains(label)) {
        return floats.at(label);
    }
    return findMix(label) ? std::optional(findMix(label)->fileType) : std::nullopt;
}

} // namespace

void requireRunnableCast(const Decision& decision, std::string_view runtime) {
    if (decision.action != Action::Copy && decision.cast && info(*decision.cast).isFloat() &&
        !isRunnable(*decision.cast)) {
        fail("{} does not run {}; cast to f16, bf16 or f32, or quantize to q8_0", runtime, nameOf(*decision.cast));
    }
}

void makeRunnable(const Tensor& tensor, Decision& decision, std::string_view runtime) {
    if (decision.action == Action::Copy && !blocksOf(tensor) && tensor.isReadable() &&
        (tensor.quantized || !isRunnable(tensor.dtype))) {
        const DType exact = isSmallFloat(tensor) ? DType::BF16 : DType::F32;
        decision.action = Action::Cast;
        decision.cast = tensor.quantized && isRunnable(tensor.valueType()) ? tensor.valueType() : exact;
        decision.note = fmt::format("stored plain, since {} does not run {}", runtime, tensor.typeLabel());
    }
}

const Mix& takeMix(Decision& decision, std::string_view runtime) {
    const Mix* mix = findMix(decision.scheme->family->name);
    if (!mix) {
        fail("{} does not load {}; use one of its own types, such as q4_k_m or q8_0", runtime, decision.scheme->name());
    }
    decision.mix = mix->name;
    return *mix;
}

bool asksForBase(const Decision& decision, const Mix& mix) {
    return decision.scheme->isPure || (decision.isNamed && decision.scheme->family->name == mix.base);
}

void keepAsHalf(const Tensor& tensor, Decision& decision, std::string reason) {
    const bool isBf16 = tensor.valueType() == DType::BF16 || isSmallFloat(tensor);
    decision.cast = decision.cast.value_or(isBf16 ? DType::BF16 : DType::F16);
    decision.keep(std::move(reason));
}

void giveType(const Tensor& tensor, std::uint64_t cols, std::string_view type, Decision& decision) {
    const blocks::Codec* codec = fitting(type, cols);
    const BlockMatrix* stored = blocksOf(tensor);
    if (!codec) {
        keepAsHalf(tensor, decision, fmt::format("its {} columns do not divide into blocks of 32", cols));
    } else if (stored != nullptr && &stored->codec() == codec) {
        decision.action = Action::Copy;
        decision.kept = "already " + tensor.typeLabel();
    } else {
        decision.scheme = Scheme::parse(codec->name);
        decision.note = codec->name == type
                            ? ""
                            : fmt::format("{} in place of {}, since its {} columns do not divide into blocks of {}",
                                          codec->name, type, cols, blocks::findCodec(type)->blockSize);
    }
}

void finish(const Checkpoint& source, std::span<const Decision> decisions, Checkpoint& result) {
    if (const std::optional<std::uint32_t> type = fileTypeOf(source, decisions, result)) {
        setNumber(result, "general.file_type", *type);
    }
    if (std::ranges::any_of(decisions, [](const Decision& decision) { return decision.mix.starts_with("tq"); })) {
        result.notices.emplace_back("This type holds only -1, 0 and 1. It ruins a model that was not trained that way; "
                                    "for others, q2_k is the smallest.");
    }
    if (std::ranges::any_of(source.tensors, [&](const Tensor& tensor) {
            return tensor.quantized && decisions[tensor.id].action == Action::Quantize;
        })) {
        result.notices.emplace_back("The source is quantized already, so the two errors add up. The original model "
                                    "would give a better file.");
    }
}

} // namespace ingot::ggml
