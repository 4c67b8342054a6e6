# NumPy files and the comparison of results, for programs that link no protobuf.
inlay_add_layer(tensor_io USES core)
