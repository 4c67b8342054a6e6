inlay_add_tests(tiling inlay::inlay)
# The pace of a loop and its verifier are private to the planner.
target_include_directories(tiling_test PRIVATE ${PROJECT_SOURCE_DIR}/plan/src)
