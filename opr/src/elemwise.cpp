#include "inlay/opr/elemwise.h"

#include "formula_values.h"
#include "inlay/core/fail.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/make.h"
#include "promotion.h"
#include "splitting.h"

namespace inlay::opr {

std::string_view ElementwiseOp::name() const {
  using Kind = Formula::Term::Kind;
  size_t applied = 0;
  for (const Formula::Term& term : formula_.terms) applied += term.kind >= Kind::kApply ? 1 : 0;
  if (applied == 0) return "cast";
  const Formula::Term& last = formula_.terms.back();
  if (applied > 1 || last.kind < Kind::kApply) return "elementwise";
  return last.kind == Kind::kApply      ? name_of(last.mode)
         : last.kind == Kind::kQuantize ? "quantize"
                                        : "dequantize";
}

VarTypes ElementwiseOp::infer(InferContext& context) const {
  Dims shape;
  std::vector<DType> dtypes;
  for (const VarType& input : context.inputs()) {
    shape = context.broadcast(shape, input.shape);
    dtypes.push_back(input.dtype);
  }
  formula_.check_inputs(dtypes);
  return {{formula_.dtype(), shape, symbolic_values(formula_, context.inputs(), shape)}};
}

std::vector<Split> ElementwiseOp::splits(std::span<const VarType> inputs,
                                         std::span<const VarType> outputs) const {
  return split_free_axes(inputs, inputs.size(), outputs[0].shape, [](size_t) { return true; });
}

SymbolVar Elemwise::make(const SymbolVarArray& inputs, Mode mode, const OperatorNodeConfig& config) {
  if (inputs.size() != arity(mode))
    fail("{} takes {} operands, not {}", name_of(mode), arity(mode), inputs.size());
  const size_t first_number = mode == Mode::WHERE ? 1 : 0;
  DType type = inputs[first_number].dtype();
  for (size_t i = first_number; i < inputs.size(); ++i) type = common_dtype(type, inputs[i].dtype());
  Formula formula;
  std::vector<uint8_t> operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const uint8_t input = formula.input(i, inputs[i].dtype());
    operands.push_back(i < first_number ? input : formula.cast(input, type));
  }
  formula.apply(mode, operands);
  return make_var<ElementwiseOp>(inputs, config, std::move(formula));
}

SymbolVar TypeCvt::make(SymbolVar input, DType dtype, const OperatorNodeConfig& config) {
  if (input.dtype() == dtype) return input;
  Formula formula;
  formula.cast(formula.input(0, input.dtype()), dtype);
  return make_var<ElementwiseOp>({input}, config, std::move(formula));
}

SymbolVar abs(SymbolVar x) { return Elemwise::make({x}, Mode::ABS); }
SymbolVar exp(SymbolVar x) { return Elemwise::make({x}, Mode::EXP); }
SymbolVar log(SymbolVar x) { return Elemwise::make({x}, Mode::LOG); }
SymbolVar relu(SymbolVar x) { return Elemwise::make({x}, Mode::RELU); }
SymbolVar sigmoid(SymbolVar x) { return Elemwise::make({x}, Mode::SIGMOID); }
SymbolVar sqrt(SymbolVar x) { return Elemwise::make({x}, Mode::SQRT); }
SymbolVar tanh(SymbolVar x) { return Elemwise::make({x}, Mode::TANH); }
SymbolVar max(SymbolVar a, SymbolVar b) { return Elemwise::make({a, b}, Mode::MAX); }
SymbolVar min(SymbolVar a, SymbolVar b) { return Elemwise::make({a, b}, Mode::MIN); }
SymbolVar pow(SymbolVar base, SymbolVar exponent) { return Elemwise::make({base, exponent}, Mode::POW); }

SymbolVar where(SymbolVar condition, SymbolVar if_true, SymbolVar if_false) {
  return Elemwise::make({condition, if_true, if_false}, Mode::WHERE);
}

SymbolVar clip(SymbolVar x, Scalar least, Scalar most) {
  return min(max(x, x.make_scalar_dt(least)), x.make_scalar_dt(most));
}

}  // namespace inlay::opr
