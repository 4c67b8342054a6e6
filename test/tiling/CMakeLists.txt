inlay_add_tests(tiling inlay::inlay)
# The timing of a loop, its verifier and the searches are private to the planner.
target_include_directories(tiling_test PRIVATE ${PROJECT_SOURCE_DIR}/plan/src)
# So is the file of a plan to the executor.
target_include_directories(tiling_test PRIVATE ${PROJECT_SOURCE_DIR}/exec/src)
