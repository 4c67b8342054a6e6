#include "lower/legacy_broadcast.h"

#include <numeric>

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/views.h"

namespace inlay::onnx {
namespace {

SymbolVar padded_to_rank(SymbolVar operand, size_t rank) {
  if (operand.rank() == rank) return operand;
  std::vector<int> pattern(operand.rank());
  std::iota(pattern.begin(), pattern.end(), 0);
  pattern.resize(rank, -1);
  return opr::Dimshuffle::make(operand, pattern);
}

}  // namespace

SymbolVar right_operand(NodeView& node) {
  const SymbolVar left = node.input(0);
  const SymbolVar right = node.input(1);
  if (node.opset() >= kFirstNumpyBroadcastOpset) return right;
  const std::optional<int> axis = node.find<int>("axis");
  if (!node.get("broadcast", false) || !axis || product(right.type().shape) == 1) return right;
  const size_t later_axes = left.rank() - normalize_axis(*axis, left.rank());
  if (right.rank() > later_axes) {
    NodeView::reject("axis", fmt::format("is {}, from where {} does not fit into {}", *axis,
                                         right.type().to_string(), left.type().to_string()));
  }
  return padded_to_rank(right, later_axes);
}

SymbolVar prelu_slope(NodeView& node) {
  const SymbolVar input = node.input(0);
  const SymbolVar slope = node.input(1);
  if (node.opset() >= kFirstNumpyBroadcastOpset || slope.rank() != 1 || input.rank() < 2) return slope;
  const Dim length = slope.type().shape[0];
  const Dim channels = input.type().shape[1];
  const bool fits_channels = !length.is_constant() || !channels.is_constant() || length == channels;
  return fits_channels ? padded_to_rank(slope, input.rank() - 1) : slope;
}

}  // namespace inlay::onnx
