#include "core/passes/merge/merge.h"

#include "core/family/tied_weights.h"
#include "core/formats/adapter/adapter.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/system.h"
#include "core/io/text.h"
#include "core/passes/merge/merged_model.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

using enum AdapterPart;

/// PEFT's tasks that put a new head on a model, and how transformers' classes for them end.
constexpr auto headTasks = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"SEQ_CLS", "ForSequenceClassification"},
    {"TOKEN_CLS", "ForTokenClassification"},
    {"QUESTION_ANS", "ForQuestionAnswering"},
});

std::string weightOf(const AdapterLayer& layer) {
    return fmt::format("{}.weight", withoutPeftPrefix(layer.name));
}

/// Merges one adapter.
class Merger {
public:
    Merger(MergedModel& model, const Adapter& adapter, double strength)
        : model_(model), adapter_(adapter), strength_(strength), finder_(std::in_place, model.checkpoint()),
          task_(std::ranges::find(headTasks, adapter.task, [](const auto& task) { return task.first; })),
          tied_(model.tiedEmbedding()) {}

    void run() {
        // What PEFT loads into a tied weight reaches both of its uses. What it lays over one of them does not.
        takeSaved(false);
        for (const AdapterLayer& layer : adapter_.layers) {
            if (layer.part(Tokens)) {
                setTokens(layer);
            }
        }
        settleTie();
        takeSaved(true);
        for (const AdapterLayer& layer : adapter_.layers) {
            if (layer.parts.size() > layer.parts.count(Tokens) && !isTiedHead(weightOf(layer))) {
                mergeLayer(layer);
            }
        }
        requireAllMatched();
        if (task_ != headTasks.end()) {
            model_.declareTask(task_->second, labels_);
        }
    }

private:
    [[nodiscard]] bool isTiedHead(std::string_view name) const { return tied_ && family::isTokenHead(name); }

    [[nodiscard]] bool changesAlone(bool (*isIt)(std::string_view)) const {
        return std::ranges::any_of(adapter_.saved, [&](const SavedTensor& s) { return s.isOwn && isIt(s.name); }) ||
               std::ranges::any_of(adapter_.layers, [&](const AdapterLayer& layer) {
                   return layer.parts.size() > layer.parts.count(Tokens) && isIt(weightOf(layer));
               });
    }

    void settleTie() {
        const bool changesEmbedding = changesAlone(family::isTokenEmbedding);
        const bool mayStayTied = adapter_.keepsTies || task_ != headTasks.end();
        if (tied_ && (changesEmbedding ? !mayStayTied : changesAlone(family::isTokenHead))) {
            model_.untie(*tied_);
            tied_.reset();
            finder_.emplace(model_.checkpoint());
        }
    }

    void takeSaved(bool own) {
        for (const SavedTensor& saved : adapter_.saved) {
            if (saved.isOwn != own || (own && isTiedHead(saved.name))) {
                continue;
            }
            const bool isTaskHead = own && task_ != headTasks.end() && family::isTaskHead(saved.name);
            if (const auto index = isTiedHead(saved.name) ? tied_ : finder_->findTensor(saved.name)) {
                requireMayResize(saved, model_.tensor(*index));
                model_.replace(*index, saved.tensor);
            } else if (isTaskHead) {
                model_.addHead(saved.name, saved.tensor);
                finder_.emplace(model_.checkpoint());
            } else if (!saved.isBypassed) {
                unmatched_.push_back(saved.tensor.name);
            }
            if (isTaskHead && saved.tensor.shape.size() == 2) {
                labels_ = std::min(saved.tensor.shape[0], labels_.value_or(mostLabels));
            }
        }
    }

    static void requireMayResize(const SavedTensor& saved, const Tensor& base) {
        const std::string weight = base.name.substr(0, base.name.rfind('.')) + ".weight";
        if (saved.tensor.shape != base.shape && !family::isTokenEmbedding(weight) &&
            !family::isRetiedOnLoading(weight) && !family::isTaskHead(weight)) {
            failToFit(saved.tensor, base);
        }
    }

    [[noreturn]] static void failToFit(const Tensor& own, const Tensor& base) {
        fail("its {} of {} does not fit the model's {} of {}; merge it into the model that it was trained on", own.name,
             formatShape(own.shape), base.name, formatShape(base.shape));
    }

    /// Empty if it matches nothing, which is then noted.
    std::vector<RowRange> rangesOf(const AdapterLayer& layer) {
        std::vector<RowRange> ranges = finder_->findLayer(withoutPeftPrefix(layer.name));
        if (ranges.empty()) {
            unmatched_.push_back(layer.parts.begin()->second.name);
        }
        return ranges;
    }

    void setTokens(const AdapterLayer& layer) {
        const Tensor& values = *layer.part(Tokens);
        for (const RowRange& range : rangesOf(layer)) {
            Draft& draft = model_.draftOf(range.tensor);
            if (values.shape != Shape{layer.tokens.size(), draft.cols()} ||
                std::ranges::any_of(layer.tokens, [&](std::uint64_t token) { return token >= draft.rows(); })) {
                failToFit(values, model_.tensor(range.tensor));
            }
            draft.setRows(layer.tokens, values);
        }
    }

    /// GPT-2's Conv1D keeps its weight as [in, out]. PEFT goes by the layer's class, whatever its config says.
    [[nodiscard]] bool isTransposed(const AdapterLayer& layer, const Tensor& base) const {
        if (layer.isEmbedding || base.shape.size() != 2) {
            return layer.isEmbedding;
        }
        const std::size_t end = base.name.rfind('.');
        const std::string module = base.name.substr(0, end);
        const std::size_t start = module.rfind('.') + 1;
        const bool isNamedSo = std::string_view(module).substr(start).starts_with("c_") || module.ends_with(".q_attn");
        if (base.shape[0] != base.shape[1]) {
            return (isNamedSo || adapter_.isFanInFanOut) && layer.part(Up)->shape[0] == base.shape[1] &&
                   layer.part(Down)->shape[1] == base.shape[0];
        }
        if (const auto fused = finder_->findTensor(module.substr(0, start) + "c_attn.weight")) {
            const Shape& shape = model_.tensor(*fused).shape;
            return shape.size() == 2 && shape[0] < shape[1];
        }
        return adapter_.isFanInFanOut && (isNamedSo || !model_.config().contains("model_type"));
    }

    void mergeLayer(const AdapterLayer& layer) {
        const std::vector<RowRange> ranges = rangesOf(layer);
        std::uint64_t rows = 0;
        for (const RowRange& range : ranges) {
            rows += range.rows;
        }
        const auto scale = static_cast<float>(layer.scale * strength_);
        for (const RowRange& range : ranges) {
            if (layer.rank > 0) {
                addProduct(layer, range, rows, scale);
            }
            addValues(layer.part(WeightDelta), range, rows, static_cast<float>(strength_));
            addToBias(layer.part(UpBias), range, rows, scale);
            addToBias(layer.part(BiasDelta), range, rows, static_cast<float>(strength_));
        }
    }

    void addProduct(const AdapterLayer& layer, const RowRange& range, std::uint64_t rows, float scale) {
        const Tensor& base = model_.tensor(range.tensor);
        Draft& draft = model_.draftOf(range.tensor);
        const bool transposed = isTransposed(layer, base);
        const auto product = std::make_shared<LowRank>(*layer.part(Down), *layer.part(Up), scale, transposed);
        if (product->rows() != rows || product->cols() != draft.cols() ||
            product->cols() * layer.rank > LowRank::largestFactor) {
            failToFit({.name = layer.name, .shape = {product->rows(), product->cols()}}, base);
        }
        draft.add(range, product);
        const Tensor* lengths = layer.part(Magnitude);
        if (!lengths) {
            return;
        }
        // LyCORIS may keep a length for each input, which it shows by a first dimension of 1.
        const bool isByInput = lengths->name.ends_with(".dora_scale") && lengths->shape.size() > 1 &&
                               lengths->shape[0] == 1 && lengths->count() > 1;
        if (!transposed && !isByInput && lengths->count() == rows) {
            draft.setRowLengths(range, *lengths);
        } else if (transposed != isByInput && rows == draft.rows() && range.rows == rows && base.shape.size() > 1 &&
                   lengths->count() == base.shape[1]) {
            draft.setColumnLengths(*lengths);
        } else {
            failToFit(*lengths, base);
        }
    }

    void addValues(const Tensor* values, const RowRange& range, std::uint64_t rows, float scale) {
        if (!values) {
            return;
        }
        Draft& draft = model_.draftOf(range.tensor);
        if (values->shape.empty() || values->shape[0] != rows || values->count() != rows * draft.cols() ||
            range.row + range.rows > draft.rows()) {
            failToFit(*values, model_.tensor(range.tensor));
        }
        draft.add(range, *values, scale);
    }

    void addToBias(const Tensor* values, RowRange range, std::uint64_t rows, float scale) {
        if (!values) {
            return;
        }
        const Tensor& weight = model_.tensor(range.tensor);
        const auto bias = finder_->findTensor(weight.name.substr(0, weight.name.rfind("weight")) + "bias");
        if (!bias) {
            unmatched_.push_back(values->name);
            return;
        }
        // A transposed weight has another number of rows than its bias.
        if (range.rows == rows && weight.shape == Shape{rows, values->count()}) {
            range.rows = rows = model_.tensor(*bias).count();
        }
        range.tensor = *bias;
        addValues(values, range, rows, scale);
    }

    void requireAllMatched() const {
        if (unmatched_.empty()) {
            return;
        }
        const std::string base = adapter_.baseModel.empty() ? "" : fmt::format(", which is {}", adapter_.baseModel);
        fail("{} in it {} nothing in the model: {}. Merge it into the whole model that it was trained on{}, or first "
             "make a copy of it without those, with convert --drop",
             countOf(unmatched_.size(), "key"), unmatched_.size() == 1 ? "matches" : "match", listOf(unmatched_), base);
    }

    static constexpr std::uint64_t mostLabels = 1'000'000;

    MergedModel& model_;
    const Adapter& adapter_;
    double strength_;
    std::optional<LayerFinder> finder_;
    decltype(headTasks)::const_iterator task_;
    std::optional<std::size_t> tied_;
    std::optional<std::uint64_t> labels_;
    std::vector<std::string_view> unmatched_;
};

/// A file that is named as PEFT names them all goes by its folder.
std::string shortNameOf(const fs::path& path) {
    const fs::path whole = (normalPath(path) / "").parent_path();
    return (whole.filename().string().starts_with("adapter_model.") ? whole.parent_path() : whole).filename().string();
}

void merge(MergedModel& model, const fs::path& path, double strength) {
    const CheckpointPtr opened =
        openCheckpoint(path.filename() == "adapter_config.json" ? path.parent_path() / "." : path);
    const std::optional<Adapter> adapter = readAdapter(*opened);
    if (!adapter) {
        fail("{}: is not an adapter, since it has no LoRA matrices; give the adapter's own folder or file",
             path.string());
    }
    try {
        for (const Finding& finding : opened->findings) {
            if (finding.blocksExport) {
                fail("{}", finding.message);
            }
        }
        if (!adapter->fault.empty() || (adapter->layers.empty() && adapter->saved.empty())) {
            fail("{}", adapter->fault.empty() ? "it holds no tensors; save it again" : adapter->fault);
        }
        if (!std::isfinite(static_cast<float>(strength))) {
            fail("its strength must be a finite number");
        }
        model.begin(*opened, shortNameOf(path));
        Merger(model, *adapter, strength).run();
    } catch (const Error& error) {
        fail("{}: cannot be merged into {}: {}", path.string(), model.checkpoint().path.string(), error.what());
    }
}

} // namespace

bool isAdapter(const fs::path& path) {
    try {
        return readAdapter(*openCheckpoint(path)).has_value();
    } catch (const Error&) {
        return false;
    }
}

CheckpointPtr mergeAdapters(const CheckpointPtr& source, std::span<const std::pair<fs::path, double>> adapters) {
    if (adapters.empty()) {
        return source;
    }
    if (!source->folder || source->tensors.empty()) {
        fail("{}: an adapter cannot be merged into this {} file; merge it into the model that the file was made from",
             source->path.string(), source->format);
    }
    MergedModel model(*source);
    for (const auto& [path, strength] : adapters) {
        merge(model, path, strength);
    }
    return std::move(model).finish();
}

} // namespace ingot
