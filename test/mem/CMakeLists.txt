inlay_add_tests(mem inlay::mem)
