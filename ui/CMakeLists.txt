find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(ingot-ui STATIC ${sources})
set_target_properties(ingot-ui PROPERTIES AUTOMOC ON)
target_compile_definitions(ingot-ui PUBLIC QT_NO_KEYWORDS)
target_link_libraries(ingot-ui PUBLIC Ingot::core Qt6::Widgets)
target_precompile_headers(ingot-ui PRIVATE <QBoxLayout> <QLabel> <QPainter> <QWidget> <filesystem> <mutex>)
qt_add_resources(ingot-ui icons PREFIX / BASE ../resources FILES ../resources/icons/ingot.svg)
