#include "inlay/opr/blas.h"

#include "inlay/core/fail.h"
#include "inlay/opr/make.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/opr/views.h"
#include "splitting.h"

namespace inlay::opr {
namespace {

Dims batch_of(const VarType& operand) {
  return operand.rank() <= 2 ? Dims() : Dims(operand.shape.begin(), operand.shape.end() - 2);
}

void expect_ranks(std::string_view name, SymbolVar a, SymbolVar b, size_t rank) {
  if (a.rank() == rank && b.rank() == rank) return;
  fail("{} of {} and {}: both must have rank {}", name, a.type().to_string(), b.type().to_string(), rank);
}

SymbolVar transposed_if(bool wanted, SymbolVar matrix) {
  return wanted ? Dimshuffle::make(matrix, {1, 0}) : matrix;
}

}  // namespace

Dims MatMulOp::infer_shape(InferContext& context) const {
  const VarType& a = context.input(0);
  const VarType& b = context.input(1);
  if (prologue()) fail("only a pointwise convolution takes a prologue");
  if (a.rank() == 0 || b.rank() == 0) fail("both operands need one axis at least");
  context.require_equal(a.shape.back(), b.shape[b.rank() == 1 ? 0 : b.rank() - 2], "the inner extents");
  Dims shape = context.broadcast(batch_of(a), batch_of(b));
  if (a.rank() > 1) shape.push_back(a.shape[a.rank() - 2]);
  if (b.rank() > 1) shape.push_back(b.shape.back());
  if (is_integer() && b.rank() > 1 && context.input(2).rank() > 0)
    context.require_equal(context.input(2).shape.back(), 1, "the columns of the data's zero point and 1");
  return shape;
}

std::optional<Split> MatMulOp::own_split(std::span<const VarType> inputs, const Dims& output,
                                         size_t axis) const {
  const size_t a_rank = inputs[0].rank();
  const size_t b_rank = inputs[1].rank();
  if (b_rank > 1 && axis + 1 == output.size()) return Split{axis, {std::nullopt, InputWindow{b_rank - 1}}};
  const size_t batch_rank = output.size() - (a_rank > 1 ? 1 : 0) - (b_rank > 1 ? 1 : 0);
  if (axis == batch_rank) return Split{axis, {InputWindow{a_rank - 2}}};
  const VarTypes batches{{.shape = batch_of(inputs[0])}, {.shape = batch_of(inputs[1])}};
  const Dims batch(output.begin(), output.begin() + static_cast<ptrdiff_t>(batch_rank));
  Split split{axis};
  return add_broadcast_windows(split, batches, 0, 2, batch, axis) ? std::optional(split) : std::nullopt;
}

std::optional<Split> MatMulOp::sum_split(std::span<const VarType> inputs) const {
  const size_t a_axis = inputs[0].rank() - 1;
  const size_t b_axis = inputs[1].rank() == 1 ? 0 : inputs[1].rank() - 2;
  // Packed weights are sliced by the bound on the left operand's extent, which must then be theirs.
  if (inputs[0].shape[a_axis] != inputs[1].shape[b_axis]) return std::nullopt;
  return Split{Split::Combine::kSum, {InputWindow{a_axis}, InputWindow{b_axis}}};
}

SymbolVar matmul(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return make_var<MatMulOp>({a, b}, config);
}

SymbolVar MatrixMul::make(SymbolVar a, SymbolVar b, const Param& param, const OperatorNodeConfig& config) {
  expect_ranks("matmul", a, b, 2);
  return matmul(transposed_if(param.transposeA, a), transposed_if(param.transposeB, b), config);
}

SymbolVar Dot::make(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  expect_ranks("dot", a, b, 1);
  return matmul(a, b, config).reshape({1});
}

}  // namespace inlay::opr
