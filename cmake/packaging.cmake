# The package that find_package(inlay) finds, and the .deb that holds it.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/inlay)
configure_package_config_file(cmake/inlay-config.cmake.in inlay-config.cmake
                              INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
# Before 1.0, a new minor version may change the API.
write_basic_package_version_file(inlay-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT inlay-targets NAMESPACE inlay:: DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/inlay-config.cmake ${PROJECT_BINARY_DIR}/inlay-config-version.cmake
        DESTINATION ${package_folder})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The inlay authors")
  set(CPACK_PACKAGE_DESCRIPTION
      "The inlay command, which plans and runs ONNX models, with the C++ headers,\nstatic libraries and CMake package.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  # dpkg-shlibdeps finds what the command loads; the list is what inlay-config.cmake looks for.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev, libhwy-dev, libonnx-dev, libprotobuf-dev, libtbb-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, make")
  include(CPack)
endif()
