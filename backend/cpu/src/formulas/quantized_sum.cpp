#include "formulas/quantized_sum.h"

#include "indexing/plane.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formulas/quantized_sum.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Code>
HWY_FLATTEN void add_codes(const QuantizedSum sum, const SlotRect& block) {
  const QuantizedSum::Summand second = sum.second.value_or(sum.first);
  const Bounds bounds = sum.bounds.value_or(Bounds());
  const auto plane_in = [&](size_t slot) { return Plane{block.origin[slot], block.rows.step[slot], 1}; };
  const std::array planes{plane_in(0), plane_in(sum.first.slot), plane_in(second.slot)};
  vec::store_codes<Code>(
      planes[0], block.rows.extent, block.columns.extent, sum.result.zero,
      [&](auto tag, int64_t row, int64_t i) HWY_ATTR {
        const auto dequantized = [&](const Plane& plane, const QuantizedSum::Summand& summand) HWY_ATTR {
          return (vec::load_floats(tag, plane.row<const Code>(row) + i) - hn::Set(tag, summand.zero)) *
                 hn::Set(tag, summand.scale);
        };
        auto value = dequantized(planes[1], sum.first);
        if (sum.second) value = value + dequantized(planes[2], second);
        if (sum.bounds)
          value = vec::at_most(vec::at_least(value, hn::Set(tag, bounds.lower)), hn::Set(tag, bounds.upper));
        return value / hn::Set(tag, sum.result.scale);
      });
}

}  // namespace

void quantized_sum_for_target(const QuantizedSum& sum, const SlotRect& block) {
  (sum.result.dtype.is_unsigned() ? add_codes<uint8_t> : add_codes<int8_t>)(sum, block);
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {
namespace {

using opr::Formula;
using Kind = Formula::Term::Kind;

std::optional<QuantizedSum::Summand> as_summand(const Formula& formula, const Formula::Term& term) {
  if (term.kind != Kind::kDequantize) return std::nullopt;
  const Formula::Term& codes = formula.terms[term.operands[0]];
  const Formula::Term& scale = formula.terms[term.operands[1]];
  const Formula::Term& zero = formula.terms[term.operands[2]];
  if (codes.kind != Kind::kInput || codes.dtype != formula.dtype() || scale.kind != Kind::kConstant ||
      zero.kind != Kind::kConstant)
    return std::nullopt;
  return QuantizedSum::Summand{codes.operands[0] + size_t{1}, scale.constant, zero.constant};
}

}  // namespace

HWY_EXPORT(quantized_sum_for_target);

std::optional<QuantizedSum> QuantizedSum::recognise(const Formula& formula) {
  if (formula.terms.back().kind != Kind::kQuantize) return std::nullopt;
  for (size_t i = formula.terms.size(); i-- > 0;) {
    const Formula::Term& term = formula.terms[i];
    const bool adds = term.kind == Kind::kApply && term.mode == opr::Mode::ADD;
    const std::optional<Summand> first = as_summand(formula, adds ? formula.terms[term.operands[0]] : term);
    const std::optional<Summand> second =
        adds ? as_summand(formula, formula.terms[term.operands[1]]) : std::nullopt;
    if (!first || (adds && !second)) continue;
    // What follows the sum is stripped as if that were one more input.
    Formula rest = formula;
    rest.terms[i] = {.kind = Kind::kInput, .operands = {kMaxSlots}};
    Stripper stripper(rest, kMaxSlots);
    const std::optional<Bounds> bounds = stripper.take_bounds();
    const std::optional<Stripper::Quantization> result = stripper.take_quantize();
    if (result && is_just_input(rest, kMaxSlots)) return QuantizedSum{*first, second, bounds, *result};
  }
  return std::nullopt;
}

bool QuantizedSum::suits(const SlotLoop& columns) const {
  return columns.step[0] == 1 && columns.step[first.slot] == 1 &&
         columns.step[second.value_or(first).slot] == 1;
}

void QuantizedSum::run(const SlotRect& block) const {
  HWY_DYNAMIC_DISPATCH(quantized_sum_for_target)(*this, block);
}

}  // namespace inlay::cpu
#endif
