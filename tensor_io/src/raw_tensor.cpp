#include "inlay/tensor_io/raw_tensor.h"

#include <algorithm>
#include <bit>

#include "inlay/core/dim.h"
#include "inlay/core/fail.h"

namespace inlay {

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

}  // namespace inlay
