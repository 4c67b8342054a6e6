inlay_add_tests(plan inlay::runtime)
