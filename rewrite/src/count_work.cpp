#include "inlay/rewrite/count_work.h"

#include "inlay/core/error.h"
#include "inlay/opr/attention_op.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/matmul_op.h"

namespace inlay::rewrite {
namespace {

Dim multiply_adds(const Program& program, const Node& node) {
  const auto input = [&](size_t index) -> const Dims& {
    return program.values[node.inputs[index]].type.shape;
  };
  if (const auto* conv = as<opr::ConvOp>(node.op)) {
    // A filter's first axis is the output's channels, or the input's if the convolution is transposed.
    const Dims& anchors = conv->param().transposed ? input(0) : program.values[node.outputs[0]].type.shape;
    return product(anchors) * product(std::span(input(1)).subspan(1));
  }
  if (as<opr::MatMulOp>(node.op))
    return product(program.values[node.outputs[0]].type.shape) * input(0).back();
  if (const auto* attention = as<opr::AttentionOp>(node.op)) {
    const Dims& result = attention->param().shape;
    const Dims& keys = input(opr::AttentionOp::kKey);
    return product(std::span(result).first(result.size() - 1)) * keys.back() *
           (keys[keys.size() - 2] + result.back());
  }
  return 0;
}

Dim bytes_moved(const Program& program, const Node& node) {
  std::vector<ValueId> moved = program.needed_inputs(node);
  if (as<opr::GatherOp>(node.op)) moved[0] = node.outputs[0];
  moved.insert(moved.end(), node.outputs.begin(), node.outputs.end());
  Dim bytes = 0;
  for (const ValueId id : moved)
    bytes = bytes + product(program.values[id].type.shape) * program.values[id].type.dtype.size();
  return bytes;
}

}  // namespace

Work count_work(const Program& program, const Node& node) {
  try {
    return {2 * multiply_adds(program, node), bytes_moved(program, node)};
  } catch (const InvalidArgument&) {
    return {Dim::unknown(), Dim::unknown()};
  }
}

bool looks_up_large_table(const Program& program, const Node& node) {
  constexpr size_t kLargestSmallTableBytes = 1 << 20;
  if (!as<opr::GatherOp>(node.op)) return false;
  const ConstantPtr& table = program.values[node.inputs[0]].type.constant;
  return table && table->layout().span().dist_byte() > kLargestSmallTableBytes;
}

}  // namespace inlay::rewrite
