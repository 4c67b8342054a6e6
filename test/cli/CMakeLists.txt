if(INLAY_BUILD_CLI)
  find_program(GNU_TIME time)
  inlay_add_tests(cli inlay::inlay ${onnx_namespace}onnx ${onnx_namespace}onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)
  target_compile_definitions(cli_test PRIVATE INLAY_CLI_PATH="$<TARGET_FILE:inlay_cli>"
                             INLAY_RUN_PATH="$<TARGET_FILE:inlay_run>" NM_PATH="${CMAKE_NM}"
                             READELF_PATH="${CMAKE_READELF}" STRIP_PATH="${CMAKE_STRIP}"
                             TIME_PATH="${GNU_TIME}"
                             IS_PLAIN_RELEASE=$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${is_sanitized}>>>)
  add_dependencies(cli_test inlay_cli inlay_run)
endif()
