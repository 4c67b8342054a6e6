#include "exact_extent.h"

#include <algorithm>
#include <limits>

#include "inlay/core/builtin_operator.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/opr/make.h"

namespace inlay::onnx {
namespace {

// Up to here a numerator over a power of two is a float32. Over any other denominator it is further from the
// next integer than its rounding error, so its floor and ceiling are right.
constexpr int64_t kLargestNumerator = (int64_t{1} << std::numeric_limits<float>::digits) - 1;

bool is_exact(const VarType& numerator) {
  return numerator.values && std::ranges::all_of(*numerator.values, [](const Dim& value) {
           return stays_within(value, -kLargestNumerator, kLargestNumerator);
         });
}

// Inputs: the rounded result, the whole part of the fraction, and the numerators.
class ExactExtentOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "exact_extent"; }
  // The integers matter only to inference, so no run computes them.
  InputUse input_use(size_t input) const override {
    return input == 0 ? InputUse::kDeviceValue : InputUse::kShape;
  }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.view = ReshapeView()};
  }

  VarTypes infer(InferContext& context) const override {
    const VarType& rounded = context.input(0);
    VarType result{rounded.dtype, rounded.shape};
    if (!rounded.has_known_value() && std::ranges::all_of(context.inputs().subspan(1), is_exact))
      result.values = context.input(1).values;
    return {result};
  }
};

}  // namespace

SymbolVar exact_extent(SymbolVar rounded, SymbolVar whole, const SymbolVarArray& numerators) {
  SymbolVarArray inputs{rounded, whole};
  inputs.insert(inputs.end(), numerators.begin(), numerators.end());
  return opr::make_var<ExactExtentOp>(inputs, {});
}

}  // namespace inlay::onnx
