#include "ui/pages/identity_panel.h"

#include "core/targets/comfyui.h"
#include "core/targets/registry.h"
#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/figures.h"

namespace ingot::ui {
namespace {

constexpr std::uint64_t usualContext = 8192;

QWidget* figuresOf(const Identity& identity) {
    QStringList captions;
    std::vector<std::string> values;
    const auto add = [&](const char* caption, const std::string& value) {
        captions << caption;
        values.push_back(value);
    };
    if (!identity.family.empty()) {
        add("Family", identity.family);
    }
    for (const auto& [caption, figure] : {std::pair{"Layers", identity.layers},
                                          {"Width", identity.width},
                                          {"Heads", identity.heads},
                                          {"Experts", identity.experts},
                                          {"Context", identity.context},
                                          {"Vocabulary", identity.vocabulary}}) {
        if (figure > 0) {
            add(caption, formatWhole(figure));
        }
    }
    if (!identity.rank.empty()) {
        add("Rank", identity.rank);
        add("Base model", identity.baseModel.empty() ? "not named" : identity.baseModel);
    }
    auto* figures = new Figures(captions, 1.1);
    figures->setValues(values);
    if (identity.family.size() > 8) {
        figures->widen(0);
    }
    if (!identity.rank.empty()) {
        figures->widen(static_cast<int>(values.size()) - 1, 9);
    }
    return figures;
}

/// The runtime that takes the model as it is, where its files tell.
const Target* runtimeOf(const Catalog& catalog) {
    const Checkpoint& model = *catalog.checkpoint;
    const Target& target = findTarget("", model);
    const auto loads = [&](const Tensor& tensor) { return !tensor.quantized || target.loads(*tensor.quantized); };
    const bool isWhole = !model.folder || &target == &comfyUiTarget() ||
                         (model.isFolder && catalog.identity.layers > 0 &&
                          catalog.identity.family == lowerCase(catalog.identity.family));
    return isWhole && target.writer().name == model.format && std::ranges::all_of(model.tensors, loads) ? &target
                                                                                                        : nullptr;
}

QLayout* memoryOf(const Identity& identity, std::uint64_t weights) {
    QComboBox* context = makeChoice("Context length");
    const std::uint64_t longest = identity.context > 0 ? identity.context : usualContext;
    for (std::uint64_t tokens = std::min<std::uint64_t>(longest, 2048);; tokens = std::min(2 * tokens, longest)) {
        context->addItem(textOf("{} tokens", formatWhole(tokens)), static_cast<qulonglong>(tokens));
        if (tokens <= usualContext) {
            context->setCurrentIndex(context->count() - 1);
        }
        if (tokens == longest) {
            break;
        }
    }
    QLabel* memory = makeLabel();
    memory->setObjectName("Memory");
    memory->setToolTip("The weights as stored, and 16-bit keys and values for every layer and token.\n"
                       "A runtime needs some more to work in; sliding windows need less.");
    const auto show = [=, perToken = identity.cachePerToken] {
        memory->setText(
            textOf("Needs about {} at", formatBytes(weights + perToken * context->currentData().toULongLong())));
    };
    QObject::connect(context, &QComboBox::currentIndexChanged, memory, show);
    show();
    return row({memory, context}, {}, 6);
}

} // namespace

QWidget* makeIdentityPanel(const Catalog& catalog) {
    const Identity& identity = catalog.identity;
    QStringList facts;
    if (!identity.mainType.empty()) {
        facts << textOf("{}{}, {:.3g} bits a weight", catalog.totals.size() > 1 ? "Mostly " : "All ", identity.mainType,
                        identity.bitsPerWeight);
    }
    if (const Target* runtime = runtimeOf(catalog)) {
        facts << textOf("loads in {}", runtime->title());
    }
    if (const std::vector<family::ImagePart> parts = family::imagePartsOf(*catalog.checkpoint); parts.size() > 1) {
        std::vector<std::string_view> names;
        std::ranges::transform(parts, std::back_inserter(names), &family::ImagePart::name);
        facts << textOf("holds {}", listOf(names, names.size()));
    }
    QLabel* storage = makeParagraph();
    storage->setObjectName("Storage");
    storage->setText(facts.join(" · "));
    QBoxLayout* line = row({Grow{storage}}, {}, 16);
    if (identity.cachePerToken > 0) {
        line->addLayout(memoryOf(identity, catalog.tree[0].bytes));
    }
    return widgetOf(column({figuresOf(identity), line}, {}, 6));
}

} // namespace ingot::ui
