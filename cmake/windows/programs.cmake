# What every program needs on Windows, the tests too.
enable_language(RC)
configure_file(resources/windows/ingot.rc.in ingot.rc @ONLY)
add_library(ingot-resources OBJECT ${PROJECT_BINARY_DIR}/ingot.rc)
set_source_files_properties(${PROJECT_BINARY_DIR}/ingot.rc PROPERTIES OBJECT_DEPENDS
  "${PROJECT_SOURCE_DIR}/resources/windows/ingot.manifest;${PROJECT_SOURCE_DIR}/resources/icons/ingot.ico")
link_libraries($<TARGET_OBJECTS:ingot-resources>)

# Windows looks for libraries beside the program.
foreach(name libgcc_s_seh-1 libstdc++-6 libwinpthread-1 zlib1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name}.dll OUTPUT_VARIABLE library
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(COPY ${library} DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
file(GLOB libraries ${CMAKE_PREFIX_PATH}/bin/*.dll)
file(COPY ${libraries} DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
if(INGOT_GUI)
  file(COPY ${CMAKE_PREFIX_PATH}/plugins/platforms/qwindows.dll ${CMAKE_PREFIX_PATH}/plugins/platforms/qoffscreen.dll
       DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/platforms)
endif()

# Only protobuf's lite runtime is built, and FindProtobuf insists on the full one.
find_library(Protobuf_LIBRARY protobuf-lite REQUIRED)
include_directories(SYSTEM ${CMAKE_PREFIX_PATH}/include)
link_directories(${CMAKE_PREFIX_PATH}/lib)

add_compile_options(-Wa,-mbig-obj)
add_compile_definitions(NOMINMAX UTF8PROC_STATIC PCRE2_STATIC ZIP_STATIC)
# As much as on Linux, since the limits on how deep a file may nest count on it.
add_link_options(LINKER:--stack,8388608)
