#include "left_weights.h"

#include <utility>

#include "encoded_folds.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/opr/matmul_op.h"

namespace inlay::rewrite {
namespace {

Permutation transposing_order(size_t rank) {
  Permutation order = identity_order(rank);
  if (rank >= 2) std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

}  // namespace

bool has_left_weights(const Program& program, const Node& node) {
  const auto* const op = as<opr::MatMulOp>(node.op);
  if (!op || op->is_integer() || op->epilogue() || op->may_quantize_data() || program.is_late(node))
    return false;
  const VarType& left = program.values[node.inputs[0]].type;
  if (!left.constant || left.rank() < 2 || program.values[node.inputs[1]].type.constant) return false;
  // Several matrices that are smaller than the result are like the learned queries of attention, which saves
  // more by being fused.
  const bool is_one_matrix = product(std::span(left.shape).first(left.rank() - 2)) == 1;
  return is_one_matrix ||
         most_elements(program.values[node.outputs[0]].type.shape).value_or(0) <= product(left.shape).value();
}

void move_weights_right(QuantizedEditor& editor, const Node& product) {
  if (!has_left_weights(editor.program(), product) || !editor.is_constant_for(product.inputs[0], product))
    return;
  const ConstantPtr weights = editor.program().values[product.inputs[0]].type.constant;
  if (weights->layout().total_nr_elems() < kLeastWorthEncoding || !is_encoded(weights)) return;

  const size_t data_rank = editor.shape(product.inputs[1]).size();
  Dims shape = editor.shape(product.outputs[0]);
  const Permutation order = data_rank == 1 ? identity_order(shape.size()) : transposing_order(shape.size());
  if (data_rank > 1) std::swap(shape[shape.size() - 2], shape.back());
  const ValueId data = editor.transposed(product.inputs[1], transposing_order(data_rank), product);
  const ValueId right = editor.add_constant(
      editor.transposed_constant(weights, transposing_order(weights->layout().ndim)), product);
  const ValueId turned =
      editor.add(product.op, {data, right}, {editor.dtype(product.outputs[0]), shape}, product);
  if (editor.has_kernel_for(turned))
    editor.replace_by_maker(product, editor.transposed(turned, order, product));
}

}  // namespace inlay::rewrite
