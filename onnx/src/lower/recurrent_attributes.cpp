#include "lower/recurrent_attributes.h"

#include <algorithm>
#include <cctype>

#include "inlay/core/fail.h"

namespace inlay::onnx {
namespace {

using Activation = opr::RecurrenceOp::Activation;
using Cell = opr::RecurrenceOp::Cell;
using Names = std::vector<std::string>;

struct KnownActivation {
  std::string_view name;
  /// With the defaults of ONNX's operator of that name.
  Activation activation;
  /// How many of alpha and beta it takes.
  int parameters = 0;
};

using enum Activation::Kind;
constexpr KnownActivation kActivations[] = {
    {"affine", {kAffine, 1, 0}, 2},
    {"elu", {kElu, 1}, 1},
    {"hardsigmoid", {kHardSigmoid, 0.2F, 0.5F}, 2},
    {"leakyrelu", {kLeakyRelu, 0.01F}, 1},
    {"relu", {kRelu}},
    {"scaledtanh", {kScaledTanh, 1, 1}, 2},
    {"sigmoid", {kSigmoid}},
    {"softplus", {kSoftplus}},
    {"softsign", {kSoftsign}},
    {"tanh", {kTanh}},
    {"thresholdedrelu", {kThresholdedRelu, 1}, 1},
};

const KnownActivation& find_activation(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const KnownActivation& known : kActivations) {
    if (std::ranges::equal(name, known.name, {}, lower)) return known;
  }
  NodeView::reject("activations", fmt::format("has the unknown function '{}'", name));
}

/// Each function takes the next alpha and beta only if it has a use for them.
std::vector<Activation> named_activations(NodeView& node, const Names& names) {
  const auto alphas = node.get<std::vector<float>>("activation_alpha", {});
  const auto betas = node.get<std::vector<float>>("activation_beta", {});
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const KnownActivation& known = find_activation(name);
    Activation& activation = activations.emplace_back(known.activation);
    if (known.parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (known.parameters >= 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

}  // namespace

std::vector<opr::RecurrenceOp::Param> recurrent_directions(NodeView& node, Cell cell) {
  const auto reverses = node.choose<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  opr::RecurrenceOp::Param param{.cell = cell};
  param.clip = node.get("clip", param.clip);
  if (!(param.clip > 0)) NodeView::reject("clip", "must be above 0");
  param.couples_gates = cell == Cell::kLstm && node.get("input_forget", false);
  param.has_vector = cell == Cell::kGru && node.get("linear_before_reset", false);

  const size_t each = param.activation_count();
  const size_t count = each * reverses.size();
  Names names = node.get<Names>("activations", {});
  if (names.empty()) {
    for (size_t i = 0; i < count; ++i)
      names.emplace_back(cell != Cell::kSimple && i % each == 0 ? "Sigmoid" : "Tanh");
  }
  // RNN's own default names two functions, whatever the direction.
  if (names.size() != count && (cell != Cell::kSimple || names.size() != 2))
    NodeView::reject("activations", fmt::format("must name {} functions, not {}", count, names.size()));
  const std::vector<Activation> activations = named_activations(node, names);

  std::vector<opr::RecurrenceOp::Param> directions;
  for (const bool reverse : reverses) {
    const auto own = std::span(activations).subspan(directions.size() * each, each);
    param.activations.assign(own.begin(), own.end());
    param.reverse = reverse;
    directions.push_back(param);
  }
  return directions;
}

}  // namespace inlay::onnx
