find_package(GTest REQUIRED)
find_package(hwy REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests spend their time in the library, so they are quicker to build than to optimize.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(ingot-test-support STATIC ${support})
target_link_libraries(ingot-test-support PUBLIC Ingot::core)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(core-tests ${sources})
target_link_libraries(core-tests PRIVATE ingot-test-support GTest::gmock GTest::gtest_main hwy::hwy rapidcheck
                      PkgConfig::codecs)
add_test(NAME core COMMAND core-tests --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(core PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

if(LINUX)
  add_library(ingot-faults MODULE faults/faults.cpp)
  set_target_properties(ingot-faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()

add_executable(io-floor EXCLUDE_FROM_ALL bench/io_floor.cpp)
target_link_libraries(io-floor PRIVATE Ingot::core)
add_executable(run-speed EXCLUDE_FROM_ALL bench/run_speed.cpp)
target_link_libraries(run-speed PRIVATE Ingot::core)

add_subdirectory(fuzz)
if(INGOT_GUI)
  add_subdirectory(ui)
endif()
