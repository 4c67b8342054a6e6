// Losses, and other figures of whole axes or matrices.

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/determinant_op.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/loss.h"
#include "inlay/opr/make.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/reduce_op.h"
#include "inlay/opr/unique_op.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

SymbolVar loss_of(NodeView& node, SymbolVar log_probabilities) {
  using enum opr::LossParam::Reduction;
  node.expect_same_dtype({0, 2});
  const opr::LossParam param{.reduction = node.choose<opr::LossParam::Reduction>(
                                 "reduction", {{"mean", kMean}, {"sum", kSum}, {"none", kNone}}),
                             .ignored = node.find<int64_t>("ignore_index")};
  return opr::negative_log_likelihood(log_probabilities, node.input(1), node.optional_input(2), param,
                                      node.config());
}

Results negative_log_likelihood(NodeView& node) { return loss_of(node, node.input(0)); }

Results softmax_cross_entropy(NodeView& node) {
  const SymbolVar log_probabilities = opr::log_softmax(node.input(0), 1);
  return {loss_of(node, log_probabilities), log_probabilities};
}

Results mean_variance_normalization(NodeView& node) {
  constexpr double kEpsilon = 1e-9;
  const SymbolVar input = node.input(0);
  if (!input.dtype().is_float()) fail("it takes floats, not {}", input.dtype().name());
  const SymbolVar x = is_half(input.dtype()) ? opr::TypeCvt::make(input, dtype::Float32()) : input;
  const auto listed = node.get<Integers>("axes", {0, 2, 3});
  const SymbolVar axes = listed.empty() ? SymbolVar() : node.vector_of(listed);
  const opr::Reduce::Param mean{.mode = opr::Reduce::Mode::MEAN};
  const SymbolVar centred = x - opr::Reduce::make(x, axes, mean, node.config());
  const SymbolVar deviation = opr::sqrt(opr::Reduce::make(centred * centred, axes, mean));
  return opr::TypeCvt::make(centred / (deviation + kEpsilon), input.dtype());
}

Results cumprod(NodeView& node) {
  const opr::Cumsum::Param param{.exclusive = node.get("exclusive", false),
                                 .reverse = node.get("reverse", false)};
  return opr::make_var<opr::CumsumOp>({node.input(0), node.input(1)}, node.config(), param, true);
}

Results determinant(NodeView& node) {
  return opr::make_var<opr::DeterminantOp>({node.input(0)}, node.config());
}

Results unique(NodeView& node) {
  const opr::Unique found =
      opr::unique(node.input(0), node.find<int>("axis"), node.get("sorted", true), node.config());
  return {found.values, found.indices, found.inverse, found.counts};
}

constexpr Lowering kLowerings[] = {
    {"CumProd", 26, cumprod},
    {"Det", 11, determinant},
    {"MeanVarianceNormalization", 9, mean_variance_normalization},
    {"NegativeLogLikelihoodLoss", 12, negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy},
    {"Unique", 11, unique},
};

}  // namespace

std::span<const Lowering> statistics_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
