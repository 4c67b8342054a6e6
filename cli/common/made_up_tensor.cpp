#include "common/made_up_tensor.h"

#include <algorithm>
#include <cmath>

#include "inlay/core/elements.h"

namespace inlay::cli {

HostTensorND made_up_tensor(const TensorShape& shape, DType dtype, std::mt19937& random) {
  const HostTensorND tensor(CompNode(), shape, dtype);
  // No finer than the dtype, or a value could round up to 1.
  const int bits = dtype == dtype::Float16() ? 11 : dtype == dtype::BFloat16() ? 8 : 24;
  const float step = std::ldexp(1.0f, 1 - bits);
  visit_dtype(dtype, [&]<class T> {
    const std::span elements(reinterpret_cast<T*>(tensor.raw_ptr()), shape.total_nr_elems());
    if constexpr (std::is_integral_v<T>) {
      std::ranges::fill(elements, T{1});
    } else {
      for (T& element : elements)
        element =
            static_cast<T>(static_cast<float>(static_cast<int32_t>(random() >> (32 - bits))) * step - 1);
    }
  });
  return tensor;
}

HostTensorND repeated_made_up_row(const TensorShape& shape, DType dtype) {
  std::mt19937 random;
  if (shape.ndim == 0 || shape.is_empty()) return made_up_tensor(shape, dtype, random);
  TensorLayout layout(shape, dtype);
  std::fill_n(layout.stride, shape.ndim - 1, 0);
  return made_up_tensor({shape[shape.ndim - 1]}, dtype, random).sub(layout);
}

HostTensorND repeated_zero(const TensorShape& shape, DType dtype) {
  const HostTensorND zero(CompNode(), TensorShape{1}, dtype);
  store_integer(zero.raw_ptr(), dtype, 0);
  TensorLayout layout(shape, dtype);
  std::ranges::fill(layout.stride, 0);
  return zero.sub(layout);
}

}  // namespace inlay::cli
