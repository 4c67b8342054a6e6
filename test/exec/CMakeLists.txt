inlay_add_tests(exec inlay::inlay inlay::cpu hwy::hwy)
# Some tests take a saved plan apart.
target_include_directories(exec_test PRIVATE ${PROJECT_SOURCE_DIR}/exec/src)
