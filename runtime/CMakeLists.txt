inlay_add_layer(runtime USES plan cpu opencl)
