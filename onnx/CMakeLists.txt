inlay_add_layer(onnx USES opr LIBRARIES onnx_proto protobuf::libprotobuf)
