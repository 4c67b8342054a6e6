inlay_add_layer(onnx SMALL USES opr tensor_io LIBRARIES ${onnx_namespace}onnx_proto protobuf::libprotobuf)
