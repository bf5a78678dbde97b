find_package(Qt6 6.4 REQUIRED COMPONENTS Test Widgets)

add_library(ingot-ui-driver STATIC driver.cpp)
target_link_libraries(ingot-ui-driver PUBLIC ingot-ui ingot-test-support Qt6::Test)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(ui-tests main.cpp inputs.cpp ${sources})
target_link_libraries(ui-tests PRIVATE ingot-ui-driver GTest::gmock)
target_precompile_headers(ui-tests PRIVATE <QTest> <gmock/gmock.h>)
add_test(NAME ui COMMAND ui-tests --gtest_brief=1)
set_tests_properties(ui PROPERTIES ENVIRONMENT "QT_QPA_PLATFORM=offscreen")

add_subdirectory(../bench/window window-bench EXCLUDE_FROM_ALL)
