# Links none of the layers, so that all goes through the shared library. ONNX's parser writes the models.
inlay_add_tests(c_api inlay::c ${onnx_namespace}onnx ${onnx_namespace}onnx_proto protobuf::libprotobuf)
target_compile_definitions(c_api_test PRIVATE INLAY_VERSION="${PROJECT_VERSION}")

add_test(NAME CLibrary.ExportsJustItsHeaderUnderItsSoname
         COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:inlay_c> -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF}
                 -DHEADER=${PROJECT_SOURCE_DIR}/bindings/c/include/inlay/inlay_c.h
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
set_tests_properties(CLibrary.ExportsJustItsHeaderUnderItsSoname PROPERTIES LABELS c_api)
