cmake_minimum_required(VERSION 3.25)
project(inlay VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A computing-graph runtime built around static memory planning")

option(INLAY_BUILD_TESTS "Build the tests" OFF)
option(INLAY_BUILD_CLI "Build the inlay command" ${PROJECT_IS_TOP_LEVEL})
option(INLAY_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
option(INLAY_BUILD_EXAMPLES "Build the programs in examples/" OFF)
option(INLAY_BUILD_BENCHMARKS "Build the kernel benchmarks, which need oneDNN and CLBlast" OFF)
option(INLAY_BUILD_FUZZERS "Compile test/fuzz/, and link it if INLAY_SANITIZE has fuzzer-no-link" OFF)
option(INLAY_WERROR "Treat warnings as errors" OFF)
option(INLAY_PRECOMPILE_HEADERS "Precompile the standard library and GoogleTest" OFF)
set(INLAY_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# The tests and benchmarks run at -O2, so a plain Release build is the same code. At -O3, g++ 12 is slower
# to build and has miscompiled a vectorised table look-up.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

include(GNUInstallDirs)
include(cmake/targets.cmake)
include(third_party/dependencies.cmake)
include(cmake/precompiled_headers.cmake)

add_subdirectory(core)
add_subdirectory(opr)
add_subdirectory(backend/cpu)
add_subdirectory(backend/opencl)
add_subdirectory(mem)
add_subdirectory(rewrite)
add_subdirectory(exec)
add_subdirectory(plan)
add_subdirectory(runtime)
add_subdirectory(tensor_io)
add_subdirectory(onnx)
add_subdirectory(report)
add_subdirectory(include)
add_subdirectory(bindings/c)

if(INLAY_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(INLAY_BUILD_CLI)
  add_subdirectory(cli)
endif()

if(INLAY_BUILD_PYTHON)
  add_subdirectory(bindings/python)
endif()

if(INLAY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()

if(INLAY_BUILD_FUZZERS)
  add_subdirectory(test/fuzz)
endif()

if(INLAY_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

include(cmake/packaging.cmake)
