#include "inlay/rewrite/hoist_views.h"

#include <algorithm>

#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/matmul_op.h"
#include "rearrangement.h"

namespace inlay::rewrite {
namespace {

bool multiplies_rows(const Editor& editor, const Node& node) {
  const auto* op = as<opr::MatMulOp>(node.op);
  return op && !op->epilogue() && editor.may_join(node, node) && editor.shape(node.inputs[0]).size() >= 2 &&
         editor.shape(node.inputs[1]).size() == 2;
}

// Like adding a bias.
bool treats_rows_alike(const Editor& editor, const Node& node, ValueId rows) {
  const auto is_one_row = [&](ValueId id) {
    const Dims shape = editor.shape(id);
    return id == rows || shape.size() < 2 || (shape.size() == 2 && shape[0] == 1);
  };
  return as<opr::ElementwiseOp>(node.op) && editor.shape(node.outputs[0]) == editor.shape(rows) &&
         std::ranges::all_of(node.inputs, is_one_row);
}

// Only moves that are views whatever the operand's strides.
bool moves_rows(const Editor& editor, const Node& node) {
  if (!editor.view_of(node)) return false;
  const Dims from = editor.shape(node.inputs[0]);
  const Dims to = editor.shape(node.outputs[0]);
  if (const std::optional<Permutation> order = as_transpose(editor, node))
    return order->back() + 1 == to.size();
  return editor.is_reshape(node) && from.size() == 2 && to.size() > 2 && from.back() == to.back() &&
         to.back() != 0;
}

ValueId move_alike(Editor& editor, ValueId operand, const Node& view, const Node& place) {
  if (const std::optional<Permutation> order = as_transpose(editor, view))
    return editor.transposed(operand, *order, place);
  Dims shape = editor.shape(view.outputs[0]);
  shape.back() = editor.shape(operand).back();
  // Through a matrix of merged rows a loop could follow only the outermost of their axes.
  const Node* const merging = editor.private_producer(operand, place);
  if (merging && editor.is_reshape(*merging)) operand = merging->inputs[0];
  return editor.reshaped(operand, shape, place);
}

void hoist(Editor& editor, const Node& product, const KernelTest& has_kernel) {
  std::vector<const Node*> maths{&product};
  std::vector<const Node*> views;
  ValueId result = product.outputs[0];
  while (const Node* const next = editor.only_reader(result, product)) {
    const bool is_maths = views.empty() && treats_rows_alike(editor, *next, result);
    if (!is_maths && !moves_rows(editor, *next)) break;
    (is_maths ? maths : views).push_back(next);
    result = next->outputs[0];
  }
  const auto is_elementwise = [&](size_t index) {
    return as<opr::ElementwiseOp>(editor.program().nodes[index].op) != nullptr;
  };
  if (views.empty() || !std::ranges::all_of(editor.readers(result), is_elementwise)) return;

  const Node& last = *views.back();
  ValueId rows = product.inputs[0];
  for (const Node* view : views) rows = move_alike(editor, rows, *view, last);
  Node moved = product;
  moved.inputs[0] = rows;
  for (size_t i = 1; i < maths.size(); ++i) {
    const ValueId old = maths[i - 1]->outputs[0];
    rows = editor.add(moved.op, moved.inputs, {editor.dtype(old), editor.shape(result)}, last);
    if (!has_kernel(editor.program(), editor.maker(rows))) return;
    moved = *maths[i];
    std::ranges::replace(moved.inputs, old, rows);
  }
  moved.outputs = {result};
  if (has_kernel(editor.program(), moved)) editor.replace(last, moved.op, moved.inputs);
}

}  // namespace

Program hoist_views(Program program, const KernelTest& has_kernel) {
  Editor editor(std::move(program));
  for (const Node& node : editor.program().nodes) {
    if (multiplies_rows(editor, node)) hoist(editor, node, has_kernel);
  }
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite
