inlay_add_layer(core LIBRARIES Boost::headers Threads::Threads TBB::tbb hwy::hwy)
