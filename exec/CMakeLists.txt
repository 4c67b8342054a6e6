inlay_add_layer(exec SMALL USES core opr LIBRARIES inlay::cpu)

# Such a Protobuf loads dozens of libraries, which the allowance for code must cover.
if(TARGET absl::base)
  target_compile_definitions(inlay_exec PUBLIC INLAY_PROTOBUF_HAS_ABSEIL)
endif()

# These run for each step or tile.
set_source_files_properties(src/frame.cpp src/step_runner.cpp src/loop/loop_run.cpp src/streaming/streamed_steps.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# The checksums read whole files, and xxHash does not compile at -Og.
set_source_files_properties(src/saved/header.cpp PROPERTIES COMPILE_OPTIONS -O2)

# FlatBuffers and xxHash are used through their headers alone, so the package asks for neither.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/plan_generated.h
                   COMMAND ${FLATC} --cpp -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/src/saved/plan.fbs
                   DEPENDS src/saved/plan.fbs)
target_sources(inlay_exec PRIVATE ${generated}/plan_generated.h)
target_include_directories(inlay_exec SYSTEM PRIVATE ${generated} ${FLATBUFFERS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
