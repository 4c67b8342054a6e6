#include "real_extents.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "exact_extent.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/stored_constant.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/io.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using opr::Elemwise;

constexpr int64_t kLargestDenominator = 1024;
constexpr double kLargestConstant = 16384;
// More would be weights, which import does not read.
constexpr size_t kMostConstantElements = 8;
// Every float keeps a list of its steps, so a long chain would take quadratic time.
constexpr size_t kMostSteps = 1024;

/// Whether scaling the node's float inputs by a positive number scales its result by the same.
bool keeps_scale(const Node& node) {
  static const std::set<std::string_view> kOperators = {
      "Abs",  "Add",     "Concat", "Expand",  "Gather", "Max",       "Min",       "Neg",
      "Relu", "Reshape", "Slice",  "Squeeze", "Sub",    "Transpose", "Unsqueeze", "Where"};
  return kOperators.contains(node.op.type) || (node.op.type == "Clip" && node.opset >= 11);
}

SymbolVar times(SymbolVar integer, int64_t factor) { return factor == 1 ? integer : integer * factor; }

SymbolVar floor_quotient(SymbolVar integer, int64_t divisor) {
  return Elemwise::make({integer, integer.make_scalar_dt(divisor)}, Elemwise::Mode::FLOOR_DIV);
}

bool is_symbolic(SymbolVar integer) {
  const std::optional<Dims>& values = integer.type().values;
  return values && !all_constant(*values);
}

}  // namespace

SymbolVar RealExtents::follow(const FlatNode& node, const SymbolVarArray& inputs, SymbolVar result) {
  const bool is_cast = node.source->op.type == "Cast" || node.source->op.type == "CastLike";
  const auto is_followed = [&](SymbolVar input) { return fractions_.contains(input.node()); };
  if (is_cast && result.dtype().is_integer() && is_followed(inputs[0])) {
    const auto& [numerator, denominator, steps] = fractions_.at(inputs[0].node());
    const SymbolVar whole = denominator == 1 ? numerator : numerator / denominator;
    return std::ranges::any_of(steps, is_symbolic) ? exact_extent(result, whole, steps) : result;
  }
  if (!result.dtype().is_float() || is_half(result.dtype())) return result;
  std::optional<Fraction> fraction;
  if (is_cast && inputs[0].type().values && inputs[0].dtype() != dtype::Uint64()) {
    fraction = {opr::TypeCvt::make(inputs[0], dtype::Int64())};
  } else if (std::ranges::any_of(inputs, is_followed)) {
    fraction = is_cast ? exact_fraction_of(inputs[0]) : repeat(node, inputs);
  }
  if (fraction && fraction->denominator <= kLargestDenominator) record(result, std::move(*fraction), inputs);
  return result;
}

void RealExtents::record(SymbolVar result, Fraction fraction, const SymbolVarArray& inputs) {
  SymbolVarArray& steps = fraction.steps;
  steps.push_back(fraction.numerator);
  for (const SymbolVar input : inputs) {
    if (const auto known = fractions_.find(input.node()); known != fractions_.end())
      steps.insert(steps.end(), known->second.steps.begin(), known->second.steps.end());
  }
  const auto id = [](SymbolVar step) { return step.node()->id(); };
  std::ranges::sort(steps, {}, id);
  steps.erase(std::ranges::unique(steps, {}, id).begin(), steps.end());
  if (steps.size() <= kMostSteps) fractions_.emplace(result.node(), std::move(fraction));
}

std::optional<RealExtents::Fraction> RealExtents::fraction_of(SymbolVar real) const {
  if (const auto known = fractions_.find(real.node()); known != fractions_.end()) return known->second;
  const ConstantPtr& constant = real.type().constant;
  if (!constant || constant->layout().total_nr_elems() > kMostConstantElements) return std::nullopt;
  const std::optional<HostTensorND> loaded = try_load(*constant);
  if (!loaded) return std::nullopt;
  const HostTensorND& data = *loaded;
  std::vector<double> numerators;
  int64_t denominator = 1;
  for (size_t i = 0; i < data.shape().total_nr_elems(); ++i) {
    const double value = load_real(data.raw_ptr() + i * data.dtype().size(), data.dtype());
    if (!(std::abs(value) <= kLargestConstant) || std::fmod(value * kLargestDenominator, 1) != 0)
      return std::nullopt;
    while (std::fmod(value * static_cast<double>(denominator), 1) != 0) denominator *= 2;
    numerators.push_back(value);
  }
  for (double& numerator : numerators) numerator *= static_cast<double>(denominator);
  return Fraction{
      opr::ImmutableTensor::make(real.graph(), make_real_tensor(numerators, data.shape(), dtype::Int64())),
      denominator};
}

std::optional<RealExtents::Fraction> RealExtents::exact_fraction_of(SymbolVar real) const {
  const std::optional<Fraction> fraction = fraction_of(real);
  return fraction && std::has_single_bit(static_cast<uint64_t>(fraction->denominator)) ? fraction
                                                                                       : std::nullopt;
}

std::optional<RealExtents::Fraction> RealExtents::repeat(const FlatNode& node,
                                                         const SymbolVarArray& inputs) const {
  const std::string& op = node.source->op.type;
  // Before opset 7, an attribute could say how the operands broadcast.
  if (node.source->opset < 7 && inputs.size() > 1) return std::nullopt;
  if (keeps_scale(*node.source)) return repeat_on_numerators(node, inputs);
  if (op == "Floor" || op == "Ceil") {
    const auto [numerator, denominator, steps] = fraction_of(inputs[0]).value();
    return Fraction{floor_quotient(op == "Ceil" ? numerator + (denominator - 1) : numerator, denominator)};
  }
  if (op != "Mul" && op != "Div") return std::nullopt;
  const std::optional<Fraction> left = exact_fraction_of(inputs[0]);
  const std::optional<Fraction> right = exact_fraction_of(inputs[1]);
  if (!left || !right) return std::nullopt;
  if (op == "Mul")
    return Fraction{left->numerator * right->numerator, left->denominator * right->denominator};

  const std::optional<Dims>& divisors = right->numerator.type().values;
  if (!divisors || divisors->size() != 1 || !all_constant(*divisors) || inputs[1].rank() > inputs[0].rank()) {
    return std::nullopt;
  }
  const int64_t divisor = divisors->front().value();
  if (divisor <= 0 || divisor > kLargestDenominator) return std::nullopt;
  return Fraction{times(left->numerator, right->denominator), left->denominator * divisor};
}

std::optional<RealExtents::Fraction> RealExtents::repeat_on_numerators(const FlatNode& node,
                                                                       SymbolVarArray inputs) const {
  std::vector<std::pair<SymbolVar*, Fraction>> reals;
  int64_t common_denominator = 1;
  for (SymbolVar& input : inputs) {
    if (!input.node() || !input.dtype().is_float()) continue;
    const std::optional<Fraction> fraction = exact_fraction_of(input);
    if (!fraction) return std::nullopt;
    reals.emplace_back(&input, *fraction);
    common_denominator = std::max(common_denominator, fraction->denominator);
  }
  for (const auto& [input, fraction] : reals)
    *input = times(fraction.numerator, common_denominator / fraction.denominator);
  Operands operands;
  for (const SymbolVar input : inputs) operands.push_back({input});
  NodeView view(reals.front().second.numerator.graph(), node, operands);
  return Fraction{find_lowering(node.source->op)->lower(view).vars[0], common_denominator};
}

}  // namespace inlay::onnx
