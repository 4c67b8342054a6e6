# The package that find_package(inlay) finds, and the .deb that holds it.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/inlay)
configure_package_config_file(cmake/inlay-config.cmake.in inlay-config.cmake
                              INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
# Before 1.0, a new minor version may change the API.
write_basic_package_version_file(inlay-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT inlay-targets NAMESPACE inlay:: DESTINATION ${package_folder})
install(EXPORT inlay-c-targets NAMESPACE inlay:: DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/inlay-config.cmake ${PROJECT_BINARY_DIR}/inlay-config-version.cmake
        DESTINATION ${package_folder})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

# inlay_installed builds all that `cmake --install` copies: the commands, and each library with an exported name.
function(inlay_depend_on_installed_targets folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(export_name ${target} EXPORT_NAME)
    if(export_name OR target MATCHES "^inlay_(cli|run)$")
      add_dependencies(inlay_installed ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    inlay_depend_on_installed_targets(${child})
  endforeach()
endfunction()
add_custom_target(inlay_installed)
inlay_depend_on_installed_targets(${PROJECT_SOURCE_DIR})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The inlay authors")
  set(CPACK_PACKAGE_DESCRIPTION
      "The inlay and inlay-run commands, which plan and run ONNX models, with the\nshared C library, the static C++ libraries, headers and CMake package.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  # dpkg-shlibdeps finds what the binaries load; the list is what inlay-config.cmake looks for.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev, libhwy-dev, libonnx-dev, libprotobuf-dev, libtbb-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, make, pkg-config")
  # Packages that link libinlay.so then depend on this one, and dpkg has ldconfig add it to the loader's cache.
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  file(CONFIGURE OUTPUT debian/triggers CONTENT "activate-noawait ldconfig\n")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/debian/triggers)
  include(CPack)
endif()
