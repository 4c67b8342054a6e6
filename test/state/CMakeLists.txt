inlay_add_tests(state inlay::inlay inlay::cpu)
# Some tests take a saved plan apart.
target_include_directories(state_test PRIVATE ${PROJECT_SOURCE_DIR}/exec/src)
