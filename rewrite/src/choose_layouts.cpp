#include "inlay/rewrite/choose_layouts.h"

#include "inlay/core/graph_algorithms.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/lrn_op.h"
#include "inlay/opr/pad_op.h"
#include "inlay/opr/pool_op.h"
#include "inlay/opr/reduce_op.h"
#include "inlay/opr/resize_op.h"

namespace inlay::rewrite {
namespace {

bool slides_a_window(const Node& node) { return as<opr::ConvOp>(node.op) || as<opr::PoolOp>(node.op); }

bool is_slice(const Program& program, const Node& node) {
  const std::optional<View> view = program.forwarding(node).view;
  const auto* selection = view ? std::get_if<AxisView>(&*view) : nullptr;
  for (size_t axis = 0; selection && axis < selection->axes.size(); ++axis) {
    if (selection->axes[axis].output_axis != axis) return false;
  }
  return selection != nullptr;
}

// Whether the node is fastest when that input has its output's order.
bool passes_order_on(const Program& program, const Node& node, size_t input) {
  if (const auto* conv = as<opr::ConvOp>(node.op)) return input == 0 || input >= conv->own_input_count();
  if (as<opr::ElementwiseOp>(node.op) || as<opr::ConcatOp>(node.op)) return true;
  return input == 0 && (slides_a_window(node) || as<opr::PadOp>(node.op) || as<opr::ResizeOp>(node.op) ||
                        as<opr::ReduceOp>(node.op) || as<opr::LrnOp>(node.op) || as<CopyOp>(node.op) ||
                        is_slice(program, node));
}

}  // namespace

Program choose_layouts(Program program) {
  std::vector<Edge> edges;
  std::vector<bool> stays_row_major = program.wanted_contiguous();
  for (const Node& node : program.nodes) {
    if (as<SinkOp>(node.op)) stays_row_major[node.inputs[0]] = true;
    for (size_t i = 0; i < node.inputs.size() && !node.outputs.empty(); ++i) {
      const bool same_rank =
          program.values[node.inputs[i]].type.rank() == program.values[node.outputs[0]].type.rank();
      if (same_rank && passes_order_on(program, node, i)) edges.emplace_back(node.inputs[i], node.outputs[0]);
    }
  }
  const std::vector<size_t> region = connected_components(program.values.size(), edges);
  std::vector<bool> is_convolutional(region.size());
  for (const Node& node : program.nodes) {
    if (slides_a_window(node)) is_convolutional[region[node.outputs[0]]] = true;
  }
  for (const Node& node : program.nodes) {
    if (!program.writes_any_strides(node)) continue;
    for (const ValueId id : node.outputs) {
      if (is_convolutional[region[id]] && !stays_row_major[id])
        program.values[id].order = program.abilities(node).image_order();
    }
  }
  return program;
}

}  // namespace inlay::rewrite
