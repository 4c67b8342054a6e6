# A project of its own, for an installed inlay:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.25)
project(inlay_examples LANGUAGES CXX)

# inlay's own build adds this folder too, and has the target already.
if(NOT TARGET inlay::inlay)
  find_package(inlay 0.1 REQUIRED)
endif()

foreach(example IN ITEMS mobilenet embedding two_comp_nodes bounded_dims saved_plan streaming generate)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE inlay::inlay)
  if(COMMAND inlay_apply_build_settings)
    inlay_apply_build_settings(${example})
  endif()
endforeach()

add_subdirectory(c)

# bounded_dims and generate need a model file.
enable_testing()
foreach(example IN ITEMS mobilenet embedding two_comp_nodes streaming)
  add_test(NAME Example.${example} COMMAND ${example})
endforeach()

# The C example runs the plan that the C++ one saves.
add_test(NAME Example.saved_plan COMMAND saved_plan classifier.inlay)
add_test(NAME Example.run_model COMMAND run_model classifier.inlay)
set_tests_properties(Example.saved_plan PROPERTIES FIXTURES_SETUP saved_plan)
set_tests_properties(Example.run_model PROPERTIES FIXTURES_REQUIRED saved_plan)
