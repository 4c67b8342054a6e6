inlay_add_layer(mem USES core LIBRARIES Boost::headers)
