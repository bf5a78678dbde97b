# Only the matrix product of oneDNN, on the caller's thread. Its own build has no option that leaves out the rest.
cmake_minimum_required(VERSION 3.25)
project(dnnl VERSION 2.6.3 LANGUAGES CXX)

set(DNNL_CPU_RUNTIME SEQ)
set(DNNL_CPU_THREADING_RUNTIME SEQ)
set(DNNL_GPU_RUNTIME NONE)
foreach(part MAJOR MINOR PATCH)
  set(DNNL_VERSION_${part} ${PROJECT_VERSION_${part}})
endforeach()
set(BUILD_PRIMITIVE_CPU_ISA_ALL ON)
foreach(header config version)
  configure_file(${SOURCE}/include/oneapi/dnnl/dnnl_${header}.h.in include/oneapi/dnnl/dnnl_${header}.h)
endforeach()

add_compile_definitions(DNNL_X64=1 DNNL_ENABLE_JIT_PROFILING=0 NOMINMAX)
include_directories(${SOURCE}/include ${SOURCE}/src ${PROJECT_BINARY_DIR}/include)

# These run once, to generate the kernels, so optimizing them would only slow the build.
file(GLOB_RECURSE generators ${SOURCE}/src/cpu/x64/gemm/*_autogen.cpp)
add_library(generators OBJECT ${generators})
target_compile_options(generators PRIVATE -O0)
target_precompile_headers(generators PRIVATE ${SOURCE}/src/cpu/x64/jit_generator.hpp)

file(GLOB_RECURSE drivers ${SOURCE}/src/cpu/gemm/*.cpp ${SOURCE}/src/cpu/x64/gemm/*.cpp)
list(REMOVE_ITEM drivers ${generators})
list(FILTER drivers EXCLUDE REGEX gemm_pack)
set(support common/bfloat16 common/dnnl_thread common/gemm common/utils cpu/bfloat16 cpu/jit_utils/jit_utils
            cpu/platform cpu/x64/cpu_isa_traits cpu/x64/jit_avx512_core_bf16cvt)
list(TRANSFORM support REPLACE .+ ${SOURCE}/src/\\0.cpp)
add_library(dnnl STATIC ${drivers} ${support} $<TARGET_OBJECTS:generators>)
target_compile_options(dnnl PRIVATE -O1)
target_precompile_headers(dnnl PRIVATE ${SOURCE}/src/cpu/x64/jit_generator.hpp)

install(TARGETS dnnl)
install(DIRECTORY ${SOURCE}/include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h)
