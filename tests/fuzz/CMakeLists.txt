# Without libFuzzer they are only compiled, so that they keep up with the library.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
add_library(ingot-fuzz-support STATIC exercise.cpp $<$<NOT:$<BOOL:${INGOT_SANITIZE}>>:${fuzzers}>)
target_link_libraries(ingot-fuzz-support PUBLIC ingot-test-support)
if(NOT INGOT_SANITIZE)
  return()
endif()

target_compile_options(ingot-core PRIVATE -fsanitize=fuzzer-no-link)
# Counting the branches of a vector loop tells a fuzzer nothing, and costs most of its time.
file(GLOB kernels ${PROJECT_SOURCE_DIR}/core/kernels/*.cpp)
set_property(SOURCE ${kernels} TARGET_DIRECTORY ingot-core APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)

add_custom_target(fuzzers)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ingot-fuzz-support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
