# Without libFuzzer the targets are compiled but not linked, which keeps them from rotting.
function(inlay_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(INLAY_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(${name}_fuzzer ${arg_SOURCES})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT ${arg_SOURCES})
  endif()
  inlay_apply_build_settings(${name}_fuzzer)
  target_compile_options(${name}_fuzzer PRIVATE -O0)
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_link_libraries(${name}_fuzzer PRIVATE ${arg_LIBRARIES} fmt::fmt)
endfunction()

inlay_add_fuzzer(csv SOURCES csv_fuzzer.cpp LIBRARIES inlay::mem)
inlay_add_fuzzer(npy SOURCES npy_fuzzer.cpp LIBRARIES inlay::onnx)
inlay_add_fuzzer(onnx SOURCES onnx_fuzzer.cpp onnx_mutator.cpp
                      LIBRARIES inlay::onnx inlay::runtime ${onnx_namespace}onnx_proto protobuf::libprotobuf)
inlay_add_fuzzer(plan SOURCES plan_fuzzer.cpp LIBRARIES inlay::exec)
target_include_directories(plan_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/exec/src)

# The mutator's own branches must not count as coverage.
set_source_files_properties(onnx_mutator.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
