inlay_add_tests(cpu inlay::runtime hwy::hwy)
