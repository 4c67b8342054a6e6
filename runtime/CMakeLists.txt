inlay_add_layer(runtime SMALL USES plan cpu opencl)
