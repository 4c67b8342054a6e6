inlay_add_layer(onnx USES opr tensor_io LIBRARIES onnx_proto protobuf::libprotobuf)
