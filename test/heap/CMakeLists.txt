# These tests replace malloc, as the sanitizers do.
if(NOT INLAY_SANITIZE)
  inlay_add_tests(heap inlay::inlay)
endif()
