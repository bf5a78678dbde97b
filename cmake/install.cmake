# What `cmake --install` and the Debian package hold.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS ingot-cli)
install(FILES resources/man/ingot-cli.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES resources/desktop/ingot-cli.bash RENAME ingot-cli
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot)

if(INGOT_GUI)
  install(TARGETS ingot)
  install(FILES resources/man/ingot.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES resources/icons/ingot.svg DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
  install(FILES resources/desktop/ingot-mime.xml RENAME ingot.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/mime/packages)
  install(FILES resources/desktop/app.ingot.ingot.metainfo.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/metainfo)
  # The prefix is known only when installing, and need not be on the desktop's PATH.
  install(CODE "
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
    set(ingot_program \"\\\"\${prefix}/${CMAKE_INSTALL_BINDIR}/ingot\\\"\")
    configure_file(\"${PROJECT_SOURCE_DIR}/resources/desktop/ingot.desktop\" \"${PROJECT_BINARY_DIR}/ingot.desktop\" @ONLY)")
  install(FILES ${PROJECT_BINARY_DIR}/ingot.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
  # A package's triggers do this for it.
  install(CODE "
    if(NOT DEFINED ENV{DESTDIR})
      execute_process(COMMAND update-mime-database \"\${prefix}/${CMAKE_INSTALL_DATADIR}/mime\" OUTPUT_QUIET ERROR_QUIET)
      execute_process(COMMAND update-desktop-database \"\${prefix}/${CMAKE_INSTALL_DATADIR}/applications\")
    endif()")
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)
set_target_properties(ingot-core PROPERTIES EXPORT_NAME core)
install(TARGETS ingot-core EXPORT IngotTargets COMPONENT Development INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ingot)
install(DIRECTORY core DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ingot COMPONENT Development
        FILES_MATCHING PATTERN *.h PATTERN onnx EXCLUDE PATTERN safetensors EXCLUDE PATTERN *-inl.h EXCLUDE)
install(EXPORT IngotTargets NAMESPACE Ingot:: DESTINATION ${package_dir} COMPONENT Development)
write_basic_package_version_file(IngotConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/IngotConfig.cmake ${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT Development)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME ingot)
set(CPACK_PACKAGE_CONTACT "The Ingot maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Ingot;Unspecified;/")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What the window loads at run time, which its list of libraries does not show, and what registers the file types.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, fonts-dejavu-core, shared-mime-info, desktop-file-utils")
include(CPack)
