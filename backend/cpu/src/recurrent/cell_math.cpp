#include "recurrent/cell_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "recurrent/cell_math.cpp"
#include <hwy/foreach_target.h>

#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Activation = opr::RecurrenceOp::Activation;
using Param = opr::RecurrenceOp::Param;
using vec::Floats;
using vec::load;
using vec::splat;

/// Sets each vector of `target` to `value(its offset)`.
template <class Value>
HWY_INLINE void assign(float* target, int64_t count, const Value& value) {
  for (int64_t at = 0; at < count; at += vec::kLanes) vec::store(value(at), target + at);
}

HWY_INLINE Floats clamped(Floats x, float least, float most) {
  return vec::at_most(vec::at_least(x, splat(least)), splat(most));
}

HWY_INLINE Floats activated(const Activation& activation, Floats x) {
  using enum Activation::Kind;
  const Floats alpha = splat(activation.alpha);
  const Floats beta = splat(activation.beta);
  switch (activation.kind) {
    case kSigmoid: return vec::sigmoid(x);
    case kTanh: return vec::tanh(x);
    case kRelu: return vec::at_least(x, splat(0));
    case kAffine: return hn::MulAdd(alpha, x, beta);
    case kLeakyRelu: return hn::IfThenElse(x < splat(0), alpha * x, x);
    case kThresholdedRelu: return hn::IfThenZeroElse(x <= alpha, x);
    case kScaledTanh: return alpha * vec::tanh(beta * x);
    case kHardSigmoid: return clamped(hn::MulAdd(alpha, x, beta), 0, 1);
    case kElu: return hn::IfThenElse(x < splat(0), alpha * vec::expm1(x), x);
    case kSoftsign: return x / (splat(1) + hn::Abs(x));
    case kSoftplus: break;
  }
  return vec::softplus(x);
}

HWY_NOINLINE void activate(const Activation activation, float clip, const float* from, float* to,
                           int64_t count) {
  assign(to, count,
         [&](int64_t at) HWY_ATTR { return activated(activation, clamped(load(from + at), -clip, clip)); });
}

/// Replaces a gate's sums by their activation, and gives them.
HWY_INLINE const float* open_gate(const Param& param, const CellUnits& units, int gate, size_t activation) {
  float* const sums = units.sums + gate * units.gate_stride;
  if (units.peepholes && activation == 0) {
    const float* const peepholes = units.peepholes + gate * units.gate_stride;
    assign(sums, units.count, [&](int64_t at) HWY_ATTR {
      return hn::MulAdd(load(peepholes + at), load(units.carried + at), load(sums + at));
    });
  }
  activate(param.activations[activation], param.clip, sums, sums, units.count);
  return sums;
}

void simple(const Param& param, const CellUnits& units) {
  activate(param.activations[0], param.clip, units.sums, units.next, units.count);
}

void lstm(const Param& param, const CellUnits& units) {
  const float* const input = open_gate(param, units, 0, 0);
  const float* const forget = param.couples_gates ? nullptr : open_gate(param, units, 2, 0);
  const float* const candidate = open_gate(param, units, 3, 1);
  assign(units.carried, units.count, [&](int64_t at) HWY_ATTR {
    const Floats kept = forget ? load(forget + at) : splat(1) - load(input + at);
    return hn::MulAdd(kept, load(units.carried + at), load(input + at) * load(candidate + at));
  });
  // The output gate's peepholes see the new cell state.
  const float* const output = open_gate(param, units, 1, 0);
  activate(param.activations[2], vec::kInfinity, units.carried, units.next, units.count);
  assign(units.next, units.count,
         [&](int64_t at) HWY_ATTR { return load(output + at) * load(units.next + at); });
}

void gru_gates(const Param& param, const CellUnits& units) {
  open_gate(param, units, 0, 0);
  const float* const reset = open_gate(param, units, 1, 0);
  const float* const scaled = param.has_vector ? units.carried : units.previous;
  assign(units.carried, units.count,
         [&](int64_t at) HWY_ATTR { return load(reset + at) * load(scaled + at); });
}

void gru_state(const Param& param, const CellUnits& units) {
  float* const sums = units.sums + 2 * units.gate_stride;
  if (param.has_vector)
    assign(sums, units.count,
           [&](int64_t at) HWY_ATTR { return load(sums + at) + load(units.carried + at); });
  const float* const candidate = open_gate(param, units, 2, 1);
  assign(units.next, units.count, [&](int64_t at) HWY_ATTR {
    const Floats update = load(units.sums + at);
    return hn::MulAdd(update, load(units.previous + at), (splat(1) - update) * load(candidate + at));
  });
}

}  // namespace

const CellMath* cell_math_for_target() {
  static constexpr CellMath kMath{simple, lstm, gru_gates, gru_state};
  return &kMath;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(cell_math_for_target);

const CellMath& CellMath::get() { return *HWY_DYNAMIC_DISPATCH(cell_math_for_target)(); }

}  // namespace inlay::cpu
#endif
