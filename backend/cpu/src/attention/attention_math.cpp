#include "attention/attention_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attention/attention_math.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"
#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using opr::Mode;
using vec::Floats;
using vec::kLanes;
using vec::load;
using vec::splat;
using vec::store;

void apply(const opr::AttentionOp::ScoreTerm& step, float* scores, const float* operands, int64_t count) {
  const auto combine = [&](const auto& function) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kLanes)
      store(function(load(scores + i), load(operands + i)), scores + i);
  };
  const Floats fill = splat(step.fill);
  switch (step.mode) {
    case Mode::ADD: return combine([](Floats a, Floats b) HWY_ATTR { return a + b; });
    case Mode::SUB: return combine([](Floats a, Floats b) HWY_ATTR { return a - b; });
    case Mode::MUL: return combine([](Floats a, Floats b) HWY_ATTR { return a * b; });
    case Mode::TRUE_DIV: return combine([](Floats a, Floats b) HWY_ATTR { return a / b; });
    case Mode::MAX: return combine([](Floats a, Floats b) HWY_ATTR { return vec::maximum(a, b); });
    case Mode::MIN: return combine([](Floats a, Floats b) HWY_ATTR { return vec::minimum(a, b); });
    case Mode::WHERE:
      return combine([&](Floats a, Floats b) HWY_ATTR { return hn::IfThenElse(b == splat(0), a, fill); });
    default:
      for (int64_t i = 0; i < count; i += kLanes) store(vec::tanh(load(scores + i)), scores + i);
  }
}

// A score that is NaN leaves the peak alone, and spoils the total. The vectors' chains of steps hide each
// other's latency.
template <int kVectors>
HWY_INLINE void absorb_columns(const QueryColumns scores, const RunningSoftmax softmax, int64_t column) {
  vec::Tile<vec::Tag, 1, kVectors> centers;
  centers.load(softmax.peaks + column, 0);
  auto decays = centers;
  for (int64_t row = 0; row < scores.rows; ++row) {
    const float* const from = scores.data + row * scores.width + column;
    centers.for_each(
        0, 1, [&](Floats& peak, ptrdiff_t at) HWY_ATTR { peak = vec::at_least(peak, load(from + at)); });
  }
  centers.store(softmax.peaks + column, 0);
  // While all keys are hidden their weights must be 0, since a later one may be visible.
  centers.for_each(0, 1, [](Floats& peak, ptrdiff_t) HWY_ATTR {
    peak = hn::IfThenZeroElse(peak == splat(-vec::kInfinity), peak);
  });
  const auto weight = [&](Floats score, ptrdiff_t at)
                          HWY_ATTR { return vec::softmax_weight(score - centers.values[at / kLanes]); };

  vec::Tile<vec::Tag, 1, kVectors> totals;
  totals.fill(0);
  for (int64_t row = 0; row < scores.rows; ++row) {
    float* const values = scores.data + row * scores.width + column;
    vec::Tile<vec::Tag, 1, kVectors> weights;
    weights.for_each(0, 1,
                     [&](Floats& each, ptrdiff_t at) HWY_ATTR { each = weight(load(values + at), at); });
    weights.store(values, 0);
    totals.for_each(
        0, 1, [&](Floats& total, ptrdiff_t at) HWY_ATTR { total = total + weights.values[at / kLanes]; });
  }
  bool has_risen = false;
  decays.for_each(0, 1, [&](Floats& decay, ptrdiff_t at) HWY_ATTR {
    decay = weight(decay, at);
    has_risen = has_risen || !hn::AllTrue(vec::Tag(), decay == splat(1));
    float* const total = softmax.totals + column + at;
    store(hn::MulAdd(load(total), decay, totals.values[at / kLanes]), total);
  });
  for (int64_t row = 0; has_risen && row < softmax.sums.rows; ++row) {
    float* const sums = softmax.sums.data + row * scores.width + column;
    decays.for_each(0, 1,
                    [&](Floats& decay, ptrdiff_t at) HWY_ATTR { store(load(sums + at) * decay, sums + at); });
  }
}

void absorb(const QueryColumns& scores, const RunningSoftmax& softmax) {
  int64_t column = 0;
  for (; column + 4 * kLanes <= scores.width; column += 4 * kLanes)
    absorb_columns<4>(scores, softmax, column);
  for (; column < scores.width; column += kLanes) absorb_columns<1>(scores, softmax, column);
}

void divide(const QueryColumns& sums, const float* totals) {
  for (int64_t column = 0; column < sums.width; column += kLanes) {
    const Floats factor = splat(1) / load(totals + column);
    for (int64_t i = column; i < sums.rows * sums.width; i += sums.width) {
      store(load(sums.data + i) * factor, sums.data + i);
    }
  }
}

/// A cache comes from main memory, so its rows are asked for this many bytes of reading earlier.
constexpr ptrdiff_t kPrefetchBytes = 8192;

/// For a pass down the rows over `columns` of them, from `first_column` on.
template <class T>
class RowReader {
 public:
  HWY_INLINE RowReader(const HeadRows& rows, int64_t first_column, int64_t columns)
      : first_(reinterpret_cast<const T*>(rows.first) + first_column), stride_(rows.stride) {
    // Where rows are adjacent, the passes together ask for later rows in the order of memory.
    const bool is_dense = rows.stride == rows.width;
    const int64_t later = divide_up(kPrefetchBytes, rows.width * kSize) * rows.stride;
    ahead_ =
        reinterpret_cast<intptr_t>(rows.first) + (later + first_column * (is_dense ? rows.rows : 1)) * kSize;
    step_ = (is_dense ? columns : rows.stride) * kSize;
  }

  HWY_INLINE Floats at(int64_t row, int64_t column) const {
    // As an integer, since the address may lie past the rows.
    __builtin_prefetch(reinterpret_cast<const void*>(ahead_ + row * step_ + column * kSize), 0, 2);
    return vec::load_floats(vec::Tag(), first_ + row * stride_ + column);
  }

 private:
  static constexpr ptrdiff_t kSize = sizeof(T);

  const T* first_;
  ptrdiff_t stride_;
  intptr_t ahead_;
  ptrdiff_t step_;
};

/// Lane `i` of the result is the sum of the lanes of `parts[i]`. Overwrites the parts.
HWY_INLINE Floats sum_each(Floats (&parts)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int count = kLanes / 2; count > 0; count /= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) {
      parts[i] = hn::ConcatEven(vec::Tag(), parts[2 * i + 1], parts[2 * i]) +
                 hn::ConcatOdd(vec::Tag(), parts[2 * i + 1], parts[2 * i]);
    }
  }
#endif
  return parts[0];
}

struct Dot {
  template <class T, int kQueries>
  static HWY_NOINLINE void run(const QueryRows queries, const HeadRows keys, const QueryRows scores) {
    const RowReader<T> reader(keys, 0, keys.width);
    for (int64_t first = 0; first < keys.rows; first += kLanes) {
      Floats parts[kQueries][kLanes];
      for (int64_t key = 0; key < kLanes; ++key) {
        Floats sums[kQueries];
        for (Floats& sum : sums) sum = splat(0);
        for (int64_t i = 0; i < keys.width && first + key < keys.rows; i += kLanes) {
          const Floats features = reader.at(first + key, i);
#pragma GCC unroll 4
          for (int query = 0; query < kQueries; ++query)
            sums[query] = hn::MulAdd(load(queries.data + query * queries.stride + i), features, sums[query]);
        }
#pragma GCC unroll 4
        for (int query = 0; query < kQueries; ++query) parts[query][key] = sums[query];
      }
      for (int query = 0; query < kQueries; ++query)
        store(sum_each(parts[query]), scores.data + query * scores.stride + first);
    }
  }
};

struct AddWeighted {
  /// A few rows at a time, so that the passes over their columns together read memory in its order.
  template <class T, int kQueries>
  static void run(QueryRows weights, HeadRows values, const QueryRows sums) {
    constexpr int64_t kRows = 32;
    for (int64_t left = values.rows; left > 0; left -= kRows) {
      values.rows = std::min(left, kRows);
      add_columns<T, kQueries>(weights, values, sums, 0);
      weights.data += values.rows;
      if (left > kRows) values.first += kRows * values.stride * ptrdiff_t{sizeof(T)};
    }
  }

  template <class T, int kQueries, int kVectors = kLanes == 16 || kQueries <= 2 ? 4 : 2>
  static HWY_NOINLINE void add_columns(const QueryRows weights, const HeadRows values, const QueryRows sums,
                                       int64_t column) {
    for (; column + kVectors * kLanes <= values.width; column += kVectors * kLanes) {
      const RowReader<T> reader(values, column, kVectors * kLanes);
      Floats totals[kQueries * kVectors];
      const auto place = [&](int i) {
        return sums.data + i / kVectors * sums.stride + column + i % kVectors * kLanes;
      };
#pragma GCC unroll 16
      for (int i = 0; i < kQueries * kVectors; ++i) totals[i] = load(place(i));
      for (int64_t row = 0; row < values.rows; ++row) {
        Floats features[kVectors];
#pragma GCC unroll 4
        for (int i = 0; i < kVectors; ++i) features[i] = reader.at(row, i * kLanes);
#pragma GCC unroll 16
        for (int i = 0; i < kQueries * kVectors; ++i) {
          totals[i] = hn::MulAdd(splat(weights.data[i / kVectors * weights.stride + row]),
                                 features[i % kVectors], totals[i]);
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < kQueries * kVectors; ++i) store(totals[i], place(i));
    }
    if constexpr (kVectors > 1) add_columns<T, kQueries, 1>(weights, values, sums, column);
  }
};

template <class Loop, int kQueries = QueryRows::kMost>
void for_queries(const QueryRows& given, const HeadRows& rows, const QueryRows& made) {
  if constexpr (kQueries > 1) {
    if (given.count < kQueries) return for_queries<Loop, kQueries - 1>(given, rows, made);
  }
  if (rows.dtype == dtype::Float32()) return Loop::template run<float, kQueries>(given, rows, made);
  Loop::template run<Half, kQueries>(given, rows, made);
}

}  // namespace

const AttentionMath* attention_math_for_target() {
  static constexpr AttentionMath kMath{apply, absorb, divide, for_queries<Dot>, for_queries<AddWeighted>};
  return &kMath;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(attention_math_for_target);

const AttentionMath& AttentionMath::get() { return *HWY_DYNAMIC_DISPATCH(attention_math_for_target)(); }

}  // namespace inlay::cpu
#endif
