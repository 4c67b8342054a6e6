#pragma once

// Elements whose type is known only at run time.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "inlay/core/tensor.h"

namespace inlay {

#ifdef __aarch64__
// g++ 12 has no `_Float16` in C++ for ARM.
using Half = __fp16;
#else
using Half = _Float16;
#endif

/// The upper half of a float32.
class BFloat16 {
 public:
  BFloat16() = default;
  /// Rounds to float32, and then to the nearest even.
  template <class T>
  explicit BFloat16(T number) {
    const auto wide = std::bit_cast<uint32_t>(static_cast<float>(number));
    const bool is_nan = (wide & 0x7fff'ffff) > 0x7f80'0000;
    bits_ = static_cast<uint16_t>((is_nan ? wide | 0x40'0000 : wide + 0x7fff + (wide >> 16 & 1)) >> 16);
  }

  template <class T>
  explicit operator T() const {
    return static_cast<T>(std::bit_cast<float>(uint32_t{bits_} << 16));
  }

 private:
  uint16_t bits_;
};

/// Float16 or bfloat16, which are stored as they are and computed in float32.
constexpr bool is_half(DType dtype) { return dtype.is_float() && dtype.size() == 2; }
constexpr bool is_computed_in_float32(DType dtype) { return dtype.is_float() && dtype.size() <= 4; }
/// Int8 or uint8, the dtypes of quantised activations.
constexpr bool is_8_bit_integer(DType dtype) { return dtype.is_integer() && dtype.size() == 1; }

/// Calls `visit.template operator()<T>()` with the C++ type of `dtype`'s elements.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visit) {
  switch (dtype.enumv()) {
    case DTypeEnum::Float32: return visit.template operator()<float>();
    case DTypeEnum::Float64: return visit.template operator()<double>();
    case DTypeEnum::Float16: return visit.template operator()<Half>();
    case DTypeEnum::BFloat16: return visit.template operator()<BFloat16>();
    case DTypeEnum::Bool: return visit.template operator()<bool>();
    case DTypeEnum::Int8: return visit.template operator()<int8_t>();
    case DTypeEnum::Int16: return visit.template operator()<int16_t>();
    case DTypeEnum::Int32: return visit.template operator()<int32_t>();
    case DTypeEnum::Int64: return visit.template operator()<int64_t>();
    case DTypeEnum::Uint8: return visit.template operator()<uint8_t>();
    case DTypeEnum::Uint16: return visit.template operator()<uint16_t>();
    case DTypeEnum::Uint32: return visit.template operator()<uint32_t>();
    case DTypeEnum::Uint64: break;
  }
  return visit.template operator()<uint64_t>();
}

/// Floats become integers by truncation and saturation, NaN as 0. Integers wrap, so a uint64 passes
/// through `int64_t` unchanged. Anything but 0 is true.
double load_real(const void* element, DType dtype);
int64_t load_integer(const void* element, DType dtype);
void store_real(void* element, DType dtype, double value);
void store_integer(void* element, DType dtype, int64_t value);

/// Contiguous host tensors without a placement.
HostTensorND make_integer_tensor(std::span<const int64_t> values, const TensorShape& shape, DType dtype);
HostTensorND make_real_tensor(std::span<const double> values, const TensorShape& shape, DType dtype);

/// Copies now, on this thread, in row-major order. The two have one dtype and equal element counts, but
/// any shapes, strides and memories. It allocates only for strided data in a device's memory.
void copy_elements(const TensorND& target, const TensorND& source);

}  // namespace inlay
