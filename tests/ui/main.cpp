#include "tests/support/fixtures.h"
#include "ui/document/paths.h"
#include "ui/widgets/theme.h"

#include <QApplication>
#include <QSettings>
#include <gtest/gtest.h>

int main(int argc, char* argv[]) {
    testing::InitGoogleTest(&argc, argv);
    // The settings and the sample go to a folder of the test's own.
    const ingot::test::TempDir home;
    QSettings::setDefaultFormat(QSettings::IniFormat);
    QSettings::setPath(QSettings::IniFormat, QSettings::UserScope, ingot::ui::fromPath(home.path()));
    qputenv("XDG_CONFIG_HOME", home.path().string().c_str());
    qputenv("XDG_CACHE_HOME", home.path().string().c_str());
    QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("ingot");
    ingot::ui::installTheme();
    return RUN_ALL_TESTS();
}
