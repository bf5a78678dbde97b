#include "ui/pages/identity_panel.h"

#include "ui/dialogs/files.h"
#include "ui/document/forecast.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/figures.h"

#include <numeric>

namespace ingot::ui {
namespace {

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
    auto* figures = new Figures(captions);
    figures->setValues(values);
    return figures;
}

QString storageOf(const Catalog& catalog) {
    const Identity& identity = catalog.identity;
    QStringList facts;
    if (!identity.mainType.empty()) {
        facts << textOf("{} {}, {:.3g} bits a weight", identity.hasOneType ? "All" : "Mostly", identity.mainType,
                        identity.bitsPerWeight);
    }
    if (!identity.runtime.empty()) {
        facts << textOf("loads in {}", identity.runtime);
    }
    if (!identity.parts.empty()) {
        const std::vector<std::string_view> names(identity.parts.begin(), identity.parts.end());
        facts << textOf("holds {}", listOf(names, names.size()));
    }
    if (catalog.storedSize > identity.bytes) {
        facts << textOf("another {} in the file is not part of the model",
                        formatBytes(catalog.storedSize - identity.bytes));
    }
    return facts.join(" · ");
}

/// "437 MiB", or with a plan that changes it, "437 MiB → 281 MiB".
std::string memoryWith(std::uint64_t cache, const Document& document) {
    std::string now = formatBytes(cache + document.catalog->identity.bytes);
    const ForecastPtr& forecast = document.analysis.forecast();
    if (!forecast || forecast->converted == 0) {
        return now;
    }
    return now + " → " + formatBytes(std::reduce(forecast->sizes.begin(), forecast->sizes.end(), cache));
}

QLayout* memoryOf(const Document& document) {
    const Identity& identity = document.catalog->identity;
    QComboBox* context = makeChoice("Context length");
    const std::uint64_t longest = std::max(identity.context, identity.usualContext());
    for (std::uint64_t tokens = std::min<std::uint64_t>(longest, 2048);; tokens = std::min(2 * tokens, longest)) {
        context->addItem(textOf("{} tokens", formatWhole(tokens)), static_cast<qulonglong>(tokens));
        if (tokens <= identity.usualContext()) {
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
    const auto show = [memory, context, &document] {
        const std::uint64_t cache = document.catalog->identity.cachePerToken * context->currentData().toULongLong();
        memory->setText(textOf("Needs about {} at", memoryWith(cache, document)));
    };
    QObject::connect(context, &QComboBox::currentIndexChanged, memory, show);
    QObject::connect(&document.analysis, &PlanAnalysis::forecastChanged, memory, show);
    show();
    return row({memory, context}, {}, 6);
}

QWidget* makeMergeButton(Document& document, QWidget* parent) {
    return makeButton("Merge into Its Base…", parent, [&document, parent] {
        if (const QString base = askForModel(parent, PathKind::File, "Choose the Base Model"); !base.isEmpty()) {
            document.openInstead({toPath(base), document.checkpoint().path});
        }
    });
}

} // namespace

QWidget* makeIdentityPanel(Document& document) {
    const Identity& identity = document.catalog->identity;
    QLabel* storage = makeParagraph(storageOf(*document.catalog));
    storage->setObjectName("Storage");
    QBoxLayout* line = row({Grow{storage}}, {}, 16);
    QWidget* panel = widgetOf(column({figuresOf(identity), line}, {}, 6));
    if (identity.cachePerToken > 0) {
        line->addLayout(memoryOf(document));
    } else if (!identity.rank.empty()) {
        line->addWidget(makeMergeButton(document, panel));
    }
    return panel;
}

} // namespace ingot::ui
