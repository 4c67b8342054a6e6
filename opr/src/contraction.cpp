#include "inlay/opr/contraction.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <string>

#include "compose.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/io.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/views.h"

namespace inlay::opr {
namespace {

bool is_whole(float factor) { return std::abs(factor) < 0x1p63F && factor == std::trunc(factor); }

// A factor of integers must be whole. It wraps as their product does.
SymbolVar scaled(SymbolVar x, float factor) {
  if (factor == 1) return x;
  return x.dtype().is_float() ? x * factor : x * static_cast<int64_t>(factor);
}

struct GemmDtypes {
  DType product;
  DType sum;
};

// A product may lie outside its dtype although the result, after `alpha` and `c`, lies inside.
GemmDtypes gemm_dtypes(DType dtype, const Gemm::Param& param, bool adds_c) {
  if (is_half(dtype) && (param.alpha != 1 || adds_c)) return {dtype::Float32(), dtype::Float32()};
  if (!dtype.is_integer() || (is_whole(param.alpha) && (!adds_c || is_whole(param.beta))))
    return {dtype, dtype};
  return {dtype.is_unsigned() ? DTypeEnum::Uint64 : DTypeEnum::Int64, dtype::Float64()};
}

SymbolVar gemm_product(SymbolVar a, SymbolVar b, const Gemm::Param& param, DType dtype,
                       const OperatorNodeConfig& config) {
  // Halves are widened as the product reads them, so that no float32 copy exists.
  if (is_half(a.dtype()) && dtype == dtype::Float32() && a.rank() == 2 && b.rank() == 2) {
    return float32_matmul(param.transpose_a ? Dimshuffle::make(a, {1, 0}) : a,
                          param.transpose_b ? Dimshuffle::make(b, {1, 0}) : b, false, config);
  }
  return MatrixMul::make(TypeCvt::make(a, dtype), TypeCvt::make(b, dtype),
                         {param.transpose_a, param.transpose_b}, config);
}

// A character for each axis. The axes of an ellipsis are 1, 2, ... from its last one, and so below all
// letters.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Condition>
Labels those_of(Labels labels, const Condition& condition) {
  std::erase_if(labels, [&](char label) { return !condition(label); });
  return labels;
}

struct Operand {
  SymbolVar var;
  Labels labels;

  int axis(char label) const { return has(labels, label) ? static_cast<int>(labels.find(label)) : -1; }
  /// With the axes in this order, and extent 1 on those that it lacks.
  SymbolVar arranged(const Labels& order) const {
    std::vector<int> pattern;
    for (const char label : order) pattern.push_back(axis(label));
    return order == labels ? var : Dimshuffle::make(var, pattern);
  }
  void append_extents(const Labels& wanted, SymbolVarArray& pieces) const {
    for (const char label : wanted) pieces.push_back(extent(var, axis(label)));
  }
};

Labels parse_term(std::string term, size_t ellipsis_axes) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  for (const char label : term) {
    if (!std::isalpha(static_cast<unsigned char>(label))) fail("'{}' is no label", label);
  }
  for (size_t axis = 1; axis <= ellipsis_axes && dots != std::string::npos; ++axis) {
    term.insert(dots, 1, static_cast<char>(axis));
  }
  return term;
}

std::vector<Operand> parse_operands(const std::string& text, const SymbolVarArray& inputs) {
  const auto terms = static_cast<size_t>(std::ranges::count(text, ',')) + 1;
  if (terms != inputs.size()) fail("it names {} operands, but was given {}", terms, inputs.size());
  std::vector<Operand> operands;
  size_t start = 0;
  for (const SymbolVar input : inputs) {
    const std::string term = text.substr(start, text.find(',', start) - start);
    start += term.size() + 1;
    const size_t named = std::min(parse_term(term, 0).size(), input.rank());
    operands.push_back({input, parse_term(term, input.rank() - named)});
    if (operands.back().labels.size() != input.rank())
      fail("'{}' does not fit {}", term, input.type().to_string());
    if (input.dtype() != inputs[0].dtype()) fail("its operands must have one dtype");
  }
  return operands;
}

// Without `term`, the ellipsis and then the letters that stand once, in order.
Labels parse_result(const std::optional<std::string>& term, const Labels& all) {
  size_t ellipsis_axes = 0;
  while (has(all, static_cast<char>(ellipsis_axes + 1))) ++ellipsis_axes;
  if (!term) {
    Labels single =
        those_of(all, [&](char label) { return label >= 'A' && std::ranges::count(all, label) == 1; });
    std::ranges::sort(single);
    return parse_term("..." + single, ellipsis_axes);
  }
  const Labels result = parse_term(*term, ellipsis_axes);
  for (const char label : result) {
    if (!has(all, label)) fail("no operand has the result's label '{}'", label);
    if (std::ranges::count(result, label) > 1) fail("the result has the label '{}' twice", label);
  }
  return result;
}

// Takes the diagonal of repeated labels, and sums over those that are not `needed`.
Operand simplified(Operand operand, const Labels& needed) {
  for (size_t axis = operand.labels.size(); axis-- > 0;) {
    const int first = operand.axis(operand.labels[axis]);
    if (first == static_cast<int>(axis)) continue;
    operand.var = diagonal(operand.var, first, static_cast<int>(axis));
    operand.labels.erase(axis, 1);
  }
  Dims summed;
  for (const char label : operand.labels) {
    if (!has(needed, label)) summed.emplace_back(operand.axis(label));
  }
  if (summed.empty()) return operand;
  return {Reduce::make(operand.var, integers(operand.var.graph(), summed), {.keep_dims = false}),
          those_of(operand.labels, [&](char label) { return has(needed, label); })};
}

// As (batch..., own, summed), with the own and the summed axes joined into one each.
SymbolVar as_matrices(const Operand& operand, const Operand& other, const Labels& batch, const Labels& own,
                      const Labels& summed) {
  SymbolVarArray others;
  other.append_extents(summed, others);
  const Labels order = batch + own + summed;
  const Operand wide{Broadcast::make(operand.arranged(order), Concat::make(others, 0)), order};
  SymbolVarArray shape;
  wide.append_extents(batch, shape);
  for (const Labels& group : {own, summed}) {
    shape.push_back(integer(wide.var, 1));
    for (const char label : group) shape.back() = shape.back() * extent(wide.var, wide.axis(label));
  }
  return reshape_to(wide.var, shape);
}

Operand contract(const Operand& a, const Operand& b, const Labels& needed, const OperatorNodeConfig& config) {
  const Labels batch =
      those_of(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
  const Labels summed = those_of(a.labels, [&](char label) { return !has(needed, label); });
  const Labels rows = those_of(a.labels, [&](char label) { return !has(b.labels, label); });
  const Labels columns = those_of(b.labels, [&](char label) { return !has(a.labels, label); });
  const Labels order = batch + rows + columns;
  if (summed.empty()) {
    return {Elemwise::make({a.arranged(order), b.arranged(order)}, Elemwise::Mode::MUL, config), order};
  }
  // The two matrix axes get labels that no equation can use.
  const Operand right{as_matrices(b, a, batch, columns, summed), batch + "01"};
  const Operand product{matmul(as_matrices(a, b, batch, rows, summed), right.arranged(batch + "10"), config),
                        batch};
  SymbolVarArray shape;
  product.append_extents(batch, shape);
  a.append_extents(rows, shape);
  b.append_extents(columns, shape);
  return {reshape_to(product.var, shape), order};
}

// Whether a sum or product is an operand of another.
bool has_partial_results(const std::vector<Operand>& operands, const Labels& wanted) {
  if (operands.size() != 2) return operands.size() > 2;
  const auto sums_alone = [&](const Operand& own, const Operand& other) {
    return std::ranges::any_of(own.labels, [&](char label) { return !has(wanted + other.labels, label); });
  };
  return sums_alone(operands[0], operands[1]) || sums_alone(operands[1], operands[0]);
}

SymbolVar build_einsum(std::string equation, const SymbolVarArray& inputs, const OperatorNodeConfig& config) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<Operand> operands = parse_operands(equation.substr(0, arrow), inputs);
  const auto labels_from = [&](size_t first) {
    Labels labels;
    for (size_t i = first; i < operands.size(); ++i) labels += operands[i].labels;
    return labels;
  };
  const Labels wanted = parse_result(
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), labels_from(0));
  if (has_partial_results(operands, wanted)) {
    for (Operand& operand : operands) operand.var = widened(operand.var);
  }
  Operand result = simplified(operands[0], wanted + labels_from(1));
  for (size_t i = 1; i < operands.size(); ++i) {
    const Labels needed = wanted + labels_from(i + 1);
    result = contract(result, simplified(operands[i], needed + result.labels), needed, config);
  }
  return narrowed(result.arranged(wanted), inputs[0]);
}

}  // namespace

SymbolVar Gemm::make(SymbolVar a, SymbolVar b, SymbolVar c, const Param& param,
                     const OperatorNodeConfig& config) {
  if (a.dtype() != b.dtype())
    fail("gemm of {} and {}: they must have one dtype", a.type().to_string(), b.type().to_string());
  const bool adds_c = c.node() && param.beta != 0;
  const GemmDtypes dtypes = gemm_dtypes(a.dtype(), param, adds_c);
  const SymbolVar product = gemm_product(a, b, param, dtypes.product, config);
  SymbolVar result = scaled(TypeCvt::make(product, dtypes.sum), param.alpha);
  if (adds_c) {
    expect_rank("gemm", "c", c, 0, 2);
    // A float `c` beside an integer product keeps its fractions until the sum is rounded.
    const bool keeps_dtype = c.dtype().is_float() && !dtypes.sum.is_float();
    result = result + scaled(keeps_dtype ? c : TypeCvt::make(c, dtypes.sum), param.beta);
  }
  return TypeCvt::make(result, a.dtype());
}

SymbolVar einsum(std::string_view equation, const SymbolVarArray& inputs, const OperatorNodeConfig& config) {
  try {
    return build_einsum(std::string(equation), inputs, config);
  } catch (const InvalidArgument& error) {
    fail("einsum '{}': {}", equation, error.what());
  }
}

}  // namespace inlay::opr
