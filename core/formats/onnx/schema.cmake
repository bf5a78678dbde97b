# The protobuf schema of ONNX models. The lite runtime has no descriptors to build at start-up.
find_package(Protobuf REQUIRED)

set(schema_dir ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(schema_sources ${schema_dir}/onnx_schema.pb.cc ${schema_dir}/onnx_schema.pb.h)
file(MAKE_DIRECTORY ${schema_dir})
add_custom_command(
  OUTPUT ${schema_sources}
  COMMAND protobuf::protoc --cpp_out=${schema_dir} -I${CMAKE_CURRENT_LIST_DIR} onnx_schema.proto
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/onnx_schema.proto
  VERBATIM)
set_source_files_properties(${schema_sources} PROPERTIES COMPILE_OPTIONS -w)

target_sources(ingot-core PRIVATE ${schema_sources})
target_include_directories(ingot-core SYSTEM PUBLIC $<BUILD_INTERFACE:${schema_dir}>)
target_link_libraries(ingot-core PRIVATE protobuf::libprotobuf-lite)
