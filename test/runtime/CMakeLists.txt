inlay_add_tests(runtime inlay::inlay)
