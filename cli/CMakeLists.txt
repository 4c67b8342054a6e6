# What the two commands share. It knows neither the planner nor ONNX.
file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(inlay_cli_common STATIC ${sources})
inlay_apply_build_settings(inlay_cli_common)
target_include_directories(inlay_cli_common PUBLIC .)
target_compile_definitions(inlay_cli_common PUBLIC INLAY_VERSION="${PROJECT_VERSION}")
# Unoptimised, CLI11 and nlohmann-json would take a good part of inlay-run's size.
target_compile_options(inlay_cli_common PRIVATE $<$<NOT:$<BOOL:${is_sanitized}>>:-Os> -ffunction-sections)
# Filling large inputs would otherwise take a good part of the first run's time.
set_source_files_properties(common/made_up_tensor.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_link_libraries(inlay_cli_common
  PUBLIC inlay::exec inlay::tensor_io CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE inlay_summary_text)

# This takes over 100 KiB off each command, but needs a recent linker and C library.
set(pack_relocations LINKER:-z,pack-relative-relocs)
if(NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXSourceRuns)
  block()
    set(CMAKE_REQUIRED_LINK_OPTIONS -fuse-ld=bfd LINKER:--fatal-warnings ${pack_relocations})
    check_cxx_source_runs("int zero; int* volatile p = &zero; int main() { return *p; }" INLAY_CAN_PACK_RELOCATIONS)
  endblock()
endif()

function(inlay_add_command target name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${target} ${sources})
  inlay_apply_build_settings(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  # Nothing here is hot, but it counts towards the process's size.
  target_compile_options(${target} PRIVATE $<IF:$<BOOL:${is_sanitized}>,-O0,-Os>)
  target_link_libraries(${target} PRIVATE inlay_cli_common ${ARGN})
  # Sorted by name, the kernels of each vector target lie together. Only GNU's linker does that.
  target_link_options(${target} PRIVATE -fuse-ld=bfd LINKER:--gc-sections,--sort-section=name
                                        $<$<BOOL:${INLAY_CAN_PACK_RELOCATIONS}>:${pack_relocations}>)
  install(TARGETS ${target})
endfunction()

inlay_add_command(inlay_cli inlay ${CMAKE_CURRENT_SOURCE_DIR} inlay::inlay)
inlay_add_command(inlay_run inlay-run ${CMAKE_CURRENT_SOURCE_DIR}/runner)
# Whoever builds the command gets the runner for its saved plans.
add_dependencies(inlay_cli inlay_run)
