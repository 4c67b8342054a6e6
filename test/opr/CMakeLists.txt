inlay_add_tests(opr inlay::runtime)
