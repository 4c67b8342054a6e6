# inlay::c: libinlay.so, which holds the layers that it needs and exports only the C API.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(inlay_c SHARED ${sources})
add_library(inlay::c ALIAS inlay_c)
inlay_apply_build_settings(inlay_c)
inlay_use_precompiled_headers(inlay_c layers)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The soname changes only if the ABI breaks, whatever the release. Its users need no C++20.
set_target_properties(inlay_c PROPERTIES OUTPUT_NAME inlay EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports}
                      INTERFACE_COMPILE_FEATURES "")
set_source_files_properties(src/version.cpp PROPERTIES COMPILE_DEFINITIONS INLAY_VERSION="${PROJECT_VERSION}")
target_include_directories(inlay_c PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(inlay_c PRIVATE inlay::runtime inlay::onnx fmt::fmt)
# The kernels' threads outlive every session, so dlclose must leave their code in place.
target_link_options(inlay_c PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
# clang leaves a sanitizer's runtime to the program.
if(NOT INLAY_SANITIZE)
  target_link_options(inlay_c PRIVATE LINKER:--no-undefined)
endif()

install(TARGETS inlay_c EXPORT inlay-c-targets)
install(DIRECTORY include/ TYPE INCLUDE)

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(inlay.pc.in inlay.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/inlay.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
