#include "ui/document/document.h"

#include "core/convert/error_meter.h"

namespace ingot::ui {

Document::Document(CatalogPtr opened, QObject* parent)
    : QObject(parent), catalog(std::move(opened)), converter(makeLarge<Converter>(catalog->checkpoint)),
      meter(makeLarge<ErrorMeter>()), editor(*catalog, converter, this),
      analysis(*catalog, editor, converter, meter, this), selector(*catalog, analysis, this),
      scanner(catalog->checkpoint, this) {}

void Document::pauseWork() {
    scanner.task().abandon();
    // An export needs the tuning, which would have to start again.
    if (analysis.awaitsTuning()) {
        analysis.start();
    } else {
        analysis.task().abandon();
    }
}

void Document::resumeWork() {
    scanner.start();
    analysis.start();
}

void Document::compareWith(const fs::path& path) {
    comparedPath_ = path;
    selector.select({});
    Q_EMIT comparedPathChanged();
    reveal(PageId::Compare);
}

void Document::inspect(std::size_t tensor) {
    selector.select({{tensor}});
    reveal(PageId::Tensor);
}

} // namespace ingot::ui
