#include "products/epilogue.h"

#include <vector>

#include "formulas/formula_rewrites.h"

namespace inlay::cpu {
namespace {

using opr::Formula;
using opr::Mode;
using Term = Formula::Term;
using Kind = Term::Kind;

// One formula whose input 0 is the sums, followed by the bias and then by the other inputs. The sums are
// float32 also where the formula expects halves.
Formula join_bias(const std::optional<Formula>& formula, bool has_bias, std::span<const VarType> operands) {
  Formula joined;
  uint8_t sums = joined.input(0, dtype::Float32());
  if (has_bias) {
    const uint8_t bias = joined.input(1, operands[0].dtype);
    joined.terms.push_back({.kind = Kind::kApply, .mode = Mode::ADD, .operands = {sums, bias}});
    sums = bias + 1;
  }
  if (!formula) return joined;
  std::vector<uint8_t> numbers;
  for (Term term : formula->terms) {
    const bool is_sums = term.kind == Kind::kInput && term.operands[0] == 0;
    numbers.push_back(is_sums ? sums : static_cast<uint8_t>(joined.terms.size()));
    if (is_sums) continue;
    if (term.kind == Kind::kInput && has_bias) ++term.operands[0];
    for (size_t i = 0; i < term.operand_count(); ++i) term.operands[i] = numbers[term.operands[i]];
    joined.terms.push_back(term);
  }
  joined.terms.resize(numbers.back() + size_t{1});
  return joined;
}

}  // namespace

Epilogue::Epilogue(const std::optional<Formula>& formula, bool has_bias, std::span<const VarType> operands,
                   DType result) {
  Formula rest = streamlined(join_bias(formula, has_bias, operands), result, operands, 1);
  whole_ = Interpreter(rest);
  shortcut_ = Shortcut::take_from(rest, 0);
  rest_ = Interpreter(rest);
  has_rest_ = !is_just_input(rest, 0);
}

Epilogue::Route Epilogue::route(const SlotLoop& columns) const {
  if (!shortcut_.suits(columns)) return {{}, &whole_};
  return {shortcut_, has_rest_ || (columns.extent > 1 && columns.step[0] != kFloatBytes) ? &rest_ : nullptr};
}

Epilogue::Route Epilogue::repeatable_route(const SlotLoop& columns, const Addresses& origin) const {
  return shortcut_.reads_output(origin) ? Route{{}, &whole_} : route(columns);
}

void Epilogue::Route::interpret_rest(SlotRect results, const Destination& sums) const {
  results.origin[kSumsSlot] = reinterpret_cast<std::byte*>(sums.data);
  results.rows.step[kSumsSlot] = sums.row_stride * kFloatBytes;
  results.columns.step[kSumsSlot] = kFloatBytes;
  rest->run(results);
}

}  // namespace inlay::cpu
