// ONNX Runtime's normalisations, most of which take in the sums before them.

#include "inlay/core/fail.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/views.h"
#include "lower/checked_inputs.h"
#include "lower/compose.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using opr::Elemwise;
using opr::Reduce;
using opr::TypeCvt;

constexpr float kSkipEpsilon = 1e-12F;

// The axes from `param.axis` on stay, with extent 1.
SymbolVar inverse_rms(NodeView& node, SymbolVar x, const opr::NormParam& param) {
  const auto rank = static_cast<int64_t>(x.rank());
  Integers axes;
  for (int64_t axis = param.axis < 0 ? param.axis + rank : param.axis; axis < rank; ++axis)
    axes.push_back(axis);
  const SymbolVar wide = at_full_precision(x);
  const SymbolVar mean = Reduce::make(wide * wide, node.vector_of(axes), Reduce::Param{Reduce::Mode::MEAN});
  return 1 / opr::sqrt(mean + param.epsilon);
}

Results simplified_layer_norm(NodeView& node) {
  const opr::NormParam param{.axis = node.get("axis", -1), .epsilon = node.get("epsilon", 1e-5F)};
  const auto statistics_dtype = node.get<DType>("stash_type", dtype::Float32());
  const SymbolVar output = opr::rms_norm(node.input(0), node.input(1), param, node.config());
  if (!node.wants_output(1)) return output;
  return {output, TypeCvt::make(inverse_rms(node, node.input(0), param), statistics_dtype)};
}

SymbolVar skip_sum(NodeView& node, size_t bias_input) {
  node.expect_same_dtype({0, 1, 2, 3, 4});
  const SymbolVar input = node.input(0);
  const Dims& shape = input.type().shape;
  if (shape.size() != 2 && shape.size() != 3)
    fail("its input must have rank 2 or 3, but is {}", input.type().to_string());
  const Dim& rows = shape[shape.size() - 2];
  std::vector<Dims> skip_shapes{shape, {rows, shape.back()}};
  if (shape.size() == 3) skip_shapes.push_back({1, rows, shape.back()});
  expect_shape(node.input(1), "skip", skip_shapes);
  return plus_optional(input, feature_vector(node, bias_input, "bias", input)) + node.input(1);
}

SymbolVar gamma_for(NodeView& node, size_t index, SymbolVar x) {
  node.input(index);
  return feature_vector(node, index, "gamma", x);
}

Results skip_layer_norm(NodeView& node) {
  const opr::NormParam param{.epsilon = node.get("epsilon", kSkipEpsilon)};
  const SymbolVar sum = skip_sum(node, 4);
  const SymbolVar output = opr::layer_norm(sum, gamma_for(node, 2, sum), feature_vector(node, 3, "beta", sum),
                                           param, node.config());
  if (!node.wants_output(1) && !node.wants_output(2)) return {output, {}, {}, sum};
  const opr::NormStatistics statistics = opr::layer_norm_statistics(sum, param, dtype::Float32());
  return {output, statistics.mean, statistics.inverse_deviation, sum};
}

Results skip_simplified_layer_norm(NodeView& node) {
  const opr::NormParam param{.epsilon = node.get("epsilon", kSkipEpsilon)};
  const SymbolVar sum = skip_sum(node, 3);
  const SymbolVar output = opr::rms_norm(sum, gamma_for(node, 2, sum), param, node.config());
  if (!node.wants_output(1) && !node.wants_output(2)) return {output, {}, {}, sum};
  const SymbolVar inverse = as_float32(inverse_rms(node, sum, param));
  return {output, zeros_like(inverse, {inverse.symshape()}), inverse, sum};
}

// How many tokens of each sample are not padding; 0 without a mask.
SymbolVar mask_lengths(NodeView& node, SymbolVar ids) {
  if (!node.has_input(7)) return zeros_like(scalar(node.graph(), 0, dtype::Int32()), {extent_of(ids, 0)});
  const SymbolVar mask = integer_input(node, 7, "mask");
  expect_shape(mask, "mask", {ids.type().shape});
  const SymbolVar is_token = Elemwise::make({mask, mask.make_scalar_dt(1)}, Elemwise::Mode::EQ);
  return Reduce::make(TypeCvt::make(is_token, dtype::Int32()), node.vector_of({1}),
                      Reduce::Param{.keep_dims = false});
}

Results embed_layer_norm(NodeView& node) {
  // It only tells shape inference whether the second output is there.
  node.ignore("mask_index_type");
  node.expect_same_dtype({2, 3, 4, 5, 6});
  integer_input(node, 0, "input_ids");
  const SymbolVar ids = input_of_rank(node, 0, "input_ids", 2);
  const Dims& shape = ids.type().shape;
  const SymbolVar words = input_of_rank(node, 2, "word_embedding", 2);
  const auto embedded = [&](size_t input, std::string_view what, SymbolVar indices) {
    const SymbolVar table = input_of_rank(node, input, what, 2);
    expect_shape(table, what, {{table.type().shape[0], words.type().shape[1]}});
    return opr::gather(table, without_wrapping(indices, table), 0);
  };
  SymbolVar positions = count_up(extent_of(ids, 1));
  if (node.has_input(8)) {
    positions = integer_input(node, 8, "position_ids");
    expect_shape(positions, "position_ids", {shape, {1, shape[1]}});
  }
  SymbolVar sum = embedded(2, "word_embedding", ids) + embedded(3, "position_embedding", positions);
  if (node.has_input(1) || node.has_input(4)) {
    expect_shape(integer_input(node, 1, "segment_ids"), "segment_ids", {shape});
    sum = sum + embedded(4, "segment_embedding", node.input(1));
  }
  const SymbolVar output = opr::layer_norm(sum, gamma_for(node, 5, sum), feature_vector(node, 6, "beta", sum),
                                           {.epsilon = node.get("epsilon", kSkipEpsilon)}, node.config());
  return {output, mask_lengths(node, ids), sum};
}

Results group_norm(NodeView& node) {
  const bool is_channels_last = node.get("channels_last", true);
  const int activation = node.require<int>("activation");
  if (activation != 0 && activation != 1) NodeView::reject("activation", "must be 0, or 1 for SiLU");
  const opr::GroupNorm::Param param{.groups = require_count(node, "groups"),
                                    .epsilon = node.get("epsilon", 1e-5F)};
  const SymbolVar input = input_of_rank(node, 0, "input", 4);
  const SymbolVar x = is_channels_last ? opr::Dimshuffle::make(input, {0, 3, 1, 2}) : input;
  expect_shape(node.input(1), "gamma", {{x.type().shape[1]}});
  expect_shape(node.input(2), "beta", {{x.type().shape[1]}});
  // The weights may be float32 beside an input of halves.
  const auto weight = [&](size_t index) { return TypeCvt::make(node.input(index), x.dtype()); };
  SymbolVar output = opr::GroupNorm::make(x, weight(1), weight(2), param, node.config());
  if (activation == 1) output = Elemwise::make({output}, Elemwise::Mode::SILU);
  return is_channels_last ? opr::Dimshuffle::make(output, {0, 2, 3, 1}) : output;
}

constexpr Lowering kLowerings[] = {
    microsoft_lowering("EmbedLayerNormalization", embed_layer_norm),
    microsoft_lowering("GroupNorm", group_norm),
    // ONNX Runtime adds this one to ONNX's own domain.
    {"SimplifiedLayerNormalization", 1, simplified_layer_norm},
    microsoft_lowering("SkipLayerNormalization", skip_layer_norm),
    microsoft_lowering("SkipSimplifiedLayerNormalization", skip_simplified_layer_norm),
};

}  // namespace

std::span<const Lowering> fused_norm_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
