inlay_add_tests(onnx inlay::onnx inlay::runtime ${onnx_namespace}onnx_proto protobuf::libprotobuf)
