#include "core/targets/llama_cpp.h"

#include "core/family/decoders.h"
#include "core/family/image_models.h"
#include "core/formats/gguf/container.h"
#include "core/formats/gguf/gguf_format.h"
#include "core/formats/gguf/importance_matrix.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/block_matrix.h"
#include "core/passes/to_gguf.h"
#include "core/quant/quantize_blocks.h"
#include "core/targets/ggml_types.h"

#include <algorithm>

namespace ingot {
namespace {

using Action = Decision::Action;

constexpr std::string_view runtime = "llama.cpp";
constexpr std::string_view importanceOption = "imatrix";

/// The importance matrix, read once for all the plans of a prepared model.
struct Importance final : FormatData {
    gguf::ImportanceMatrix matrix;
};

CheckpointPtr withImportance(const Checkpoint& source, const fs::path& path) {
    auto model = std::make_shared<Checkpoint>(source);
    auto importance = std::make_shared<Importance>();
    importance->matrix = gguf::readImportanceMatrix(model->files.emplace_back(InputFile::open(path)));
    std::size_t found = 0;
    for (const Tensor& tensor : source.tensors) {
        const auto entry = importance->matrix.find(gguf::stackedName(tensor.name));
        if (entry == importance->matrix.end() || tensor.shape.size() < 2 || tensor.count() == 0) {
            continue;
        }
        ++found;
        const std::size_t size = entry->second->size();
        const std::uint64_t cols = tensor.shape.back();
        if (entry->first != tensor.name) {
            const std::uint64_t first = gguf::expertNumber(tensor.name) * cols;
            if (size % cols == 0 && first + cols <= size) {
                const std::span own = std::span(*entry->second).subspan(first, cols);
                importance->matrix[tensor.name] = std::make_shared<const std::vector<float>>(own.begin(), own.end());
                continue;
            }
        }
        if (entry->first != tensor.name || size != tensor.count() / tensor.shape[tensor.shape.size() - 2]) {
            fail("{}: is for another model: it has {} numbers for {}, whose shape is {}", path.string(), size,
                 entry->first, formatShape(tensor.shape));
        }
    }
    if (found == 0) {
        fail("{}: is for another model: it names none of this one's weights", path.string());
    }
    model->formatData = importance;
    return model;
}

void chooseType(const Tensor& tensor, const MixChooser& chooser, Decision& decision) {
    const Mix& mix = ggml::takeMix(decision, runtime);
    const bool isExact = ggml::asksForBase(decision, mix);
    const BlockMatrix* stored = blocksOf(tensor);
    // Experts that were trained in mxfp4 gain nothing from more bits.
    const bool staysMxfp4 = !isExact && stored != nullptr && stored->codec().name == "mxfp4" &&
                            tensor.name.find("_exps.") != std::string::npos;
    if (tensor.count() == 0 || (!isExact && isSparedByMixes(tensor.name))) {
        decision.keep("llama.cpp keeps it in full");
    } else {
        const std::string_view type = isExact ? mix.base : chooser.typeOf(mix, tensor);
        ggml::giveType(tensor, tensor.shape.back(), staysMxfp4 ? "mxfp4" : type, decision);
    }
}

void reviewTensor(const Tensor& tensor, const MixChooser& chooser, Decision& decision) {
    if (decision.action == Action::Drop) {
        return;
    }
    if (tensor.notes().pinned.starts_with(unknownToFamily)) {
        fail("{} is {}. If the model works without it, drop it", tensor.name, tensor.notes().pinned);
    }
    ggml::requireRunnableCast(decision, runtime);
    if (decision.action != Action::Copy && staysF32(tensor.name, tensor.shape) &&
        (decision.action != Action::Cast || decision.cast != DType::F32)) {
        decision = {.kept = "llama.cpp needs it in f32"};
    } else if (decision.action == Action::Quantize) {
        chooseType(tensor, chooser, decision);
    }
}

void requireNotMissed(const Tensor& tensor, const Decision& decision) {
    const bool isNeeded = tensor.name.starts_with("blk.") || tensor.name.starts_with("token_embd") ||
                          tensor.name.starts_with("output_norm");
    if (decision.action == Action::Drop && isNeeded && tensor.notes().leftOut.empty()) {
        fail("llama.cpp needs {}, which the plan drops; keep it, or export safetensors", tensor.name);
    }
}

double bitsAfter(const Tensor& tensor, const Decision& decision) {
    if (decision.action == Action::Quantize) {
        const blocks::Codec& codec = *blocks::findCodec(decision.scheme->family->name);
        return 8.0 * codec.blockBytes / codec.blockSize;
    }
    return decision.action == Action::Cast ? info(*decision.cast).bits
                                           : 8 * static_cast<double>(tensor.storedSize()) /
                                                 static_cast<double>(std::max<std::uint64_t>(tensor.count(), 1));
}

/// Experts that are stacked in one tensor all get what the one with the most bits gets.
void giveOneType(const Checkpoint& model, std::span<const std::size_t> experts, std::span<Decision> decisions) {
    const auto bits = [&](std::size_t i) { return bitsAfter(model.tensors[i], decisions[i]); };
    const std::size_t leader = std::ranges::max(experts, {}, bits);
    Decision lead = decisions[leader];
    if (lead.action == Action::Copy && !model.tensors[leader].quantized) {
        lead = {.action = Action::Cast, .cast = model.tensors[leader].dtype};
    }
    lead.note = fmt::format("of one type with {}, since GGUF stacks them", model.tensors[leader].name);
    for (const std::size_t i : experts) {
        const bool differs =
            bits(i) != bits(leader) || (lead.action == Action::Quantize && decisions[i].scheme != lead.scheme);
        if (differs && decisions[i].action != Action::Drop && lead.action != Action::Drop) {
            decisions[i] = lead;
        }
    }
}

class LlamaCppTarget final : public Target {
public:
    [[nodiscard]] std::string_view name() const override { return runtime; }
    [[nodiscard]] std::string_view title() const override { return "llama.cpp, Ollama and LM Studio"; }
    [[nodiscard]] const Writer& writer() const override { return ggufWriter(); }
    [[nodiscard]] bool takes(const Checkpoint& source) const override {
        return source.folder != nullptr || source.format == ggufReader().name;
    }
    [[nodiscard]] bool loadsOneFile() const override { return true; }

    [[nodiscard]] std::span<const TargetOption> options() const override {
        static constexpr std::array options{
            TargetOption{.name = importanceOption,
                         .takesFile = true,
                         .title = "Importance matrix",
                         .help = "Weight the search by an importance matrix from llama-imatrix",
                         .needs = "an export for llama.cpp"}};
        return options;
    }

    [[nodiscard]] std::vector<Scheme> schemes() const override {
        std::vector<Scheme> schemes;
        for (const Mix& mix : allMixes()) {
            if (mix.isOffered) {
                schemes.push_back(Scheme::parse(mix.name));
            }
        }
        return schemes;
    }

    /// Where rows are no multiple of 256, these fall back to q5_1, q5_0, iq4_nl and q4_0.
    [[nodiscard]] std::vector<Scheme> budgetSchemes() const override {
        return parseSchemes(
            {"q8_0:pure", "q6_k:pure", "q5_k:pure", "q4_k:pure", "iq4_xs:pure", "q3_k:pure", "q2_k:pure"});
    }

    [[nodiscard]] CheckpointPtr adapt(CheckpointPtr source, const Options& options) const override {
        const CheckpointPtr model = source->folder ? toGguf(*source) : source;
        const auto importance = options.find(importanceOption);
        return importance == options.end() ? model : withImportance(*model, importance->second);
    }

    void review(const Request& request, std::span<Decision> decisions) const override {
        const Checkpoint& model = request.source;
        if (std::ranges::count(decisions, Action::Quantize, &Decision::action) > 0 && family::denoiserOf(model)) {
            fail("{}: is an image model, and llama.cpp's mixes are for language models; export it for ComfyUI (--for "
                 "comfyui)",
                 model.path.string());
        }
        const MixChooser chooser(model, request.options.contains(importanceOption));
        for (const Tensor& tensor : model.tensors) {
            reviewTensor(tensor, chooser, decisions[tensor.id]);
            if (model.folder) {
                requireNotMissed(tensor, decisions[tensor.id]);
                ggml::makeRunnable(tensor, decisions[tensor.id], runtime);
            }
        }
        for (const std::vector<std::size_t>& experts : fusedGroups(model)) {
            giveOneType(model, experts, decisions);
        }
    }

    [[nodiscard]] std::vector<std::vector<std::size_t>> fusedGroups(const Checkpoint& source) const override {
        std::map<std::string_view, std::vector<std::size_t>> stacks;
        for (const Tensor& tensor : source.tensors) {
            if (const std::string_view name = gguf::stackedName(tensor.name); name != tensor.name) {
                stacks[name].push_back(tensor.id);
            }
        }
        std::vector<std::vector<std::size_t>> groups;
        groups.reserve(stacks.size());
        for (auto& [name, experts] : stacks) {
            groups.push_back(std::move(experts));
        }
        return groups;
    }

    [[nodiscard]] Quantize quantizer(const Request& request, std::span<const Decision> /*decisions*/) const override {
        return [importance = std::dynamic_pointer_cast<const Importance>(request.source.formatData)](
                   const Tensor& tensor, const Decision& /*decision*/, QuantizeOptions options) {
            if (importance && !options.importance && importance->matrix.contains(tensor.name)) {
                options.importance = importance->matrix.at(tensor.name);
            }
            return quantizeToBlocks(tensor, *blocks::findCodec(options.scheme.family->name), options);
        };
    }

    void finish(const Request& request, std::span<const Decision> decisions, Checkpoint& result) const override {
        ggml::finish(request.source, decisions, result);
    }
};

} // namespace

const Target& llamaCppTarget() {
    static const LlamaCppTarget target;
    return target;
}

} // namespace ingot
