// Any bytes as a NumPy file. What is accepted must survive writing and reading.

#include "inlay/core/fail.h"
#include "inlay/onnx/compare.h"
#include "inlay/onnx/tensor_files.h"
#include "support/scratch_folder.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace inlay;
  static const test::ScratchFolder kFolder;
  const std::string path = kFolder.write("input.npy", {reinterpret_cast<const char*>(data), size});
  HostTensorND tensor;
  try {
    tensor = onnx::read_npy(path);
  } catch (const InvalidArgument&) {
    return 0;
  } catch (const Unsupported&) {
    return 0;
  }
  onnx::write_npy(path, tensor);
  const onnx::Comparison result = onnx::compare(onnx::read_npy(path), tensor, {.of_largest = 0});
  if (!result.matches) fail<InternalError>("writing changed the tensor: {}", result.mismatch);
  return 0;
}
