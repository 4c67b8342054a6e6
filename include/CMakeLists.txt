# inlay::inlay: all of the stable API behind <inlay/inlay.h>.
add_library(inlay INTERFACE)
add_library(inlay::inlay ALIAS inlay)
target_include_directories(inlay INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(inlay INTERFACE inlay::runtime inlay::onnx inlay::report)
install(TARGETS inlay EXPORT inlay-targets)
install(DIRECTORY inlay TYPE INCLUDE)
