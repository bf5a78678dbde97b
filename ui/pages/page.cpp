#include "ui/pages/page.h"

#include "ui/document/text.h"
#include "ui/widgets/task_bar.h"

#include <QHideEvent>
#include <QStackedLayout>

namespace ingot::ui {

Page::Page(Document& document)
    : document_(document), title_(makeLine(Tone::Heading)), detail_(makeParagraph({}, Tone::Muted)),
      notice_(makeParagraph({}, Tone::Muted)), noticeButton_(makeButton({}, this,
                                                                        [this] {
                                                                            const auto action = noticeAction_;
                                                                            action();
                                                                        })),
      heading_(row({Grow{title_}, new TaskBar(task_)})), stack_(new QStackedLayout) {
    title_->setObjectName("Title");
    title_->setMinimumHeight(fontMetrics().height() + 12);
    detail_->setObjectName("Detail");
    notice_->setObjectName("Notice");
    notice_->setAlignment(Qt::AlignCenter);
    stack_->addWidget(widgetOf(
        column({Stretch{}, notice_, row({Stretch{}, noticeButton_, Stretch{}}), Stretch{}}, {60, 0, 60, 60}, 14)));
    QBoxLayout* layout = column({column({heading_, detail_}, {}, 2), stack_}, margins, 10);
    layout->setStretch(1, 1);
    setLayout(layout);

    connect(&task_, &Task::failed, this, [this](const QString& message) { showNotice(message); });
    connect(&task_, &Task::stopped, this, [this] {
        if (hasResults_ && hasResults_()) {
            markStale();
        } else {
            showNotice("Stopped.", "Start Again", [this] { invalidate(); });
        }
    });
}

void Page::invalidate() {
    task_.abandon();
    markStale();
    if (isVisible()) {
        showEvent(nullptr);
    }
}

void Page::prepareExport(const std::function<void()>& proceed) {
    if (hasResults_ && hasResults_()) {
        task_.stop();
    }
    proceed();
}

void Page::showEvent(QShowEvent* /*event*/) {
    if (std::exchange(isStale_, false)) {
        showContent();
        refresh();
    }
}

void Page::hideEvent(QHideEvent* event) {
    if (hasResults_ && !event->spontaneous() && task_.isRunning()) {
        task_.abandon();
        markStale();
    }
}

void Page::showContent() {
    stack_->setCurrentIndex(1);
}

void Page::setContent(QWidget* content) {
    stack_->addWidget(content);
}

void Page::addToHeading(QWidget* control) {
    heading_->addWidget(control);
}

void Page::offerWayBack() {
    QPushButton* back = makeButton("All Tensors", this, [this] { document_.selector.select({}); });
    back->setToolTip("Clear the selection (Esc)");
    addToHeading(back);
    const auto follow = [this, back] { back->setHidden(document_.selector.selected().empty()); };
    connect(&document_.selector, &Selector::selectionChanged, this, follow);
    follow();
}

void Page::setHeading(const QString& title, const QString& detail) {
    title_->setText(title);
    detail_->setText(detail);
}

QString Page::scopeName() const {
    const std::vector<std::size_t>& selected = document_.selector.selected();
    if (selected.size() == 1) {
        return textOf(document_.catalog->nameOf(selected.front()));
    }
    return selected.empty() ? "The whole model" : textOf(countOf(selected.size(), "selected tensor"));
}

void Page::showNotice(const QString& message, const QString& button, std::function<void()> action) {
    notice_->setText(message);
    noticeButton_->setText(button);
    noticeButton_->setHidden(button.isEmpty());
    noticeAction_ = std::move(action);
    stack_->setCurrentIndex(0);
}

} // namespace ingot::ui
