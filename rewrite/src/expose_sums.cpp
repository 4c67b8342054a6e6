#include "inlay/rewrite/expose_sums.h"

#include <algorithm>

#include "editor.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/rewrite/constant_parts.h"

namespace inlay::rewrite {
namespace {

/// With fewer rows in a tile, a product spends its time on reading its weights again.
constexpr int64_t kFewRows = 8;

bool has_long_sums(const Editor& editor, const Node& product, size_t least_bytes) {
  const ValueId left = product.inputs[0];
  const Dims shape = editor.shape(left);
  if (editor.dtype(left) != dtype::Float32() || as<opr::MatMulOp>(product.op)->may_quantize_data() ||
      !editor.producer(left, product) || as<Source>(editor.maker(left).op))
    return false;
  const int64_t elements = most_elements(shape).value_or(0);
  const int64_t depth = most_elements({&shape.back(), 1}).value_or(0);
  const int64_t rows = depth == 0 ? 0 : std::min(elements / depth, kFewRows);
  // The loop holds the result twice, as the total and as a tile's share.
  return most_elements(editor.shape(product.outputs[0])).value_or(elements) <= elements / 2 &&
         static_cast<size_t>(depth * rows) * sizeof(float) >= least_bytes;
}

// A flattened image goes channel by channel, but convolutions make it line by line. So the two axes change
// places, in the image and in the weights.
void put_lines_first(Editor& editor, std::vector<ValueId>& operands, const Node& product,
                     WeightCache& cache) {
  const Node* const flatten = editor.private_producer(operands[0], product);
  if (!flatten || !editor.is_reshape(*flatten) || !editor.is_constant_for(operands[1], product)) return;
  const ValueId image = flatten->inputs[0];
  const Dims shape = editor.shape(image);
  const Dims flat = editor.shape(operands[0]);
  if (shape.size() < 3 || editor.program().values[image].order != AxisOrder::kChannelsLast ||
      editor.shape(operands[1]).size() != 2 || !all_constant(std::span(shape).subspan(1)) ||
      flat != Dims{shape[0], inlay::product(std::span(shape).subspan(1))})
    return;
  Permutation order = identity_order(shape.size());
  std::swap(order[1], order[2]);
  operands[0] = editor.reshaped(editor.transposed(image, order, product), flat, product);
  const int64_t lines = shape[2].value();
  const int64_t width = inlay::product(std::span(shape).subspan(3)).value();
  const Positions rows{0, {{lines, width}, {shape[1].value(), lines * width}, {width}}};
  operands[1] = editor.add_constant(
      part_of(editor.program().values[operands[1]].type.constant, 0, rows, cache), product);
}

/// Gives the value that holds the bare sums.
std::optional<ValueId> expose(Editor& editor, const Node& product, const KernelTest& has_kernel,
                              WeightCache& cache) {
  const size_t first_new = editor.program().values.size();
  std::vector<ValueId> operands{product.inputs[0], product.inputs[1]};
  put_lines_first(editor, operands, product, cache);
  const VarType type{dtype::Float32(), editor.shape(product.outputs[0])};
  const ValueId sums = editor.add(
      std::make_shared<const opr::MatMulOp>(as<opr::MatMulOp>(product.op)->sums()), operands, type, product);
  ValueId result = sums;
  if (const std::optional<opr::Formula>& epilogue = as<opr::MatMulOp>(product.op)->epilogue()) {
    std::vector<ValueId> inputs(product.inputs.begin() + 1, product.inputs.end());
    inputs[0] = sums;
    result = editor.add(std::make_shared<const opr::ElementwiseOp>(*epilogue), inputs,
                        {epilogue->dtype(), type.shape}, product);
  }
  for (ValueId id = first_new; id <= result; ++id) {
    if (!has_kernel(editor.program(), editor.maker(id))) return std::nullopt;
  }
  editor.replace_by_maker(product, result);
  return result == sums ? product.outputs[0] : sums;
}

}  // namespace

Program expose_sums(Program program, size_t least_bytes, const KernelTest& has_kernel, WeightCache& cache,
                    std::set<ValueId>& sums) {
  Editor editor(std::move(program));
  for (const Node& node : editor.program().nodes) {
    if (!as<opr::MatMulOp>(node.op) || !editor.may_join(node, node)) continue;
    if (!has_long_sums(editor, node, least_bytes)) continue;
    if (const std::optional<ValueId> exposed = expose(editor, node, has_kernel, cache)) sums.insert(*exposed);
  }
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite
