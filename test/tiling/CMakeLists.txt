inlay_add_tests(tiling inlay::inlay)
# The timing of a loop, its verifier and the searches are private to the planner.
target_include_directories(tiling_test PRIVATE ${PROJECT_SOURCE_DIR}/plan/src)
