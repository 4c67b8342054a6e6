# A project of its own, for an installed inlay:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.25)
project(inlay_examples LANGUAGES CXX)

# inlay's own build adds this folder too, and has the target already.
if(NOT TARGET inlay::inlay)
  find_package(inlay 0.1 REQUIRED)
endif()

foreach(example IN ITEMS mobilenet embedding two_comp_nodes bounded_dims)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE inlay::inlay)
  if(COMMAND inlay_apply_build_settings)
    inlay_apply_build_settings(${example})
  endif()
endforeach()

# bounded_dims needs a model file.
enable_testing()
foreach(example IN ITEMS mobilenet embedding two_comp_nodes)
  add_test(NAME Example.${example} COMMAND ${example})
endforeach()
