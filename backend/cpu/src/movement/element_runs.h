#pragma once

// Evenly spaced elements of any dtype, as arrays of the type `T` in which a kernel computes: float or
// double for any dtype, int64_t or uint64_t for integers and bools. Steps are in bytes.

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "inlay/core/elements.h"
#include "movement/convert.h"
#include "movement/strided_copy.h"

namespace inlay::cpu {

/// Shorter runs are converted an element at a time.
inline constexpr int64_t kLeastConvertedRun = 4;
inline constexpr int64_t kConvertedAtOnce = 128;

/// Whether converting between the two keeps the bits.
template <class T>
bool has_bits_of(DType dtype) {
  return std::is_integral_v<T> ? dtype.is_integer() && dtype.size() == sizeof(T) : dtype == dtype_of<T>();
}

template <class T>
void load_run(T* values, const std::byte* source, ptrdiff_t step, int64_t count, DType dtype) {
  if (has_bits_of<T>(dtype)) {
    return copy_run(reinterpret_cast<std::byte*>(values), sizeof(T), source, step, count, sizeof(T));
  }
  if constexpr (std::is_same_v<T, double>) {
    if (dtype == dtype::Float32() && step == kFloatBytes)
      return convert_array(values, reinterpret_cast<const float*>(source), count);
  }
  if (std::is_floating_point_v<T> && dtype.size() < 4 && count >= kLeastConvertedRun &&
      Converter::serves(dtype)) {
    const Converter widen(dtype, dtype::Float32());
    const Plane run{const_cast<std::byte*>(source), 0, step};
    if (std::is_same_v<T, float>) return widen(run, Plane::of(values, 0), 1, count);
    float floats[kConvertedAtOnce];
    for (int64_t done = 0; done < count; done += kConvertedAtOnce) {
      const int64_t some = std::min(kConvertedAtOnce, count - done);
      widen(run.from(0, done), Plane::of(floats, 0), 1, some);
      std::copy_n(floats, some, values + done);
    }
    return;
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
  if (has_bits_of<T>(dtype)) {
    return copy_run(target, step, reinterpret_cast<const std::byte*>(values), sizeof(T), count, sizeof(T));
  }
  if constexpr (std::is_same_v<T, double>) {
    if (dtype == dtype::Float32() && step == kFloatBytes)
      return convert_array(reinterpret_cast<float*>(target), values, count);
  }
  if (std::is_same_v<T, float> && count >= kLeastConvertedRun && Converter::serves(dtype))
    return Converter(dtype::Float32(), dtype)(Plane::of(values, 0), {target, 0, step}, 1, count);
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

/// Calls `visit.template operator()<Word>()` with the unsigned integer of this many bytes.
template <class Visitor>
void visit_word(size_t size, const Visitor& visit) {
  switch (size) {
    case 1: return visit.template operator()<uint8_t>();
    case 2: return visit.template operator()<uint16_t>();
    case 4: return visit.template operator()<uint32_t>();
    default: return visit.template operator()<uint64_t>();
  }
}

/// Copies the elements that lie at these offsets from `source`.
inline void gather_elements(std::byte* target, ptrdiff_t step, const std::byte* source,
                            std::span<const ptrdiff_t> offsets, size_t size) {
  visit_word(size, [=]<class Word>() {
    std::byte* next = target;
#pragma GCC unroll 4
    for (const ptrdiff_t offset : offsets)
      std::memcpy(std::exchange(next, next + step), source + offset, sizeof(Word));
  });
}

/// Calls `visit.template operator()<T>()` with the 64-bit type that holds all values of `dtype`.
template <class Visitor>
decltype(auto) visit_widest(DType dtype, Visitor&& visit) {
  if (dtype.is_float()) return visit.template operator()<double>();
  if (dtype == dtype::Uint64()) return visit.template operator()<uint64_t>();
  return visit.template operator()<int64_t>();
}

}  // namespace inlay::cpu
