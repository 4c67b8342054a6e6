if(INLAY_BUILD_PYTHON AND INLAY_BUILD_CLI)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}
           WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set_tests_properties(python PROPERTIES LABELS python TIMEOUT 600 ENVIRONMENT_MODIFICATION
                       "PYTHONPATH=set:${PROJECT_BINARY_DIR}/python;PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin")
  if(INLAY_BUILD_EXAMPLES)
    set_tests_properties(python PROPERTIES ENVIRONMENT INLAY_GENERATE=${PROJECT_BINARY_DIR}/examples/generate)
  endif()
endif()
