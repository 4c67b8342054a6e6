#include "lower/fused/attend.h"

#include "inlay/opr/attention_parts.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/rearrange.h"
#include "inlay/opr/views.h"
#include "lower/checked_inputs.h"
#include "lower/compose.h"

namespace inlay::onnx {

Attended attend(const Heads& heads, const Scoring& scoring, const OperatorNodeConfig& config) {
  // The product of halves is widened, not its operands: the fused step sums in float32 and needs no copies.
  SymbolVar scores = at_full_precision(
      opr::grouped_product(heads.query, opr::Dimshuffle::make(heads.key, {0, 1, 3, 2}), config));
  const SymbolVar scale = scoring.scale != 0
                              ? scores.make_scalar_dt(scoring.scale)
                              : 1 / opr::sqrt(opr::TypeCvt::make(extent_of(heads.query, 3), scores.dtype()));
  scores =
      scoring.softcap > 0 ? opr::tanh(scores * (scale / scoring.softcap)) * scoring.softcap : scores * scale;
  for (const SymbolVar bias : scoring.biases) scores = scores + at_full_precision(bias);
  if (scoring.visible.node())
    scores = opr::where(scoring.visible, scores, scores.make_scalar_dt(scoring.hidden));
  const DType dtype = heads.query.dtype();
  const SymbolVar weights = opr::TypeCvt::make(opr::softmax(scores, -1), dtype);
  return {opr::merge_heads(opr::grouped_product(weights, heads.value, config)),
          opr::TypeCvt::make(scores, dtype)};
}

SymbolVar attention_bias(NodeView& node, size_t index, SymbolVar query) {
  const SymbolVar bias = input_of_rank(node, index, "attention_bias", 4);
  const Dims& given = bias.type().shape;
  const Dims& queries = query.type().shape;
  const auto unless_one = [&](size_t axis) { return given[axis] == 1 ? given[axis] : queries[axis]; };
  expect_shape(bias, "attention_bias", {{unless_one(0), unless_one(1), queries[2], given[3]}});
  return bias;
}

Heads split_projection(SymbolVar packed, SymbolVar query_width, SymbolVar key_width, SymbolVar value_width) {
  const SymbolVarArray parts =
      opr::split(packed, -1, opr::Concat::make({query_width, key_width, value_width}, 0));
  return {parts[0], parts[1], parts[2]};
}

}  // namespace inlay::onnx
