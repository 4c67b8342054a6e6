inlay_add_tests(process inlay::inlay TBB::tbb)
