inlay_add_layer(cpu USES core opr LIBRARIES hwy::hwy TBB::tbb)
