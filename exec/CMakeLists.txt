inlay_add_layer(exec USES core opr LIBRARIES inlay::cpu)

# FlatBuffers and xxHash are used through their headers alone, so the package asks for neither.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/plan_generated.h
                   COMMAND ${FLATC} --cpp -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/src/saved/plan.fbs
                   DEPENDS src/saved/plan.fbs)
target_sources(inlay_exec PRIVATE ${generated}/plan_generated.h)
target_include_directories(inlay_exec SYSTEM PRIVATE ${generated} ${FLATBUFFERS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
