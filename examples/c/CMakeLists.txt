# A project of its own, which needs no C++ compiler:
#   cmake -S examples/c -B build-c -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-c
cmake_minimum_required(VERSION 3.25)
project(inlay_c_example LANGUAGES C)

if(NOT TARGET inlay::c)
  find_package(inlay 0.1 REQUIRED COMPONENTS c)
endif()

add_executable(run_model run_model.c)
set_target_properties(run_model PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(run_model PRIVATE inlay::c)
if(COMMAND inlay_apply_build_settings)
  inlay_apply_build_settings(run_model)
endif()
