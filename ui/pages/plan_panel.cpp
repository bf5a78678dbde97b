#include "ui/pages/plan_panel.h"

#include "core/targets/registry.h"
#include "ui/dialogs/plan_dialogs.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/pages/option_row.h"
#include "ui/widgets/theme.h"

#include <QListWidget>
#include <QShortcut>
#include <QToolButton>

namespace ingot::ui {
namespace {

std::string briefly(const std::vector<std::string>& globs) {
    return listOf(std::vector<std::string_view>(globs.begin(), globs.end()), 1);
}

QString describe(const Rule& rule) {
    return textOf("{}  ·  {}{}", rule.effect(), rule.only.empty() ? "all tensors" : briefly(rule.only),
                  rule.except.empty() ? "" : ", except " + briefly(rule.except));
}

QString tipOf(const Rule& rule) {
    QStringList lines;
    for (const std::string& glob : std::span(rule.only).first(std::min<std::size_t>(rule.only.size(), 20))) {
        lines << textOf(glob);
    }
    return plainTip(lines.join('\n'));
}

} // namespace

PlanPanel::PlanPanel(Document& document)
    : document_(document), list_(new QListWidget),
      empty_(makeParagraph("Nothing yet. What you choose is listed here, and an export carries it out.", Tone::Muted)),
      edit_(addTool("Edit", "Edit the rule, or the adapter's strength", Qt::Key_F2, [this] { editEntry(); })),
      up_(addTool("Up", "Move the rule up", Qt::CTRL | Qt::Key_Up, [this] { moveRule(-1); })),
      down_(addTool("Down", "Move the rule down; of those that match a tensor, the last wins", Qt::CTRL | Qt::Key_Down,
                    [this] { moveRule(1); })),
      remove_(addTool("Remove", "Take this out of the plan", Qt::Key_Delete, [this] { removeEntry(); })) {
    list_->setAccessibleName("Plan");
    list_->setFrameShape(QFrame::NoFrame);
    list_->setUniformItemSizes(true);
    list_->setTextElideMode(Qt::ElideMiddle);
    list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    list_->setMinimumHeight(fontMetrics().height() * 3);
    list_->viewport()->setLayout(column({empty_, Stretch{}}, {3, 2, 8, 0}));
    QLabel* title = makeLabel("Plan");
    title->setFont(titleFont());
    setLayout(column({row({title, Stretch{}, edit_, up_, down_, remove_}, {3, 0, 0, 0}, 2), list_}, {6, 4, 6, 0}, 2));
    refresh();

    connect(&document.editor, &PlanEditor::planChanged, this, &PlanPanel::refresh);
    connect(list_, &QListWidget::currentRowChanged, this, &PlanPanel::followCurrent);
    connect(list_, &QListWidget::activated, edit_, &QToolButton::click);
}

QToolButton* PlanPanel::addTool(const QString& text, const QString& tip, const QKeySequence& key,
                                std::function<void()> act) {
    auto* button = new QToolButton;
    button->setText(text);
    button->setToolTip(tip + " (" + key.toString(QKeySequence::NativeText) + ")");
    button->setAutoRaise(true);
    connect(button, &QToolButton::clicked, this, std::move(act));
    auto* shortcut = new QShortcut(key, this);
    shortcut->setContext(Qt::WidgetWithChildrenShortcut);
    connect(shortcut, &QShortcut::activated, button, &QToolButton::click);
    return button;
}

void PlanPanel::addEntry(const QString& text, const QString& tip, std::function<void(Plan&)> remove) {
    (new QListWidgetItem(text, list_))->setToolTip(tip);
    removers_.push_back(std::move(remove));
}

void PlanPanel::refresh() {
    const Plan& plan = document_.editor.plan();
    const int wasAt = list_->currentRow();
    list_->clear();
    removers_.clear();
    for (std::ptrdiff_t at = 0; const Merge& merge : plan.merges) {
        addEntry(textOf("merge  ·  {} at strength {:g}", modelName(merge.adapter), merge.strength),
                 plainTip(textOf(merge.adapter)),
                 [at](Plan& edited) { edited.merges.erase(edited.merges.begin() + at); });
        ++at;
    }
    for (std::ptrdiff_t at = 0; const Rule& rule : plan.rules) {
        addEntry(describe(rule), tipOf(rule), [at](Plan& edited) { edited.rules.erase(edited.rules.begin() + at); });
        ++at;
    }
    for (const Rename& rename : plan.renames) {
        addEntry(textOf("rename  ·  “{}…” to “{}…”", rename.from, rename.to), {},
                 [rename](Plan& edited) { std::erase(edited.renames, rename); });
    }
    for (const MetadataEdit& edit : plan.metadata) {
        addEntry(textOf("{} metadata  ·  {}", edit.value ? "set" : "remove", edit.key), {},
                 [edit](Plan& edited) { std::erase(edited.metadata, edit); });
    }
    for (const auto& [name, value] : plan.options) {
        const TargetOption& option = *findOption(name);
        addEntry(textOf("{}{}{}", isAim(option, plan.rules) ? "Fastest: multiply in integers" : option.title,
                        value.empty() ? "" : "  ·  ", value),
                 {}, [name](Plan& edited) { edited.options.erase(name); });
    }
    for (const auto& [verb, globs] : {std::pair{"leave out", &Plan::leaveOut}, {"take along", &Plan::takeAlong}}) {
        for (const std::string& glob : plan.*globs) {
            addEntry(textOf("{}  ·  {}", verb, glob), {},
                     [list = globs, glob](Plan& edited) { std::erase(edited.*list, glob); });
        }
    }
    if (!plan.weights.empty()) {
        addEntry(textOf("weights  ·  {}", plan.weights), {}, [](Plan& edited) { edited.weights.clear(); });
    }
    if (plan.shardSize) {
        addEntry(textOf("shards of at most {}", formatBytes(*plan.shardSize)), {},
                 [](Plan& edited) { edited.shardSize.reset(); });
    }
    list_->setCurrentRow(std::min(wasAt, list_->count() - 1));
    empty_->setHidden(list_->count() > 0);
    followCurrent();
}

std::optional<std::size_t> PlanPanel::currentRule() const {
    const auto row = static_cast<std::size_t>(list_->currentRow()) - document_.editor.plan().merges.size();
    return row < document_.editor.plan().rules.size() ? std::optional(row) : std::nullopt;
}

bool PlanPanel::isOnMerge() const {
    return static_cast<std::size_t>(list_->currentRow()) < document_.editor.plan().merges.size();
}

void PlanPanel::followCurrent() {
    const auto rule = currentRule();
    edit_->setEnabled(rule || isOnMerge());
    up_->setEnabled(rule && *rule > 0);
    down_->setEnabled(rule && *rule + 1 < document_.editor.plan().rules.size());
    remove_->setEnabled(list_->currentRow() >= 0);
}

void PlanPanel::editEntry() {
    if (isOnMerge()) {
        const auto at = static_cast<std::size_t>(list_->currentRow());
        if (const std::optional<double> strength = askStrength(this, document_.editor.plan().merges[at])) {
            document_.editor.editPlan("strength", [&](Plan& plan) { plan.merges[at].strength = *strength; });
        }
        return;
    }
    const std::size_t at = *currentRule();
    if (const auto rule = askRule(this, document_.editor.plan().rules[at], document_.editor.target().schemes())) {
        document_.editor.editPlan("edit rule", [&](Plan& plan) { plan.rules[at] = *rule; });
    }
}

void PlanPanel::removeEntry() {
    const auto remove = removers_[static_cast<std::size_t>(list_->currentRow())];
    document_.editor.editPlan("remove step", remove);
}

void PlanPanel::moveRule(int step) {
    const int from = list_->currentRow();
    document_.editor.editPlan("move rule", [&](Plan& plan) {
        const auto rule = plan.rules.begin() + from - std::ssize(plan.merges);
        std::iter_swap(rule, rule + step);
    });
    list_->setCurrentRow(from + step);
}

} // namespace ingot::ui
