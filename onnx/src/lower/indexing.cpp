// Operators that pick, place or join parts of tensors.

#include <numeric>

#include "inlay/core/fail.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/pad.h"
#include "inlay/opr/placing.h"
#include "inlay/opr/rearrange.h"
#include "inlay/opr/views.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using opr::ScatterMode;

Results concat(NodeView& node) {
  return opr::Concat::make(node.all_inputs(), node.require<int>("axis"), node.config());
}

Results slice(NodeView& node) {
  const SymbolVar axes = node.attribute_or_input("axes", 10, 3);
  if (node.opset() >= 10) {
    return opr::slice(node.input(0), node.input(1), node.input(2), axes, node.optional_input(4),
                      node.config());
  }
  return opr::slice(node.input(0), node.vector_of(node.require<Integers>("starts")),
                    node.vector_of(node.require<Integers>("ends")), axes, {}, node.config());
}

Results split(NodeView& node) {
  const int axis = node.get("axis", 0);
  const SymbolVar sizes = node.attribute_or_input("split", 13, 1);
  const auto count = static_cast<int64_t>(node.output_count());
  if (node.get("num_outputs", count) != count)
    NodeView::reject("num_outputs", "is not its number of outputs");
  if (!sizes.node() || is_empty(sizes))
    return opr::split_evenly(node.input(0), axis, node.output_count(), node.config());
  if (const Dims& length = sizes.type().shape;
      length.size() == 1 && length[0].is_constant() && length[0] != count) {
    fail("it has {} outputs, but {} sizes", count, length[0].value());
  }
  return opr::split(node.input(0), axis, sizes, node.config());
}

Results pad(NodeView& node) {
  using Mode = opr::Padding::Mode;
  const SymbolVar input = node.input(0);
  const auto mode = node.choose<Mode>(
      "mode",
      {{"constant", Mode::CONSTANT}, {"reflect", Mode::REFLECT}, {"edge", Mode::EDGE}, {"wrap", Mode::WRAP}});
  if (node.opset() < 11) {
    return opr::Padding::make(input, node.vector_of(node.require<Integers>("pads")), mode,
                              input.make_scalar_dt(node.get("value", 0.0F)), {}, node.config());
  }
  const SymbolVar value = node.optional_input(2);
  return opr::Padding::make(input, node.input(1), mode, value.node() && is_empty(value) ? SymbolVar() : value,
                            node.optional_input(3), node.config());
}

Results gather(NodeView& node) {
  return opr::gather(node.input(0), node.input(1), node.get("axis", 0), node.config());
}

Results gather_elements(NodeView& node) {
  return opr::gather_elements(node.input(0), node.input(1), node.get("axis", 0), node.config());
}

Results gather_nd(NodeView& node) {
  return opr::gather_nd(node.input(0), node.input(1), node.get("batch_dims", 0), node.config());
}

ScatterMode scatter_mode(NodeView& node) {
  using enum ScatterMode;
  return node.choose<ScatterMode>(
      "reduction", {{"none", kReplace}, {"add", kAdd}, {"mul", kMultiply}, {"max", kMax}, {"min", kMin}});
}

Results scatter_elements(NodeView& node) {
  return opr::scatter_elements(node.input(0), node.input(1), node.input(2), node.get("axis", 0),
                               scatter_mode(node), node.config());
}

Results scatter_nd(NodeView& node) {
  return opr::scatter_nd(node.input(0), node.input(1), node.input(2), scatter_mode(node), node.config());
}

Results nonzero(NodeView& node) { return opr::nonzero(node.input(0), node.config()); }

Results compress(NodeView& node) {
  return opr::compress(node.input(0), node.input(1), node.find<int>("axis"), node.config());
}

Results tensor_scatter(NodeView& node) {
  const bool circular = node.choose<bool>("mode", {{"linear", false}, {"circular", true}});
  return opr::tensor_scatter(node.input(0), node.input(1), node.optional_input(2), node.get("axis", -2),
                             circular, node.config());
}

Results center_crop_pad(NodeView& node) {
  std::vector<int> all_axes(node.input(0).rank());
  std::iota(all_axes.begin(), all_axes.end(), 0);
  return opr::center_crop_pad(node.input(0), node.input(1), node.get("axes", all_axes), node.config());
}

constexpr Lowering kLowerings[] = {
    {"CenterCropPad", 18, center_crop_pad},
    {"Compress", 9, compress},
    {"Concat", 4, concat},
    {"Gather", 1, gather},
    {"GatherElements", 11, gather_elements},
    {"GatherND", 11, gather_nd},
    {"NonZero", 9, nonzero},
    {"Pad", 2, pad},
    {"Scatter", 9, scatter_elements, 10},
    {"ScatterElements", 11, scatter_elements},
    {"ScatterND", 11, scatter_nd},
    {"Slice", 1, slice},
    {"Split", 2, split},
    {"TensorScatter", 24, tensor_scatter},
};

}  // namespace

std::span<const Lowering> indexing_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
