inlay_add_tests(control inlay::inlay inlay::cpu)
# Some tests take a saved plan apart.
target_include_directories(control_test PRIVATE ${PROJECT_SOURCE_DIR}/exec/src)
