# A project that takes inlay from a git URL, and builds some of the examples with it.
cmake_minimum_required(VERSION 3.25)
project(inlay_user LANGUAGES C CXX)

include(FetchContent)
FetchContent_Declare(inlay GIT_REPOSITORY ${INLAY_URL} GIT_TAG ${INLAY_COMMIT})
FetchContent_MakeAvailable(inlay)

foreach(example IN ITEMS embedding saved_plan)
  add_executable(${example} ${inlay_SOURCE_DIR}/examples/${example}.cpp)
  target_link_libraries(${example} PRIVATE inlay::inlay)
endforeach()
add_executable(run_model ${inlay_SOURCE_DIR}/examples/c/run_model.c)
target_link_libraries(run_model PRIVATE inlay::c)

enable_testing()
add_test(NAME embedding COMMAND embedding)
add_test(NAME saved_plan COMMAND saved_plan classifier.inlay)
add_test(NAME run_model COMMAND run_model classifier.inlay)
set_tests_properties(saved_plan PROPERTIES FIXTURES_SETUP plan)
set_tests_properties(run_model PROPERTIES FIXTURES_REQUIRED plan)
