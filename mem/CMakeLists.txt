inlay_add_layer(mem USES core LIBRARIES TBB::tbb Boost::headers)
