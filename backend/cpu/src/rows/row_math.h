#pragma once

// Vectorised maths on arrays of `count` floats or doubles. An output may be the very array `x`.
// Results depend on the values and their order alone, not on addresses.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "rows/fold.h"

namespace inlay::cpu {

template <class T>
struct RowMath {
  /// Several arrays that lie side by side. `step` is in bytes, between the elements of one.
  struct Columns {
    static constexpr int64_t kMostWidth = 64;

    const std::byte* first;
    ptrdiff_t step;
    int64_t count;
    int64_t width;
  };
  /// The arguments of `normalize_evenly` for each column.
  struct Terms {
    T centers[Columns::kMostWidth];
    T factors[Columns::kMostWidth];
    T scales[Columns::kMostWidth];
    T biases[Columns::kMostWidth];
  };

  /// Unspecified if there is a NaN.
  T (*max)(const T* x, int64_t count);
  T (*sum)(const T* x, int64_t count);
  /// The sum of `(x - center)^2`.
  T (*square_sum)(const T* x, T center, int64_t count);
  /// Writes `exp(x - center)`, and returns the sum.
  T (*exp)(T* out, const T* x, T center, int64_t count);
  /// Writes `(x - center) * factor + offset`.
  void (*rescale)(T* out, const T* x, T center, T factor, T offset, int64_t count);
  /// Writes `(x - center) * factor * scale + bias`.
  void (*normalize)(T* out, const T* x, T center, T factor, const T* scale, const T* bias, int64_t count);
  void (*normalize_evenly)(T* out, const T* x, T center, T factor, T scale, T bias, int64_t count);
  /// Adds `x * weight` to `out`.
  void (*add_weighted)(T* out, const T* x, T weight, int64_t count);

  /// These give each column the very bits of `sum`, `square_sum` and `normalize_evenly`.
  void (*add_sums)(double* totals, const Columns& x);
  void (*add_square_sums)(double* totals, const Columns& x, const Terms& terms);
  void (*normalize_columns)(std::byte* out, ptrdiff_t out_step, const Columns& x, const Terms& terms);

  /// The functions for this machine.
  static const RowMath& get();
};

template <>
const RowMath<float>& RowMath<float>::get();
template <>
const RowMath<double>& RowMath<double>::get();

/// In place, on a matrix whose width is a multiple of `kMaxLanes`.
void softmax_of_columns(float* matrix, int64_t width, int64_t height, bool is_log);

/// The lowest and the highest of 0 and of the values that are not NaN.
std::pair<float, float> range_with_zero(const float* x, int64_t count);

void add_floats(float* totals, const float* values, int64_t count);
/// Adds `values` to `totals`, and writes the new totals to `results`, which may be `values`.
void add_to_running_sums(double* totals, const float* values, float* results, int64_t count);

inline constexpr int64_t kFoldWidth = 16;

/// Does what `fold_into` does on `width` totals, a multiple of `kFoldWidth`, with that many adjacent floats
/// from each of `rows` rows in turn. The rows are `row_step` bytes apart.
using FoldRows = void (*)(double* totals, const std::byte* first, ptrdiff_t row_step, int64_t rows,
                          int64_t width);
FoldRows find_fold_rows(Fold fold);

}  // namespace inlay::cpu
