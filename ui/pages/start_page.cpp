#include "ui/pages/start_page.h"

#include "ui/dialogs/files.h"
#include "ui/document/text.h"
#include "ui/widgets/theme.h"

#include <QListWidget>

namespace ingot::ui {

StartPage::StartPage()
    : problem_(makeParagraph({}, Tone::Danger)), recentTitle_(makeLabel("Recent", Tone::Muted)),
      recent_(new QListWidget) {
    auto* icon = new QLabel;
    icon->setPixmap(QIcon(":/icons/ingot.png").pixmap({64, 64}, devicePixelRatio()));
    QLabel* title = makeLabel("Ingot");
    title->setFont(scaledFont(2.1, QFont::DemiBold));
    const auto ask = [this](PathKind kind) {
        if (const QString path = askForModel(this, kind); !path.isEmpty()) {
            Q_EMIT pathChosen(path);
        }
    };
    QPushButton* openFile = makeButton("&Open File…", this, [ask] { ask(PathKind::File); });
    openFile->setDefault(true);
    problem_->setObjectName("Problem");
    recent_->setAccessibleName("Recent models");
    recent_->setFrameShape(QFrame::NoFrame);
    recent_->setTextElideMode(Qt::ElideMiddle);
    recent_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    recent_->setCursor(Qt::PointingHandCursor);

    QWidget* card = widgetOf(column(
        {row({icon,
              column({title, makeLabel("See inside a model checkpoint, and make it smaller.", Tone::Muted)}, {}, 0),
              Stretch{}},
             {}, 16),
         row({openFile, makeButton("Open Fol&der…", this, [ask] { ask(PathKind::Folder); }),
              makeButton("Try the &Sample", this, [this] { Q_EMIT sampleChosen(); }), Stretch{}},
             {0, 10, 0, 0}),
         makeParagraph("Or drop a model folder, or a safetensors, GGUF, PyTorch or ONNX file, anywhere. Drop two to "
                       "compare them.",
                       Tone::Muted),
         problem_, column({recentTitle_, recent_}, {0, 10, 0, 0}, 4)},
        {}, 12));
    card->setFixedWidth(fontMetrics().horizontalAdvance('0') * 74);
    setLayout(column({Stretch{}, row({Stretch{}, card, Stretch{}}), Stretch{}}, {0, 0, 0, 60}));
    setBackground(this, QPalette::Base);
    problem_->hide();

    for (const auto signal : {&QListWidget::itemClicked, &QListWidget::itemActivated}) {
        connect(recent_, signal, this,
                [this](const QListWidgetItem* item) { Q_EMIT pathChosen(item->data(Qt::UserRole).toString()); });
    }
}

void StartPage::showProblem(const QString& message) {
    showText(problem_, message);
}

void StartPage::showEvent(QShowEvent* /*event*/) {
    recent_->clear();
    for (const QString& path : recentModels()) {
        auto* item = new QListWidgetItem(describeModel(path), recent_);
        item->setData(Qt::UserRole, path);
        item->setToolTip(plainTip(path));
    }
    recent_->setFixedHeight(std::max(0, recent_->count() * recent_->sizeHintForRow(0)));
    recent_->setHidden(recent_->count() == 0);
    recentTitle_->setHidden(recent_->count() == 0);
}

} // namespace ingot::ui
