cmake_minimum_required(VERSION 3.25)
project(Ingot VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Explore, re-cast and requantize model checkpoints")

option(INGOT_GUI "Build the window" ON)
option(INGOT_TESTS "Build the tests" ON)
option(INGOT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Without contraction into fused multiply-adds, every CPU writes the same bits.
add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers -ffp-contract=off
                    $<$<BOOL:${INGOT_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)

add_subdirectory(core)
add_subdirectory(app/cli)
if(INGOT_GUI)
  add_subdirectory(ui)
  add_subdirectory(app/gui)
endif()
if(INGOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
