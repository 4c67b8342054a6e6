#include "attention/attention_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attention/attention_math.cpp"
#include <hwy/foreach_target.h>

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

// Several rows at once, so that their chains of additions hide each other's latency.
constexpr int kRowsAtOnce = 4;

template <int kRows>
HWY_INLINE void dot_rows(const float* query, const RowRun& keys, int64_t first, float* scores) {
  const float* const corner = keys.first + first * keys.stride;
  Floats sums[kRows];
  for (Floats& sum : sums) sum = splat(0);
  for (int64_t i = 0; i < keys.width; i += kLanes) {
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      sums[row] = hn::MulAdd(load(query + i), load(corner + row * keys.stride + i), sums[row]);
    }
  }
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row)
    scores[first + row] = hn::GetLane(hn::SumOfLanes(vec::Tag(), sums[row]));
}

void dot(const float* query, const RowRun& keys, float* scores) {
  int64_t row = 0;
  for (; row + kRowsAtOnce <= keys.rows; row += kRowsAtOnce) dot_rows<kRowsAtOnce>(query, keys, row, scores);
  for (; row < keys.rows; ++row) dot_rows<1>(query, keys, row, scores);
}

template <int kRows>
HWY_INLINE void add_rows(const float* weights, const RowRun values, int64_t first, float* sums) {
  const float* const corner = values.first + first * values.stride;
  Floats factors[kRows];
  for (int row = 0; row < kRows; ++row) factors[row] = splat(weights[first + row]);
  for (int64_t i = 0; i < values.width; i += kLanes) {
    Floats sum = load(sums + i);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row)
      sum = hn::MulAdd(factors[row], load(corner + row * values.stride + i), sum);
    store(sum, sums + i);
  }
}

void add_weighted(const float* weights, const RowRun& values, float* sums) {
  int64_t row = 0;
  for (; row + kRowsAtOnce <= values.rows; row += kRowsAtOnce)
    add_rows<kRowsAtOnce>(weights, values, row, sums);
  for (; row < values.rows; ++row) add_rows<1>(weights, values, row, sums);
}

}  // namespace

const AttentionMath* attention_math_for_target() {
  static constexpr AttentionMath kMath{apply, absorb, divide, dot, add_weighted};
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
