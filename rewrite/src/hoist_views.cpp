#include "inlay/rewrite/hoist_views.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/matmul_op.h"
#include "rearrangement.h"

namespace inlay::rewrite {
namespace {

bool multiplies_rows(const Editor& editor, const Node& node) {
  const auto* op = as<opr::MatMulOp>(node.op);
  const auto has_no_rows = [&](ValueId zero_point) { return editor.shape(zero_point).size() < 2; };
  return op && !op->epilogue() && editor.may_join(node, node) && editor.shape(node.inputs[0]).size() >= 2 &&
         editor.shape(node.inputs[1]).size() == 2 &&
         std::ranges::all_of(std::span(node.inputs).subspan(2), has_no_rows);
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

/// Repeats the product and the maths after it on `rows`, whose leading axes their results get, just before
/// `place`. Absent if a kernel is missing.
std::optional<ValueId> repeat_on(Editor& editor, ValueId rows, std::span<const Node* const> maths,
                                 const Node& place, const KernelTest& has_kernel) {
  Dims shape = editor.shape(rows);
  shape.back() = editor.shape(maths[0]->outputs[0]).back();
  for (size_t i = 0; i < maths.size(); ++i) {
    std::vector<ValueId> inputs = maths[i]->inputs;
    if (i == 0) inputs[0] = rows;
    if (i > 0) std::ranges::replace(inputs, maths[i - 1]->outputs[0], rows);
    rows = editor.add(maths[i]->op, std::move(inputs), {editor.dtype(maths[i]->outputs[0]), shape}, place);
    if (!has_kernel(editor.program(), editor.maker(rows))) return std::nullopt;
  }
  return rows;
}

// A loop over samples cannot follow them into rows that merge them with a varying number of tokens.
void keep_varying_axes(Editor& editor, std::span<const Node* const> maths, const KernelTest& has_kernel) {
  const Node& product = *maths[0];
  const Node* const merging = editor.producer(product.inputs[0], product);
  const Node* const splitting = editor.only_reader(maths.back()->outputs[0], product);
  if (!merging || !splitting || !editor.is_reshape(*merging) || !editor.is_reshape(*splitting)) return;
  const Dims from = editor.shape(merging->inputs[0]);
  const Dims to = editor.shape(product.inputs[0]);
  if (to.size() != 2 || from.size() <= 2 || from.back() != to.back() || to.back() == 0 || from[0] == 1 ||
      all_constant(std::span(from).subspan(1)))
    return;
  if (const std::optional<ValueId> result =
          repeat_on(editor, merging->inputs[0], maths, *splitting, has_kernel))
    editor.replace_by_view(*splitting, *result);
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
  if (views.empty() || !std::ranges::all_of(editor.readers(result), is_elementwise))
    return keep_varying_axes(editor, maths, has_kernel);

  const Node& last = *views.back();
  ValueId rows = product.inputs[0];
  for (const Node* view : views) rows = move_alike(editor, rows, *view, last);
  if (const std::optional<ValueId> moved = repeat_on(editor, rows, maths, last, has_kernel))
    editor.replace_by_maker(last, *moved);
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
