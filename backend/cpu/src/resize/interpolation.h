#pragma once

#include "resize/tap_table.h"

namespace inlay::cpu {

/// Sums a table's taps for each of its positions, onto `totals` if the table has earlier taps. `inputs` and
/// `totals` have a row of `width` elements for each source and each position. `width` is 1 or a multiple of
/// `kMaxLanes`, which gives the same bits. Source 0 must be zeros.
template <class T>
using Interpolate = void (*)(T* totals, const T* inputs, const TapTable<T>& table, int64_t width);

/// The code for this machine.
template <class T>
Interpolate<T> find_interpolation();
template <>
Interpolate<float> find_interpolation();
template <>
Interpolate<double> find_interpolation();

}  // namespace inlay::cpu
