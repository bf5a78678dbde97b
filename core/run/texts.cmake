# Builds the two texts into the library.
foreach(name calibration evaluation)
  set(file ${CMAKE_CURRENT_LIST_DIR}/${name}.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} ${name})
endforeach()
file(CONFIGURE OUTPUT built_in_texts.cpp @ONLY CONTENT [[
#include "core/run/texts.h"
const std::string_view ingot::calibrationText = R"text(@calibration@)text";
const std::string_view ingot::evaluationText = R"text(@evaluation@)text";
]])
target_sources(ingot-core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in_texts.cpp)
