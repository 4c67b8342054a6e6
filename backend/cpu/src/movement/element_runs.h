#pragma once

// Evenly spaced elements of any dtype, as arrays of the type `T` in which a kernel computes: float or
// double for any dtype, int64_t or uint64_t for integers and bools. Steps are in bytes.

#include <type_traits>

#include "inlay/core/elements.h"
#include "movement/strided_copy.h"

namespace inlay::cpu {

template <class T>
void load_run(T* values, const std::byte* source, ptrdiff_t step, int64_t count, DType dtype) {
  if (dtype == dtype_of<T>()) {
    return copy_run(reinterpret_cast<std::byte*>(values), sizeof(T), source, step, count, sizeof(T));
  }
  for (int64_t i = 0; i < count; ++i, source += step) {
    if constexpr (std::is_integral_v<T>) {
      values[i] = static_cast<T>(load_integer(source, dtype));
    } else if (dtype == dtype::Float32()) {
      values[i] = *reinterpret_cast<const float*>(source);
    } else {
      values[i] = static_cast<T>(load_real(source, dtype));
    }
  }
}

template <class T>
void store_run(std::byte* target, ptrdiff_t step, const T* values, int64_t count, DType dtype) {
  if (dtype == dtype_of<T>()) {
    return copy_run(target, step, reinterpret_cast<const std::byte*>(values), sizeof(T), count, sizeof(T));
  }
  for (int64_t i = 0; i < count; ++i, target += step) {
    if constexpr (std::is_integral_v<T>) {
      store_integer(target, dtype, static_cast<int64_t>(values[i]));
    } else if (dtype == dtype::Float32()) {
      *reinterpret_cast<float*>(target) = static_cast<float>(values[i]);
    } else {
      store_real(target, dtype, values[i]);
    }
  }
}

/// Whether such a run is an array of `T` as it lies.
template <class T>
bool is_array_of(DType dtype, ptrdiff_t step) {
  return dtype == dtype_of<T>() && step == sizeof(T);
}

/// Calls `visit.template operator()<T>()` with the 64-bit type that holds all values of `dtype`.
template <class Visitor>
decltype(auto) visit_widest(DType dtype, Visitor&& visit) {
  if (dtype.is_float()) return visit.template operator()<double>();
  if (dtype == dtype::Uint64()) return visit.template operator()<uint64_t>();
  return visit.template operator()<int64_t>();
}

}  // namespace inlay::cpu
