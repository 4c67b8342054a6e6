inlay_add_tests(streaming inlay::inlay inlay::cpu)
target_sources(streaming_test PRIVATE ../tiling/random_network.cpp ../tiling/window_operators.cpp)
