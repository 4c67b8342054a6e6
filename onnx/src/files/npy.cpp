#include "inlay/tensor_io/npy.h"

#include "inlay/onnx/tensor_files.h"

namespace inlay::onnx {

HostTensorND read_npy(const std::filesystem::path& path) { return tensor_io::read_npy(path); }

void write_npy(const std::filesystem::path& path, const HostTensorND& tensor) {
  tensor_io::write_npy(path, tensor);
}

}  // namespace inlay::onnx
