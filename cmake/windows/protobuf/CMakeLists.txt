# Only the lite runtime of protobuf, whose own build always adds the full one.
cmake_minimum_required(VERSION 3.25)
project(protobuf-lite C CXX)

add_subdirectory(${SOURCE} protobuf EXCLUDE_FROM_ALL)
add_custom_target(lite ALL DEPENDS libprotobuf-lite)

install(FILES $<TARGET_FILE:libprotobuf-lite> TYPE LIB)
install(DIRECTORY ${SOURCE}/src/google TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.inc)
