// Operators with a window that are composed of pools, convolutions and scatters.

#include <unordered_set>

#include "inlay/core/builtin_operator.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/pad.h"
#include "inlay/opr/pool_op.h"
#include "inlay/opr/window_functions.h"
#include "lower/lowering.h"
#include "lower/window_attributes.h"

namespace inlay::onnx {
namespace {

opr::Window explicit_window(NodeView& node) {
  if (node.find<std::string>("auto_pad")) NodeView::reject("auto_pad", "is not one of this operator's");
  return window(node);
}

Results lp_pool(NodeView& node) {
  return opr::lp_pool(node.input(0), pool_param(node), node.get<int64_t>("p", 2), node.config());
}

Results global_lp_pool(NodeView& node) {
  return opr::global_lp_pool(node.input(0), node.get<int64_t>("p", 2), node.config());
}

bool comes_from_a_pool(SymbolVar indices) {
  std::vector<const VarNode*> pending = {indices.node()};
  std::unordered_set<const VarNode*> seen;
  while (!pending.empty()) {
    const OperatorNodeBase* maker = pending.back()->owner_opr();
    pending.pop_back();
    if (as<opr::PoolOp>(maker->op())) return true;
    for (const VarNode* input : maker->input()) {
      if (seen.insert(input).second) pending.push_back(input);
    }
  }
  return false;
}

// A MaxPool's indices count in the tensor that it pooled, which has the `output_shape`. ONNX's conformance
// case supplies indices that count in the default shape, and expects that result to be padded.
Results max_unpool(NodeView& node) {
  const SymbolVar x = node.input(0);
  const SymbolVar indices = node.input(1);
  const SymbolVar wanted = node.optional_input(2);
  const SymbolVar least =
      opr::unpooled_shape(x, {node.require<Integers>("kernel_shape"), explicit_window(node)});
  if (!wanted.node()) return opr::max_unpool(x, indices, least, node.config());
  if (comes_from_a_pool(indices)) return opr::max_unpool(x, indices, wanted, node.config());
  const SymbolVar growth = opr::expect_shape(wanted, {least.symshape()}, "the output's shape") - least;
  const SymbolVar pads = opr::Concat::make({node.vector_of(Integers(x.rank())), growth}, 0);
  return opr::Padding::make(opr::max_unpool(x, indices, least, node.config()), pads,
                            opr::Padding::Mode::CONSTANT);
}

Results col2im(NodeView& node) {
  return opr::col2im(node.input(0), node.input(1), node.input(2), explicit_window(node), node.config());
}

Results causal_conv_with_state(NodeView& node) {
  node.expect_same_dtype({0, 1, 2, 3});
  const bool silu = node.choose<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  const auto [y, present] = opr::causal_conv(node.input(0), node.input(1), node.optional_input(2),
                                             node.optional_input(3), silu, node.config());
  return {y, present};
}

constexpr Lowering kLowerings[] = {
    {"CausalConvWithState", 27, causal_conv_with_state},
    {"Col2Im", 18, col2im},
    {"GlobalLpPool", 2, global_lp_pool},
    {"LpPool", 2, lp_pool},
    {"MaxUnpool", 9, max_unpool},
};

}  // namespace

std::span<const Lowering> composed_window_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
