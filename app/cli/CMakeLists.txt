find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot-cli ${sources})
target_compile_definitions(ingot-cli PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot-cli PRIVATE Ingot::core CLI11::CLI11 nlohmann_json::nlohmann_json)
