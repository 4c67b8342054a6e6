inlay_add_tests(onnx inlay::onnx inlay::runtime onnx_proto protobuf::libprotobuf)
