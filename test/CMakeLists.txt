include(GoogleTest)

# One test program from every source in the current folder, linked to the given targets.
function(inlay_add_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  inlay_apply_build_settings(${name}_test)
  # Test code takes far longer to optimise than to run.
  target_compile_options(${name}_test PRIVATE -O0)
  inlay_use_precompiled_headers(${name}_test tests)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_compile_definitions(${name}_test PRIVATE INLAY_TEST_DATA_DIR="../shared")
  target_link_libraries(${name}_test PRIVATE ${ARGN} fmt::fmt GTest::gtest_main)
  gtest_discover_tests(${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST
                       PROPERTIES LABELS ${name} TIMEOUT 600)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
# The fuzz targets have an option of their own, and need no GoogleTest.
list(REMOVE_ITEM suites fuzz/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
