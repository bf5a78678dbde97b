include(CMakeFindDependencyMacro)
foreach(package fmt hwy nlohmann_json PkgConfig Protobuf simdjson TBB)
  find_dependency(${package})
endforeach()
pkg_check_modules(codecs REQUIRED QUIET IMPORTED_TARGET libzstd libxxhash libzip zlib libpcre2-8)

include(${CMAKE_CURRENT_LIST_DIR}/IngotTargets.cmake)
