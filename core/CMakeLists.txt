find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(simdjson REQUIRED)
find_package(TBB REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET GLOBAL libzstd libxxhash libzip zlib libpcre2-8)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/io/system_[a-z]+\\.cpp$")
string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
add_library(ingot-core STATIC ${sources} io/system_${system}.cpp)
add_library(Ingot::core ALIAS ingot-core)
target_compile_features(ingot-core PUBLIC cxx_std_20)
target_include_directories(ingot-core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(ingot-core
  PUBLIC fmt::fmt
  PRIVATE hwy::hwy nlohmann_json::nlohmann_json PkgConfig::codecs simdjson::simdjson TBB::tbb utf8proc dnnl
          $<$<PLATFORM_ID:Linux>:gomp>)

# The kernels' plain loops need the vectorizer's full cost model. They need lane counts at compile time, which SVE lacks.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cpp blocks/*.cpp)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math"
                            COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
if(INGOT_SANITIZE)
  # Instrumented, the inlined search takes minutes to compile for each instruction set.
  set_source_files_properties(blocks/search.cpp PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math"
                              COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3|HWY_AVX3_DL)")
endif()

include(formats/onnx/schema.cmake)
include(run/texts.cmake)
