inlay_add_layer(onnx USES opr tensor_io LIBRARIES ${onnx_namespace}onnx_proto protobuf::libprotobuf)
