inlay_add_tests(rewrite inlay::inlay)
