#pragma once

// Elements whose type is known only at run time.

#include <cstddef>
#include <cstdint>
#include <span>

#include "inlay/core/tensor.h"

namespace inlay {

using Half = _Float16;

/// Calls `visit.template operator()<T>()` with the C++ type of `dtype`'s elements.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visit) {
  switch (dtype.enumv()) {
    case DTypeEnum::Float32: return visit.template operator()<float>();
    case DTypeEnum::Float64: return visit.template operator()<double>();
    case DTypeEnum::Float16: return visit.template operator()<Half>();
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
