#include "missing.h"

#include <algorithm>

#include "element_types.h"
#include "inlay/core/fail.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

constexpr int64_t kStringType = 8;

/// The element type that an attribute names or implies, or 0.
int64_t type_code_in(const Node& node, std::string_view name, const Attribute::Value& value) {
  if (node.op.type == "Constant" && name.starts_with("value_string")) return kStringType;
  const auto* code = std::get_if<int64_t>(&value);
  const bool names_type = name == "to" || name == "dtype" || name == "output_dtype" || name == "stash_type" ||
                          name == "precision" || name == "softmax_precision";
  return code && names_type && node.op.domain.empty() ? *code : 0;
}

}  // namespace

void MissingFeatures::add(const std::string& what, const std::string& place) {
  const auto [entry, is_new] = uses_.try_emplace(what, Uses{place});
  // A node in a loop's body may be lowered several times.
  if (is_new || entry->second.first_place != place) ++entry->second.count;
  ++additions_;
}

void MissingFeatures::survey_values(const ModelDescription& model) {
  const auto survey = [&](const Lacking* lacking, const char* role, const std::string& name) {
    if (lacking) add(lacking->what, fmt::format("{} '{}'", role, name));
  };
  for (const Declaration& input : model.inputs) {
    survey(std::get_if<Lacking>(&input.type), "input", input.name);
    if (std::holds_alternative<ElementType>(input.type) && !input.shape) {
      add("inputs of unknown rank", fmt::format("input '{}'", input.name));
    }
  }
  for (const Initializer& tensor : model.initializers)
    survey(std::get_if<Lacking>(&tensor.value), "initializer", tensor.name);
  for (const Declaration& output : model.outputs)
    survey(std::get_if<Lacking>(&output.type), "output", output.name);
}

void MissingFeatures::survey_nodes(const FlatBody& body) {
  for (const FlatNode& node : body.nodes) {
    const size_t before = additions_;
    const std::string place = fmt::format("node '{}'", node.name);
    survey_operator(*node.source, place);
    for (const auto& [name, value] : node.attributes) survey_attribute(*node.source, name, *value, place);
    if (additions_ != before) unsupported_.insert(&node);
    for (const FlatBody& inner : node.bodies) {
      for (const Initializer& tensor : inner.source->initializers) {
        if (const auto* lacking = std::get_if<Lacking>(&tensor.value))
          add(lacking->what, fmt::format("initializer '{}/{}/{}'", node.name, inner.attribute, tensor.name));
      }
      survey_nodes(inner);
    }
  }
}

void MissingFeatures::survey_operator(const Node& node, const std::string& place) {
  const Lowering* lowering = find_lowering(node.op);
  if (!lowering) return add("the operator " + node.op.to_string(), place);
  if (node.opset == 0) fail("{} is of ONNX's own domain, but no opset of that is imported", place);
  if (node.opset < lowering->first_opset || node.opset > lowering->last_opset) {
    add(fmt::format("the operator {} of opset {}; it has opsets {} to {}", node.op.type, node.opset,
                    lowering->first_opset, lowering->last_opset),
        place);
  }
}

void MissingFeatures::survey_attribute(const Node& node, std::string_view name, const Attribute::Value& value,
                                       const std::string& place) {
  if (const auto* lacking = std::get_if<Lacking>(&value)) add(lacking->what, place);
  if (const int64_t code = type_code_in(node, name, value); code > 0 && !type_from_code(code)) {
    add(describe_lacking_type(code), place);
  }
}

void MissingFeatures::throw_if_any() const {
  if (uses_.empty()) return;
  std::string message = "it needs what inlay lacks:";
  for (const auto& [what, uses] : uses_) {
    const std::string others = uses.count > 1 ? fmt::format(" and {} more", uses.count - 1) : "";
    message += fmt::format("\n  {} ({}{})", what, uses.first_place, others);
  }
  throw Unsupported(message);
}

}  // namespace inlay::onnx
