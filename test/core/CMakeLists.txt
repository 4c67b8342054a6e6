inlay_add_tests(core inlay::core)
