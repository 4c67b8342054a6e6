# A project that takes inlay from a git URL, and builds one of the examples with it.
cmake_minimum_required(VERSION 3.25)
project(inlay_user LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(inlay GIT_REPOSITORY ${INLAY_URL} GIT_TAG ${INLAY_COMMIT} SOURCE_DIR ${CLONE_DIR})
FetchContent_MakeAvailable(inlay)

add_executable(embedding ${inlay_SOURCE_DIR}/examples/embedding.cpp)
target_link_libraries(embedding PRIVATE inlay::inlay)

enable_testing()
add_test(NAME embedding COMMAND embedding)
