#include "attention_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attention_math.cpp"
#include <hwy/foreach_target.h>

#include "vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using opr::Mode;
using vec::Floats;
using vec::kLanes;
using vec::splat;

HWY_INLINE Floats load(const float* from) { return hn::LoadU(vec::Tag(), from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, vec::Tag(), to); }

void apply(const opr::AttentionOp::Step& step, float* scores, const float* operands, int64_t count) {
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
    case Mode::WHERE:
      return combine([&](Floats a, Floats b) HWY_ATTR { return hn::IfThenElse(b == splat(0), a, fill); });
    default:
      for (int64_t i = 0; i < count; i += kLanes) store(vec::tanh(load(scores + i)), scores + i);
  }
}

// A score that is NaN leaves the peak alone, and spoils the total.
void absorb(const QueryColumns& scores, const RunningSoftmax& softmax) {
  const int64_t width = scores.width;
  const int64_t score_count = scores.rows * width;
  const int64_t sum_count = softmax.sums.rows * width;
  float* const weights = scores.data;
  float* const sums = softmax.sums.data;
  for (int64_t column = 0; column < width; column += kLanes) {
    const Floats old_peak = load(softmax.peaks + column);
    Floats peak = old_peak;
    for (int64_t i = column; i < score_count; i += width) peak = vec::at_least(peak, load(weights + i));
    store(peak, softmax.peaks + column);

    // While all keys are hidden their weights must be 0, since a later one may be visible.
    const Floats center = hn::IfThenZeroElse(peak == splat(-vec::kInfinity), peak);
    Floats total = splat(0);
    for (int64_t i = column; i < score_count; i += width) {
      const Floats weight = vec::exp_of_negative(load(weights + i) - center);
      store(weight, weights + i);
      total = total + weight;
    }
    const Floats decay = vec::exp_of_negative(old_peak - center);
    store(hn::MulAdd(load(softmax.totals + column), decay, total), softmax.totals + column);
    for (int64_t i = column; i < sum_count; i += width) store(load(sums + i) * decay, sums + i);
  }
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
