find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets)

add_executable(ingot WIN32 main.cpp)
target_compile_definitions(ingot PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot PRIVATE ingot-ui)
