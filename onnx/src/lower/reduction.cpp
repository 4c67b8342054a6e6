#include "inlay/opr/ranking.h"
#include "inlay/opr/reduce.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using Mode = opr::Reduce::Mode;

Results apply_reduction(NodeView& node, Mode mode) {
  const int first_opset_with_input = mode == Mode::SUM ? 13 : 18;
  SymbolVar axes = node.attribute_or_input("axes", first_opset_with_input, 1);
  const bool keeps_all = node.opset() >= first_opset_with_input && node.get("noop_with_empty_axes", false);
  if (!axes.node() || is_empty(axes)) axes = keeps_all ? node.vector_of({}) : SymbolVar();
  return opr::Reduce::make(node.input(0), axes, {.mode = mode, .keep_dims = node.get("keepdims", true)},
                           node.config());
}

template <Mode kMode>
Results reduce(NodeView& node) {
  return apply_reduction(node, kMode);
}

opr::ArgParam arg_param(NodeView& node) {
  return {.axis = node.get("axis", 0),
          .keep_dims = node.get("keepdims", true),
          .last_of_equals = node.get("select_last_index", false)};
}

Results argmax(NodeView& node) { return opr::argmax(node.input(0), arg_param(node), node.config()); }
Results argmin(NodeView& node) { return opr::argmin(node.input(0), arg_param(node), node.config()); }
Results global_average_pool(NodeView& node) { return opr::global_average_pool(node.input(0), node.config()); }
Results global_max_pool(NodeView& node) { return opr::global_max_pool(node.input(0), node.config()); }

Results cumsum(NodeView& node) {
  const opr::Cumsum::Param param{.exclusive = node.get("exclusive", false),
                                 .reverse = node.get("reverse", false)};
  return opr::Cumsum::make(node.input(0), node.input(1), param, node.config());
}

Results top_k(NodeView& node) {
  node.ignore("sorted");
  const SymbolVar k = node.opset() < 10 ? node.vector_of({node.require<int64_t>("k")}) : node.input(1);
  const opr::TopK::Param param{.axis = node.get("axis", -1), .largest = node.get("largest", true)};
  const opr::TopK::Result best = opr::TopK::make(node.input(0), k, param, node.config());
  return {best.values, best.indices};
}

constexpr Lowering kLowerings[] = {
    {"ArgMax", 1, argmax},
    {"ArgMin", 1, argmin},
    {"CumSum", 11, cumsum},
    {"GlobalAveragePool", 1, global_average_pool},
    {"GlobalMaxPool", 1, global_max_pool},
    {"ReduceL1", 1, reduce<Mode::L1>},
    {"ReduceL2", 1, reduce<Mode::L2>},
    {"ReduceLogSum", 1, reduce<Mode::LOG_SUM>},
    {"ReduceLogSumExp", 1, reduce<Mode::LOG_SUM_EXP>},
    {"ReduceMax", 1, reduce<Mode::MAX>},
    {"ReduceMean", 1, reduce<Mode::MEAN>},
    {"ReduceMin", 1, reduce<Mode::MIN>},
    {"ReduceProd", 1, reduce<Mode::PRODUCT>},
    {"ReduceSum", 1, reduce<Mode::SUM>},
    {"ReduceSumSquare", 1, reduce<Mode::SUM_SQR>},
    {"TopK", 1, top_k},
};

}  // namespace

std::span<const Lowering> reduction_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
