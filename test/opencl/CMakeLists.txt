if(OPENCL_INCLUDE_DIR)
  inlay_add_tests(opencl inlay::inlay)
endif()
