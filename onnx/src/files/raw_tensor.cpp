#include "files/raw_tensor.h"

#include <algorithm>
#include <bit>

#include "inlay/core/dim.h"
#include "inlay/core/fail.h"

namespace inlay::onnx {

static_assert(std::endian::native == std::endian::little, "tensors are used as they lie in ONNX files");

TensorLayout checked_layout(std::span<const int64_t> extents, DType dtype) {
  if (extents.size() > TensorShape::MAX_NDIM) {
    fail("its rank {} is above the limit of {}", extents.size(), TensorShape::MAX_NDIM);
  }
  const auto text = [&] { return to_string(Dims(extents.begin(), extents.end())); };
  TensorShape shape;
  auto bytes = static_cast<int64_t>(dtype.size());
  for (const int64_t extent : extents) {
    if (extent < 0) fail("its shape {} has a negative extent", text());
    // The strides of an empty tensor must fit as well.
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      fail("the size of its shape {} overflows 63 bits", text());
    }
    shape[shape.ndim++] = static_cast<size_t>(extent);
  }
  return {shape, dtype};
}

HostTensorND tensor_over(TensorStorage bytes, const TensorLayout& layout) {
  if (layout.dtype == dtype::Bool()) {
    for (std::byte& truth : std::span(bytes.data.get(), bytes.size)) truth = std::min(truth, std::byte{1});
  }
  return HostTensorND().reset(std::move(bytes), layout);
}

HostTensorND load_tensor(const File& file, uint64_t offset, const TensorLayout& layout) {
  constexpr size_t kLeastMappedBytes = size_t{64} << 10;
  const size_t size = byte_count(layout);
  if (size < kLeastMappedBytes || offset % layout.dtype.size() != 0 || layout.dtype == dtype::Bool()) {
    return tensor_over(file.read(offset, size), layout);
  }
  return HostTensorND().reset(file.map(offset, size), layout);
}

}  // namespace inlay::onnx
