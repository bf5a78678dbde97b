#include "core/io/system.h"
#include "ui/document/paths.h"
#include "ui/main_window.h"
#include "ui/widgets/theme.h"

#include <QApplication>
#include <QCommandLineParser>

int main(int argc, char* argv[]) {
    ingot::prepareProcess();
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("ingot");
    QApplication::setApplicationName("ingot");
    QApplication::setApplicationVersion(INGOT_VERSION);
    QApplication::setDesktopFileName("ingot");

    QCommandLineParser parser;
    parser.setApplicationDescription("Explore, re-cast and requantize model checkpoints.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addOption({"sample", "Open the built-in sample."});
    parser.addPositionalArgument("PATH", "A file, shard index or model folder. Two are compared.", "[PATH...]");
    parser.process(application);

    ingot::ui::installTheme();
    ingot::ui::MainWindow window;
    if (!parser.positionalArguments().isEmpty()) {
        std::vector<std::filesystem::path> paths;
        std::ranges::transform(parser.positionalArguments(), std::back_inserter(paths), ingot::ui::toPath);
        window.open(paths);
    } else if (parser.isSet("sample")) {
        window.openSample();
    }
    window.show();
    return QApplication::exec();
}
