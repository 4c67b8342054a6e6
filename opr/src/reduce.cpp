#include "inlay/opr/reduce.h"

#include <algorithm>
#include <utility>

#include "compose.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/make.h"
#include "inlay/opr/reduce_op.h"
#include "inlay/opr/views.h"
#include "splitting.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

using Mode = Reduce::Mode;

Dim combine(Mode mode, const Dim& a, const Dim& b) {
  switch (mode) {
    case Mode::SUM: return a + b;
    case Mode::PRODUCT: return a * b;
    case Mode::MAX: return inlay::max(a, b);
    case Mode::MIN: return inlay::min(a, b);
    default: return Dim::unknown();
  }
}

Split::Combine combination_of(Mode mode) {
  switch (mode) {
    case Mode::MEAN: return Split::Combine::kMean;
    case Mode::MAX: return Split::Combine::kMax;
    case Mode::MIN: return Split::Combine::kMin;
    case Mode::PRODUCT: return Split::Combine::kProduct;
    default: return Split::Combine::kSum;
  }
}

// All of a small tensor's values as one. What may wrap is left to the kernel.
std::optional<Dims> combined_values(Mode mode, const VarType& input) {
  const bool is_int32 = input.dtype == dtype::Int32();
  if (!input.values || !(is_int32 || input.dtype == dtype::Int64())) return std::nullopt;
  if (input.values->empty()) return mode == Mode::PRODUCT ? std::optional(Dims{1}) : std::nullopt;
  try {
    Dim result = input.values->front();
    for (const Dim& value : std::span(*input.values).subspan(1)) result = combine(mode, result, value);
    if (is_int32 && result.is_constant() && !std::in_range<int32_t>(result.value())) return std::nullopt;
    return Dims{result};
  } catch (const InvalidArgument&) {
    return std::nullopt;
  }
}

// Of a small int64 vector, such as the sizes of parts. What may wrap is left to the kernel.
std::optional<Dims> running_sums(const VarType& input, const Cumsum::Param& param) try {
  if (!input.values || input.rank() != 1 || input.dtype != dtype::Int64()) return std::nullopt;
  Dims sums = *input.values;
  Dim total = 0;
  for (size_t i = 0; i < sums.size(); ++i) {
    Dim& entry = sums[param.reverse ? sums.size() - 1 - i : i];
    const Dim before = std::exchange(total, total + entry);
    entry = param.exclusive ? before : total;
  }
  return sums;
} catch (const InvalidArgument&) {
  return std::nullopt;
}

SymbolVar log_sum_exp(SymbolVar x, SymbolVar axes, bool keep_dims, const OperatorNodeConfig& config) {
  // Shifting by the maximum keeps exp in range. An infinite shift would turn every term into NaN.
  const SymbolVar peak = Reduce::make(x, axes, {.mode = Mode::MAX});
  const SymbolVar shift = where(Elemwise::make({peak}, Elemwise::Mode::ISINF), x.make_scalar_dt(0), peak);
  const SymbolVar result = log(Reduce::make(exp(x - shift), axes, {.mode = Mode::SUM}, config)) + shift;
  return keep_dims ? result : squeeze(result, axes);
}

SymbolVar composed(SymbolVar input, SymbolVar axes, const Reduce::Param& param,
                   const OperatorNodeConfig& config) {
  const auto sum = [&](SymbolVar terms) {
    return Reduce::make(terms, axes, {Mode::SUM, param.keep_dims}, config);
  };
  if (param.mode == Mode::L1) return sum(abs(input));
  if (param.mode == Mode::SUM_SQR) return sum(widened(input) * widened(input));
  const SymbolVar x = TypeCvt::make(input, working_dtype(input.dtype()));
  if (param.mode == Mode::L2) return sqrt(sum(x * x));
  return param.mode == Mode::LOG_SUM ? log(sum(x)) : log_sum_exp(x, axes, param.keep_dims, config);
}

// The sum of 64-bit integers may overflow, although their mean cannot. So each is divided first, and the
// remainders are summed apart.
SymbolVar wide_integer_mean(SymbolVar x, SymbolVar axes, bool keep_dims, const OperatorNodeConfig& config) {
  const auto sum = [&](SymbolVar terms) { return Reduce::make(terms, axes, {Mode::SUM, keep_dims}, config); };
  const auto remainder = [](SymbolVar a, SymbolVar b) { return Elemwise::make({a, b}, Elemwise::Mode::MOD); };
  const auto quotient = [](SymbolVar a, SymbolVar b) {
    return Elemwise::make({a, b}, Elemwise::Mode::FLOOR_DIV);
  };
  const SymbolVar results = size(sum(x));
  const SymbolVar count = TypeCvt::make(size(x) / max(results, results.make_scalar_dt(1)), x.dtype());
  const SymbolVar rest = sum(remainder(x, count));
  const SymbolVar floor = sum(quotient(x, count)) + quotient(rest, count);
  // A mean rounds towards 0.
  const SymbolVar zero = x.make_scalar_dt(0);
  return where(less(floor, zero), floor + min(remainder(rest, count), x.make_scalar_dt(1)), floor);
}

SymbolVar global_pool(SymbolVar input, Mode mode, const OperatorNodeConfig& config) {
  expect_rank("global pool", "the input", input, 2, TensorShape::MAX_NDIM);
  return Reduce::make(input, axis_list(input, 2, input.rank()), {.mode = mode}, config);
}

}  // namespace

std::string_view ReduceOp::name() const {
  switch (param_.mode) {
    case Mode::MEAN: return "reduce_mean";
    case Mode::MAX: return "reduce_max";
    case Mode::MIN: return "reduce_min";
    case Mode::PRODUCT: return "reduce_product";
    default: return "reduce_sum";
  }
}

VarTypes ReduceOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  const VarType& input = context.input(0);
  if (param_.mode != Mode::MAX && param_.mode != Mode::MIN) expect_number(input);
  const std::optional<std::vector<size_t>> axes = axes_operand(context.input(1), input.rank());
  const DType dtype = as_float32_ ? dtype::Float32() : input.dtype;
  if (!axes) {
    const size_t dropped = param_.keep_dims ? 0 : integer_operand(context.input(1), "the axes").size();
    return {{dtype, Dims(input.rank() - dropped, Dim::unknown())}};
  }
  Dims shape;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    const bool is_reduced = std::ranges::count(*axes, axis) > 0;
    if (!is_reduced || param_.keep_dims) shape.push_back(is_reduced ? 1 : input.shape[axis]);
  }
  const bool is_one_element = !as_float32_ && input.values && product(shape) == 1;
  return {{dtype, shape, is_one_element ? combined_values(param_.mode, input) : std::nullopt}};
}

std::vector<Split> ReduceOp::splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const {
  const std::optional<std::vector<size_t>> reduced = axes_operand(inputs[1], inputs[0].rank());
  std::vector<Split> splits;
  for (size_t axis = 0, output_axis = 0; reduced && axis < inputs[0].rank(); ++axis) {
    const bool is_reduced = std::ranges::count(*reduced, axis) > 0;
    if (!is_reduced) {
      splits.push_back({output_axis, {InputWindow{axis}}});
    } else if (outputs[0].dtype == dtype::Float32()) {
      splits.push_back({combination_of(param_.mode), {InputWindow{axis}}});
    }
    if (!is_reduced || param_.keep_dims) ++output_axis;
  }
  return splits;
}

SymbolVar Reduce::make(SymbolVar input, SymbolVar axes, const Param& param,
                       const OperatorNodeConfig& config) {
  if (!axes.node()) axes = axis_list(input, 0, input.rank());
  if (param.mode == Mode::MEAN && input.dtype().is_integer() && input.dtype().size() == sizeof(int64_t))
    return wide_integer_mean(input, axes, param.keep_dims, config);
  if (param.mode <= Mode::PRODUCT) return make_var<ReduceOp>({input, axes}, config, param);
  if (input.dtype() == dtype::Bool())
    fail("reduce of {}: only MAX and MIN take bools", input.type().to_string());
  return TypeCvt::make(composed(input, axes, param, config), input.dtype());
}

SymbolVar Reduce::make(SymbolVar input, Mode mode, int axis, const OperatorNodeConfig& config) {
  return make(input, integer(input, axis), {.mode = mode}, config);
}

SymbolVar global_average_pool(SymbolVar input, const OperatorNodeConfig& config) {
  return global_pool(input, Mode::MEAN, config);
}

SymbolVar global_max_pool(SymbolVar input, const OperatorNodeConfig& config) {
  return global_pool(input, Mode::MAX, config);
}

VarTypes CumsumOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  const VarType& input = context.input(0);
  expect_number(input);
  const Dim axis = scalar_operand(context.input(1), "the axis");
  if (axis.is_constant()) normalize_axis(axis.value(), input.rank());
  // The run works out an axis that depends on dims, as it does for an unknown shape.
  if (!axis.is_constant() && !axis.is_unknown()) return {{input.dtype, Dims(input.rank(), Dim::unknown())}};
  return {{input.dtype, input.shape,
           axis.is_constant() && !multiplies_ ? running_sums(input, param_) : std::nullopt}};
}

std::vector<Split> CumsumOp::splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const {
  const std::optional<std::vector<size_t>> summed = axes_operand(inputs[1], inputs[0].rank());
  return split_free_axes(inputs, 1, outputs[0].shape,
                         [&](size_t axis) { return summed && axis != summed->front(); });
}

SymbolVar Cumsum::make(SymbolVar input, SymbolVar axis, const Param& param,
                       const OperatorNodeConfig& config) {
  return make_var<CumsumOp>({input, axis}, config, param);
}

}  // namespace inlay::opr
