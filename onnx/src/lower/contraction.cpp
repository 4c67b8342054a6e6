// Matrix products, and the transformer blocks around them.

#include "inlay/opr/contraction.h"
#include "inlay/opr/attention.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"
#include "lower/legacy_broadcast.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

Results matmul(NodeView& node) {
  node.expect_same_dtype({0, 1});
  return opr::matmul(node.input(0), node.input(1), node.config());
}

Results gemm(NodeView& node) {
  node.expect_same_dtype({0, 1, 2});
  // It allowed what is now always allowed.
  if (node.opset() < kFirstNumpyBroadcastOpset) node.ignore("broadcast");
  const opr::Gemm::Param param{.alpha = node.get("alpha", 1.0F),
                               .beta = node.get("beta", 1.0F),
                               .transpose_a = node.get("transA", false),
                               .transpose_b = node.get("transB", false)};
  return opr::Gemm::make(node.input(0), node.input(1), node.optional_input(2), param, node.config());
}

Results einsum(NodeView& node) {
  return opr::einsum(node.require<std::string>("equation"), node.all_inputs(), node.config());
}

// In opset 23 the mask broadcasts over the keys. From 24 on, keys past its last axis are hidden.
SymbolVar attention_mask(NodeView& node) {
  const SymbolVar mask = node.optional_input(3);
  if (!mask.node() || (node.opset() >= 24 && mask.rank() > 0)) return mask;
  constexpr int kLengthAxis = -2;
  SymbolVar keys = opr::GetVarShape::make(node.input(1), kLengthAxis);
  if (const SymbolVar past = node.optional_input(4); past.node())
    keys = keys + opr::GetVarShape::make(past, kLengthAxis);
  const bool has_all_keys = mask.rank() > 0 && keys.type().values == Dims{mask.type().shape.back()};
  return has_all_keys ? mask : opr::Broadcast::make(mask, keys);
}

Results attention(NodeView& node) {
  const opr::Attention::Inputs inputs{.query = node.input(0),
                                      .key = node.input(1),
                                      .value = node.input(2),
                                      .mask = attention_mask(node),
                                      .past_key = node.optional_input(4),
                                      .past_value = node.optional_input(5),
                                      .key_lengths = node.optional_input(6)};
  const opr::Attention::Param param{.query_heads = node.get<int64_t>("q_num_heads", 0),
                                    .key_heads = node.get<int64_t>("kv_num_heads", 0),
                                    .scale = node.find<float>("scale"),
                                    .softcap = node.get("softcap", 0.0F),
                                    .is_causal = node.get("is_causal", false),
                                    .left_window = node.get<int64_t>("left_window_size", -1),
                                    .right_window = node.get<int64_t>("right_window_size", -1),
                                    .softmax_dtype = node.find<DType>("softmax_precision")};
  const opr::Attention::Result result = opr::Attention::make(inputs, param, node.config());
  const SymbolVar stages[] = {result.scores, result.capped_scores, result.masked_scores,
                              result.probabilities};
  const int stage = node.get("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) NodeView::reject("qk_matmul_output_mode", "must be from 0 to 3");
  return {result.output, result.present_key, result.present_value, stages[stage]};
}

Results rotary_embedding(NodeView& node) {
  const opr::RotaryEmbedding::Param param{.heads = node.get<int64_t>("num_heads", 0),
                                          .rotated_size = node.get<int64_t>("rotary_embedding_dim", 0),
                                          .interleaved = node.get("interleaved", false)};
  return opr::RotaryEmbedding::make(node.input(0), node.input(1), node.input(2), node.optional_input(3),
                                    param, node.config());
}

constexpr Lowering kLowerings[] = {
    {"Attention", 23, attention},
    {"Einsum", 12, einsum},
    {"Gemm", 1, gemm},
    {"MatMul", 1, matmul},
    {"RotaryEmbedding", 23, rotary_embedding},
};

}  // namespace

std::span<const Lowering> contraction_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
