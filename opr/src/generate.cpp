#include "inlay/opr/generate.h"

#include <cmath>
#include <utility>

#include "compose.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/make.h"
#include "inlay/opr/range_op.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/views.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

using Mode = Elemwise::Mode;

// The distance between two int64 needs 64 bits without a sign.
VarType constant_range(DType dtype, int64_t start, int64_t limit, int64_t step) {
  const auto distance = [](int64_t low, int64_t high) {
    return static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  };
  uint64_t length = 0;
  if (step > 0 && start < limit) length = (distance(start, limit) - 1) / distance(0, step) + 1;
  if (step < 0 && start > limit) length = (distance(limit, start) - 1) / distance(step, 0) + 1;
  if (!std::in_range<int64_t>(length)) fail("from {} to {} by {} has too many elements", start, limit, step);
  VarType type{dtype, {length}};
  if (length > VarType::kMaxValues) return type;
  type.values.emplace();
  for (uint64_t i = 0; i < length; ++i) type.values->push_back(i == 0 ? start : type.values->back() + step);
  return type;
}

VarType integer_range(std::span<const VarType> inputs) {
  const Dim start = scalar_operand(inputs[0], "the start");
  const Dim limit = scalar_operand(inputs[1], "the limit");
  const Dim step = scalar_operand(inputs[2], "the step");
  if (step == 0) fail("the step is 0");
  if (start.is_constant() && limit.is_constant() && step.is_constant())
    return constant_range(inputs[0].dtype, start.value(), limit.value(), step.value());
  // A step that may be 0 is left for the run to refuse.
  if (!step.is_constant() && !provably_at_least(step, 1)) return {inputs[0].dtype, {Dim::unknown()}};
  const Dim length = inlay::max(ceil_div(limit - start, step), 0);
  VarType type{inputs[0].dtype, {length}};
  if (length.is_constant() && length.value() <= static_cast<int64_t>(VarType::kMaxValues)) {
    type.values.emplace();
    for (int64_t i = 0; i < length.value(); ++i) type.values->push_back(start + step * i);
  }
  return type;
}

Dim real_range_length(std::span<const VarType> inputs) {
  std::vector<double> numbers;
  for (const VarType& input : inputs) {
    const std::optional<std::vector<double>> operand = real_operand(input, "each operand");
    if (!operand) return Dim::unknown();
    numbers.push_back(operand->at(0));
  }
  if (numbers[2] == 0) fail("the step is 0");
  const double length = std::ceil((numbers[1] - numbers[0]) / numbers[2]);
  if (!(length < 0x1p62)) fail("from {} to {} by {} has no end", numbers[0], numbers[1], numbers[2]);
  return static_cast<int64_t>(std::max(length, 0.0));
}

// The column in which each row of the last two axes meets a diagonal.
SymbolVar diagonal_columns(SymbolVar input, SymbolVar diagonal) {
  const SymbolVar rows = extent(input, -2);
  // A diagonal further out changes nothing, and its sum with a row could overflow.
  const SymbolVar low =
      Elemwise::make({TypeCvt::make(diagonal, dtype::Int64()), extent(input, -1)}, Mode::MIN);
  return positions(rows, 1) + Elemwise::make({low, -rows}, Mode::MAX);
}

}  // namespace

VarTypes RangeOp::infer(InferContext& context) const {
  expect_input_count(context, 3, 3);
  for (const VarType& input : context.inputs()) {
    expect_same_dtype(context.input(0), input);
    context.require_equal(product(input.shape), 1, "an operand's element count and 1");
  }
  if (!context.input(0).dtype.is_float()) return {integer_range(context.inputs())};
  return {{context.input(0).dtype, {real_range_length(context.inputs())}}};
}

SymbolVar range(SymbolVar start, SymbolVar limit, SymbolVar step, const OperatorNodeConfig& config) {
  return make_var<RangeOp>({start, limit, step}, config);
}

SymbolVar constant_of_shape(SymbolVar shape, SymbolVar value, const OperatorNodeConfig& config) {
  return Broadcast::make(as_scalar(value), shape, config);
}

SymbolVar size(SymbolVar input, const OperatorNodeConfig& config) {
  return Reduce::make(input.symshape(), {}, {.mode = Reduce::Mode::PRODUCT, .keep_dims = false}, config);
}

SymbolVar one_hot(SymbolVar indices, SymbolVar depth, SymbolVar values, int axis,
                  const OperatorNodeConfig& config) {
  const SymbolVar count = TypeCvt::make(as_scalar(depth), dtype::Int64());
  const SymbolVar index = unsqueeze(TypeCvt::make(indices, dtype::Int64()), integer(indices, axis));
  // A uint64 beyond the int64s has become negative, and marks nothing.
  const SymbolVar from_start = indices.dtype().is_unsigned()
                                   ? index
                                   : where(less(index, index.make_scalar_dt(0)), index + count, index);
  const SymbolVar classes = positions(count, indices.rank() - axis_of("one_hot", index, axis));
  const SymbolVar pair = values.reshape({2});
  return Elemwise::make(
      {equal(from_start, classes), select(pair, 0, integer(pair, 1)), select(pair, 0, integer(pair, 0))},
      Mode::WHERE, config);
}

SymbolVar eye_like(SymbolVar input, DType dtype, int64_t diagonal, const OperatorNodeConfig& config) {
  expect_rank("eye_like", "the input", input, 2, 2);
  const SymbolVar is_set =
      equal(diagonal_columns(input, integer(input, diagonal)), positions(extent(input, -1)));
  const auto number = [&](int value) { return TypeCvt::make(input.make_scalar_dt(value), dtype); };
  return Elemwise::make({is_set, number(1), number(0)}, Mode::WHERE, config);
}

SymbolVar trilu(SymbolVar input, SymbolVar diagonal, bool upper, const OperatorNodeConfig& config) {
  expect_rank("trilu", "the input", input, 2, TensorShape::MAX_NDIM);
  const SymbolVar edge = diagonal.node() ? as_scalar(diagonal) : integer(input, 0);
  if (!edge.dtype().is_integer()) fail("trilu: the diagonal must be an integer, not {}", edge.dtype().name());
  const SymbolVar edges = diagonal_columns(input, edge);
  const SymbolVar columns = positions(extent(input, -1));
  const SymbolVar is_kept = upper ? is_at_most(edges, columns) : is_at_most(columns, edges);
  return Elemwise::make({is_kept, input, input.make_scalar_dt(0)}, Mode::WHERE, config);
}

}  // namespace inlay::opr
