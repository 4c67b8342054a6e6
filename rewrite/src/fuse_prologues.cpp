#include "inlay/rewrite/fuse_prologues.h"

#include <algorithm>

#include "inlay/opr/conv_op.h"
#include "inlay/opr/window_axis.h"

namespace inlay::rewrite {
namespace {

bool is_pointwise(const opr::ConvOp& conv, const VarType& filter) {
  const auto is_unpadded = [](const opr::WindowAxis& axis) {
    return axis.pad_begin == 0 && axis.pad_end == 0;
  };
  return !conv.param().transposed && conv.param().groups == 1 &&
         std::ranges::all_of(conv.param().axes, is_unpadded) &&
         product(std::span(filter.shape).subspan(2)) == 1;
}

bool varies_by_channel_alone(const VarType& operand, const VarType& data) {
  for (size_t axis = 0; axis < operand.rank(); ++axis) {
    const bool is_channel = data.rank() - operand.rank() + axis == 1;
    if (operand.shape[axis] != 1 && !(is_channel && operand.shape[axis] == data.shape[1])) return false;
  }
  return true;
}

/// The one input of `maths` that is not per channel, if it has the result's shape.
std::optional<size_t> data_input_of(const Program& program, const Node& maths) {
  const VarType& result = program.values[maths.outputs[0]].type;
  std::optional<size_t> data;
  for (size_t i = 0; i < maths.inputs.size(); ++i) {
    const VarType& input = program.values[maths.inputs[i]].type;
    if (!data && input.shape == result.shape) {
      data = i;
    } else if (!varies_by_channel_alone(input, result)) {
      return std::nullopt;
    }
  }
  return data;
}

}  // namespace

Program fuse_prologues(Program program, const KernelTest& has_kernel) {
  const std::vector<std::optional<size_t>> producers = program.producers();
  const std::vector<std::vector<size_t>> readers = program.readers();
  for (Node& node : program.nodes) {
    const auto* conv = as<opr::ConvOp>(node.op);
    if (!conv || !is_pointwise(*conv, program.values[node.inputs[1]].type) || program.is_late(node)) continue;
    const ValueId between = node.inputs[0];
    Node& maths = program.nodes[producers[between].value()];
    const auto* elementwise = as<opr::ElementwiseOp>(maths.op);
    if (!elementwise || !elementwise->formula().is_float_maths() || readers[between].size() != 1) continue;
    if (!may_be_fused_away(program.values[between]) || maths.comp_node != node.comp_node ||
        maths.priority != node.priority)
      continue;
    const std::optional<size_t> data = data_input_of(program, maths);
    if (!data) continue;
    const ValueId source = maths.inputs[*data];
    if (program.values[source].type.dtype != program.values[between].type.dtype) continue;
    if (readers[source].size() == 1 && !has_any(program.values[source].flags, VarFlag::NO_MEM_RECLAIM))
      continue;

    Node fused = node;
    fused.op = conv->with_prologue({elementwise->formula(), *data, maths.inputs.size() - 1});
    fused.inputs[0] = source;
    for (size_t i = 0; i < maths.inputs.size(); ++i) {
      if (i != *data) fused.inputs.push_back(maths.inputs[i]);
    }
    if (!has_kernel(program, fused)) continue;
    node = std::move(fused);
    maths.op = nullptr;
  }
  std::erase_if(program.nodes, [](const Node& node) { return !node.op; });
  return program;
}

}  // namespace inlay::rewrite
