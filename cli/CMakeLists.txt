file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(inlay_cli ${sources})
inlay_apply_build_settings(inlay_cli)
set_target_properties(inlay_cli PROPERTIES OUTPUT_NAME inlay RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_definitions(inlay_cli PRIVATE INLAY_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and CLI11 and nlohmann-json take long to optimise.
target_compile_options(inlay_cli PRIVATE -O0)
target_link_libraries(inlay_cli PRIVATE inlay::inlay CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
install(TARGETS inlay_cli)
