#include "rows/row_math.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "rows/long_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rows/row_math.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Rows {
  using Tag = hn::ScalableTag<T>;
  using V = hn::Vec<Tag>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());
  static constexpr T kLeast = -std::numeric_limits<T>::infinity();
  // No lane adds up more than a section.
  static constexpr int64_t kAtOnce = kSectionTerms * kLanes;

  using Columns = typename RowMath<T>::Columns;
  using Terms = typename RowMath<T>::Terms;

  static HWY_INLINE V splat(T value) { return hn::Set(Tag(), value); }

  // A short last vector goes through a buffer, so that it takes the same instructions as the others.
  static HWY_INLINE V load(const T* from, int64_t count) {
    if (count == kLanes) return hn::LoadU(Tag(), from);
    T lanes[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : 0;
    return hn::LoadU(Tag(), lanes);
  }

  static HWY_INLINE void store(V values, T* to, int64_t count) {
    if (count == kLanes) return hn::StoreU(values, Tag(), to);
    T lanes[kLanes];
    hn::StoreU(values, Tag(), lanes);
    std::copy_n(lanes, count, to);
  }

  // Writes `term(first, count)` for each vector of the row.
  template <class Term>
  static HWY_INLINE void write(T* out, int64_t count, const Term& term) {
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) store(term(i, kLanes), out + i, kLanes);
    if (i < count) store(term(i, count - i), out + i, count - i);
  }

  // Joins `term(first, count)` over the row's vectors, in two chains so that one hides the other's latency.
  template <class Term, class Join>
  static HWY_INLINE V join_all(int64_t count, T neutral, const Term& term, const Join& join) {
    V even = splat(neutral);
    V odd = even;
    int64_t i = 0;
    for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
      even = join(even, term(i, kLanes));
      odd = join(odd, term(i + kLanes, kLanes));
    }
    for (; i < count; i += kLanes) {
      const int64_t left = std::min(count - i, kLanes);
      even = join(
          even, hn::IfThenElse(hn::FirstN(Tag(), static_cast<size_t>(left)), term(i, left), splat(neutral)));
    }
    return join(even, odd);
  }

  template <class Term>
  static HWY_INLINE T sum_of(int64_t count, const Term& term) {
    T total = 0;
    for (int64_t first = 0; first < count; first += kAtOnce) {
      const V sums = join_all(
          std::min(kAtOnce, count - first), 0,
          [&](int64_t i, int64_t n) HWY_ATTR { return term(first + i, n); },
          [](V a, V b) HWY_ATTR { return a + b; });
      total += hn::GetLane(hn::SumOfLanes(Tag(), sums));
    }
    return total;
  }

  static T max(const T* x, int64_t count) {
    const V greatest = join_all(
        count, kLeast, [&](int64_t i, int64_t n) HWY_ATTR { return load(x + i, n); },
        [](V a, V b) HWY_ATTR { return hn::Max(a, b); });
    return hn::GetLane(hn::MaxOfLanes(Tag(), greatest));
  }

  static T sum(const T* x, int64_t count) {
    return sum_of(count, [&](int64_t i, int64_t n) HWY_ATTR { return load(x + i, n); });
  }

  static T square_sum(const T* x, T center, int64_t count) {
    return sum_of(count, [&](int64_t i, int64_t n) HWY_ATTR {
      const V deviation = load(x + i, n) - splat(center);
      return deviation * deviation;
    });
  }

  static T exp(T* out, const T* x, T center, int64_t count) {
    if constexpr (std::is_same_v<T, float>) {
      write(out, count,
            [=](int64_t i, int64_t n) HWY_ATTR { return vec::exp(load(x + i, n) - splat(center)); });
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = std::exp(x[i] - center);
    }
    return sum(out, count);
  }

  static void rescale(T* out, const T* x, T center, T factor, T offset, int64_t count) {
    write(out, count, [=](int64_t i, int64_t n) HWY_ATTR {
      return hn::MulAdd(load(x + i, n) - splat(center), splat(factor), splat(offset));
    });
  }

  static void normalize(T* out, const T* x, T center, T factor, const T* scale, const T* bias,
                        int64_t count) {
    write(out, count, [=](int64_t i, int64_t n) HWY_ATTR {
      return hn::MulAdd((load(x + i, n) - splat(center)) * splat(factor), load(scale + i, n),
                        load(bias + i, n));
    });
  }

  static void normalize_evenly(T* out, const T* x, T center, T factor, T scale, T bias, int64_t count) {
    write(out, count, [=](int64_t i, int64_t n) HWY_ATTR {
      return hn::MulAdd((load(x + i, n) - splat(center)) * splat(factor), splat(scale), splat(bias));
    });
  }

  static void add_weighted(T* out, const T* x, T weight, int64_t count) {
    write(out, count, [=](int64_t i, int64_t n) HWY_ATTR {
      return hn::MulAdd(load(x + i, n), splat(weight), load(out + i, n));
    });
  }

  static HWY_INLINE const T* row_of(const Columns& x, int64_t index) {
    return reinterpret_cast<const T*>(x.first + index * x.step);
  }

  // Sums `term(values, column)` in the order of `sum_of`. Each lane of its two chains is a row of `partial`.
  template <class Term>
  static HWY_INLINE void add_sums_of(double* totals, const Columns x, const Term& term) {
    T sums[Columns::kMostWidth] = {};
    for (int64_t first = 0; first < x.count; first += kAtOnce) {
      const int64_t count = std::min(kAtOnce, x.count - first);
      const int64_t paired = count - count % (2 * kLanes);
      HWY_ALIGN T partial[2 * kLanes][Columns::kMostWidth] = {};
      for (int64_t i = 0; i < count; ++i) {
        T* const sum = partial[i < paired ? i % (2 * kLanes) : i % kLanes];
        const T* const values = row_of(x, first + i);
        for (int64_t column = 0; column < x.width; column += kLanes) {
          const V addend = term(load(values + column, std::min(x.width - column, kLanes)), column);
          store(load(sum + column, kLanes) + addend, sum + column, kLanes);
        }
      }
      for (int64_t column = 0; column < x.width; ++column) {
        T lanes[kLanes];
        for (int64_t i = 0; i < kLanes; ++i) lanes[i] = partial[i][column] + partial[kLanes + i][column];
        sums[column] += hn::GetLane(hn::SumOfLanes(Tag(), load(lanes, kLanes)));
      }
    }
    for (int64_t column = 0; column < x.width; ++column) totals[column] += sums[column];
  }

  static void add_sums(double* totals, const Columns& x) {
    add_sums_of(totals, x, [](V values, int64_t) HWY_ATTR { return values; });
  }

  static void add_square_sums(double* totals, const Columns& x, const Terms& terms) {
    add_sums_of(totals, x, [&](V values, int64_t column) HWY_ATTR {
      const V deviation = values - load(terms.centers + column, kLanes);
      return deviation * deviation;
    });
  }

  static void normalize_columns(std::byte* out, ptrdiff_t out_step, const Columns& x, const Terms& terms) {
    for (int64_t row = 0; row < x.count; ++row) {
      const T* const values = row_of(x, row);
      write(reinterpret_cast<T*>(out + row * out_step), x.width, [&](int64_t i, int64_t n) HWY_ATTR {
        const V standard =
            (load(values + i, n) - load(terms.centers + i, kLanes)) * load(terms.factors + i, kLanes);
        return hn::MulAdd(standard, load(terms.scales + i, kLanes), load(terms.biases + i, kLanes));
      });
    }
  }

  static constexpr RowMath<T> kFunctions{max,
                                         sum,
                                         square_sum,
                                         exp,
                                         rescale,
                                         normalize,
                                         normalize_evenly,
                                         add_weighted,
                                         add_sums,
                                         add_square_sums,
                                         normalize_columns};
};

template <Fold kFold, class V>
HWY_INLINE V join(V total, V value) {
  if constexpr (kFold == Fold::kSum) return total + value;
  if constexpr (kFold == Fold::kProduct) return total * value;
  const auto wins = kFold == Fold::kMax ? value > total : value < total;
  return hn::IfThenElse(hn::Or(wins, hn::IsNaN(value)), value, total);
}

template <Fold kFold>
void fold_rows(double* totals, const std::byte* first, ptrdiff_t row_step, int64_t rows, int64_t width) {
  using Wide = Rows<double>;
  constexpr int64_t kVectors = kFoldWidth / Wide::kLanes;
  const hn::Rebind<float, Wide::Tag> narrow;
  for (int64_t column = 0; column < width; column += kFoldWidth) {
    Wide::V held[kVectors];
#pragma GCC unroll 16
    for (int64_t v = 0; v < kVectors; ++v)
      held[v] = hn::LoadU(Wide::Tag(), totals + column + v * Wide::kLanes);
    for (int64_t row = 0; row < rows; ++row) {
      const float* const values = reinterpret_cast<const float*>(first + row * row_step) + column;
#pragma GCC unroll 16
      for (int64_t v = 0; v < kVectors; ++v) {
        held[v] =
            join<kFold>(held[v], hn::PromoteTo(Wide::Tag(), hn::LoadU(narrow, values + v * Wide::kLanes)));
      }
    }
#pragma GCC unroll 16
    for (int64_t v = 0; v < kVectors; ++v)
      hn::StoreU(held[v], Wide::Tag(), totals + column + v * Wide::kLanes);
  }
}

template <Fold kFold>
void fold_doubles(double* totals, const double* values, int64_t count) {
  using Wide = Rows<double>;
  int64_t i = 0;
  const auto fold_vectors = [&](auto tag) HWY_ATTR {
    for (const auto lanes = static_cast<int64_t>(hn::Lanes(tag)); i + lanes <= count; i += lanes)
      hn::StoreU(join<kFold>(hn::LoadU(tag, totals + i), hn::LoadU(tag, values + i)), tag, totals + i);
  };
  fold_vectors(Wide::Tag());
  fold_vectors(hn::CappedTag<double, 1>());
}

// An extreme is exact in float32, and may be joined in any grouping. So the rows are first joined in pairs,
// which shortens the chain, and only their extreme is widened.
template <Fold kFold>
void fold_extremes(double* totals, const std::byte* first, ptrdiff_t row_step, int64_t rows, int64_t width) {
  if (rows <= 1) return fold_rows<kFold>(totals, first, row_step, rows, width);
  for (int64_t column = 0; column < width; column += kFoldWidth) {
    HWY_ALIGN float extremes[kFoldWidth];
    for (int64_t lane = 0; lane < kFoldWidth; lane += vec::kLanes) {
      const auto at = [&](int64_t row) HWY_ATTR {
        return hn::LoadU(vec::Tag(), reinterpret_cast<const float*>(first + row * row_step) + column + lane);
      };
      // `quick` ignores a NaN. A sum of the same values reveals one, and the careful loop then starts over.
      const auto quick = [](vec::Floats a, vec::Floats b) HWY_ATTR {
        return kFold == Fold::kMax ? vec::at_least(a, b) : vec::at_most(a, b);
      };
      vec::Floats best = at(0);
      vec::Floats sum = best;
      int64_t row = 1;
      for (; row + 4 <= rows; row += 4) {
        best = quick(best, quick(quick(at(row), at(row + 1)), quick(at(row + 2), at(row + 3))));
        sum = sum + ((at(row) + at(row + 1)) + (at(row + 2) + at(row + 3)));
      }
      if (!hn::AllFalse(vec::Tag(), hn::IsNaN(sum))) row = 1;
      for (; row < rows; ++row) best = join<kFold>(best, at(row));
      hn::Store(best, vec::Tag(), extremes + lane);
    }
    fold_rows<kFold>(totals + column, reinterpret_cast<const std::byte*>(extremes), 0, 1, kFoldWidth);
  }
}

}  // namespace

const RowMath<float>* float_rows_for_target() { return &Rows<float>::kFunctions; }
const RowMath<double>* double_rows_for_target() { return &Rows<double>::kFunctions; }

void softmax_for_target(float* matrix, int64_t width, int64_t height, bool is_log) {
  for (float* column = matrix; column < matrix + width; column += vec::kLanes) {
    const auto at = [&](int64_t row) HWY_ATTR { return hn::LoadU(vec::Tag(), column + row * width); };
    vec::Floats peak = at(0);
    for (int64_t row = 1; row < height; ++row) peak = hn::Max(peak, at(row));
    vec::Floats total = vec::splat(0);
    for (int64_t row = 0; row < height; ++row) {
      const vec::Floats shifted = at(row) - peak;
      const vec::Floats power = vec::exp_of_negative(shifted);
      total = total + power;
      hn::StoreU(is_log ? shifted : power, vec::Tag(), column + row * width);
    }
    const vec::Floats term = is_log ? vec::log(total) : vec::splat(1) / total;
    for (int64_t row = 0; row < height; ++row)
      hn::StoreU(is_log ? at(row) - term : at(row) * term, vec::Tag(), column + row * width);
  }
}

std::pair<float, float> range_for_target(const float* x, int64_t count) {
  // Several pairs, since each comparison waits for the one before.
  constexpr int64_t kPairs = 4;
  vec::Floats lowest[kPairs];
  vec::Floats highest[kPairs];
  for (int64_t k = 0; k < kPairs; ++k) lowest[k] = highest[k] = vec::splat(0);
  int64_t i = 0;
  for (; i + kPairs * vec::kLanes <= count; i += kPairs * vec::kLanes) {
#pragma GCC unroll 4
    for (int64_t k = 0; k < kPairs; ++k) {
      const vec::Floats values = hn::LoadU(vec::Tag(), x + i + k * vec::kLanes);
      lowest[k] = vec::at_most(lowest[k], values);
      highest[k] = vec::at_least(highest[k], values);
    }
  }
  const auto low = hn::Min(hn::Min(lowest[0], lowest[1]), hn::Min(lowest[2], lowest[3]));
  const auto high = hn::Max(hn::Max(highest[0], highest[1]), hn::Max(highest[2], highest[3]));
  std::pair range(hn::GetLane(hn::MinOfLanes(vec::Tag(), low)),
                  hn::GetLane(hn::MaxOfLanes(vec::Tag(), high)));
  for (; i < count; ++i) range = {std::min(range.first, x[i]), std::max(range.second, x[i])};
  return range;
}

void add_for_target(float* totals, const float* values, int64_t count) {
  vec::for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
    hn::StoreU(hn::LoadU(tag, totals + i) + hn::LoadU(tag, values + i), tag, totals + i);
  });
}

void running_sums_for_target(double* totals, const float* values, float* results, int64_t count) {
  using Wide = Rows<double>;
  const hn::Rebind<float, Wide::Tag> narrow;
  int64_t i = 0;
  // Highway's scalar target would turn a sum that overflows into the largest float.
  for (; Wide::kLanes > 1 && i + Wide::kLanes <= count; i += Wide::kLanes) {
    const Wide::V sums =
        hn::LoadU(Wide::Tag(), totals + i) + hn::PromoteTo(Wide::Tag(), hn::LoadU(narrow, values + i));
    hn::StoreU(sums, Wide::Tag(), totals + i);
    hn::StoreU(hn::DemoteTo(narrow, sums), narrow, results + i);
  }
  for (; i < count; ++i) results[i] = static_cast<float>(totals[i] += values[i]);
}

void fold_doubles_for_target(double* totals, const double* values, int64_t count, Fold fold) {
  switch (fold) {
    case Fold::kSum: return fold_doubles<Fold::kSum>(totals, values, count);
    case Fold::kProduct: return fold_doubles<Fold::kProduct>(totals, values, count);
    case Fold::kMax: return fold_doubles<Fold::kMax>(totals, values, count);
    case Fold::kMin: return fold_doubles<Fold::kMin>(totals, values, count);
  }
}

FoldRows fold_rows_for_target(Fold fold) {
  switch (fold) {
    case Fold::kSum: return fold_rows<Fold::kSum>;
    case Fold::kProduct: return fold_rows<Fold::kProduct>;
    case Fold::kMax: return fold_extremes<Fold::kMax>;
    case Fold::kMin: break;
  }
  return fold_extremes<Fold::kMin>;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(float_rows_for_target);
HWY_EXPORT(double_rows_for_target);
HWY_EXPORT(fold_doubles_for_target);
HWY_EXPORT(fold_rows_for_target);
HWY_EXPORT(range_for_target);
HWY_EXPORT(add_for_target);
HWY_EXPORT(running_sums_for_target);
HWY_EXPORT(softmax_for_target);

template <>
const RowMath<float>& RowMath<float>::get() {
  return *HWY_DYNAMIC_DISPATCH(float_rows_for_target)();
}

template <>
const RowMath<double>& RowMath<double>::get() {
  return *HWY_DYNAMIC_DISPATCH(double_rows_for_target)();
}

void softmax_of_columns(float* matrix, int64_t width, int64_t height, bool is_log) {
  HWY_DYNAMIC_DISPATCH(softmax_for_target)(matrix, width, height, is_log);
}

std::pair<float, float> range_with_zero(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(range_for_target)(x, count);
}

void add_floats(float* totals, const float* values, int64_t count) {
  HWY_DYNAMIC_DISPATCH(add_for_target)(totals, values, count);
}

void add_to_running_sums(double* totals, const float* values, float* results, int64_t count) {
  HWY_DYNAMIC_DISPATCH(running_sums_for_target)(totals, values, results, count);
}

template <>
void fold_into(double* totals, const double* values, int64_t count, Fold fold) {
  HWY_DYNAMIC_DISPATCH(fold_doubles_for_target)(totals, values, count, fold);
}

FoldRows find_fold_rows(Fold fold) { return HWY_DYNAMIC_DISPATCH(fold_rows_for_target)(fold); }

}  // namespace inlay::cpu
#endif
