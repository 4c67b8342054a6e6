#include "inlay/opr/normalization.h"

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/ranking.h"
#include "inlay/opr/rearrange.h"
#include "lower/along_axis.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

template <AlongAxis kBuild>
Results along_axis(NodeView& node) {
  const int axis = node.get("axis", node.opset() < 13 ? 1 : -1);
  return apply_along_axis(kBuild, node.input(0), axis, node.opset(), node.config());
}

float epsilon(NodeView& node) { return node.get("epsilon", 1e-5F); }

// The kernels sum in float32 or wider, whatever this says.
DType statistics_dtype(NodeView& node) { return node.get<DType>("stash_type", dtype::Float32()); }

Results layer_norm(NodeView& node) {
  const opr::NormParam param{.axis = node.get("axis", -1), .epsilon = epsilon(node)};
  const DType dtype = statistics_dtype(node);
  const SymbolVar output =
      opr::layer_norm(node.input(0), node.input(1), node.optional_input(2), param, node.config());
  if (!node.wants_output(1) && !node.wants_output(2)) return output;
  const opr::NormStatistics statistics = opr::layer_norm_statistics(node.input(0), param, dtype);
  return {output, statistics.mean, statistics.inverse_deviation};
}

Results rms_norm(NodeView& node) {
  statistics_dtype(node);
  return opr::rms_norm(node.input(0), node.input(1), {.axis = node.get("axis", -1), .epsilon = epsilon(node)},
                       node.config());
}

Results instance_norm(NodeView& node) {
  return opr::instance_norm(node.input(0), node.input(1), node.input(2), epsilon(node), node.config());
}

Results group_norm(NodeView& node) {
  statistics_dtype(node);
  const opr::GroupNorm::Param param{.groups = node.require<int64_t>("num_groups"),
                                    .epsilon = epsilon(node),
                                    .scales_groups = node.opset() < 21};
  return opr::GroupNorm::make(node.input(0), node.input(1), node.input(2), param, node.config());
}

bool is_training(NodeView& node) {
  if (node.opset() >= 14) return node.get("training_mode", false);
  if (node.opset() < 7 && node.get("is_test", false)) return false;
  return node.wants_output(1) || node.wants_output(2) || node.wants_output(3) || node.wants_output(4);
}

Results normalize_batch(NodeView& node, SymbolVar input, const opr::BatchNorm::Weights& weights) {
  const float momentum = node.get("momentum", 0.9F);
  if (!is_training(node)) return opr::BatchNorm::make(input, weights, epsilon(node), node.config());
  const opr::BatchNorm::Training result =
      opr::BatchNorm::make_training(input, weights, epsilon(node), momentum, node.config());
  return {result.output, result.running_mean, result.running_variance, result.batch_mean,
          result.batch_variance};
}

Results batch_norm(NodeView& node) {
  const SymbolVar input = node.input(0);
  const auto [scale, bias, mean, variance] =
      opr::BatchNorm::Weights{node.input(1), node.input(2), node.input(3), node.input(4)};
  const bool is_spatial = node.opset() >= 9 || node.get("spatial", true);
  if (is_spatial || scale.rank() <= 1) return normalize_batch(node, input, {scale, bias, mean, variance});
  // Each element of a sample has weights of its own, as if it were a channel.
  Results results = normalize_batch(node, opr::flatten(input, 1),
                                    {scale.flatten(), bias.flatten(), mean.flatten(), variance.flatten()});
  for (size_t i = 0; i < results.vars.size(); ++i)
    results.vars[i] = results.vars[i].reshape((i == 0 ? input : mean).symshape());
  return results;
}

Results lp_normalization(NodeView& node) {
  return opr::lp_normalization(node.input(0), node.get("axis", -1), node.get("p", 2), node.config());
}

Results lrn(NodeView& node) {
  const opr::LRN::Param param{.size = node.require<int64_t>("size"),
                              .alpha = node.get("alpha", 1e-4F),
                              .beta = node.get("beta", 0.75F),
                              .bias = node.get("bias", 1.0F)};
  return opr::LRN::make(node.input(0), param, node.config());
}

constexpr Lowering kLowerings[] = {
    {"BatchNormalization", 6, batch_norm},
    {"GroupNormalization", 18, group_norm},
    {"Hardmax", 1, along_axis<opr::hardmax>},
    {"InstanceNormalization", 6, instance_norm},
    {"LRN", 1, lrn},
    // ONNX has it from opset 17 on, but ONNX Runtime's optimiser writes it into older models too.
    {"LayerNormalization", 1, layer_norm},
    {"LogSoftmax", 1, along_axis<opr::log_softmax>},
    {"LpNormalization", 1, lp_normalization},
    {"RMSNormalization", 23, rms_norm},
    {"Softmax", 1, along_axis<opr::softmax>},
};

}  // namespace

std::span<const Lowering> normalization_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
