#include "lower/node_view.h"

#include <algorithm>

#include "element_types.h"
#include "inlay/core/fail.h"
#include "inlay/opr/io.h"

namespace inlay::onnx {
namespace {

template <class T>
const T& as(const Attribute::Value& value, std::string_view attribute, std::string_view kind) {
  if (const T* held = std::get_if<T>(&value)) return *held;
  NodeView::reject(attribute, fmt::format("must be {}", kind));
}

int narrow(int64_t value, std::string_view attribute) {
  if (!std::in_range<int>(value)) NodeView::reject(attribute, fmt::format("cannot be {}", value));
  return static_cast<int>(value);
}

template <class T>
T convert(const Attribute::Value& value, std::string_view attribute) {
  if constexpr (std::is_same_v<T, int>) {
    return narrow(convert<int64_t>(value, attribute), attribute);
  } else if constexpr (std::is_same_v<T, std::vector<int>>) {
    std::vector<int> narrowed;
    for (const int64_t entry : convert<Integers>(value, attribute))
      narrowed.push_back(narrow(entry, attribute));
    return narrowed;
  } else if constexpr (std::is_same_v<T, ElementType>) {
    const int64_t code = convert<int64_t>(value, attribute);
    if (const std::optional<ElementType> type = type_from_code(code)) return *type;
    throw Unsupported(describe_lacking_type(code));
  } else if constexpr (std::is_same_v<T, DType>) {
    const auto type = convert<ElementType>(value, attribute);
    if (type.is_sub_byte()) NodeView::reject(attribute, fmt::format("cannot be {}", type.name()));
    return type.dtype;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(as<int64_t>(value, attribute, "an integer"));
  } else {
    return as<T>(value, attribute,
                 std::is_same_v<T, float>                ? "a float"
                 : std::is_same_v<T, std::string>        ? "a string"
                 : std::is_same_v<T, TensorValue>        ? "a tensor"
                 : std::is_same_v<T, Integers>           ? "a list of integers"
                 : std::is_same_v<T, std::vector<float>> ? "a list of floats"
                                                         : "a list of strings");
  }
}

}  // namespace

NodeView::NodeView(Graph& graph, const FlatNode& node, Operands inputs, BodyLowerer* bodies)
    : graph_(graph),
      node_(node),
      inputs_(std::move(inputs)),
      bodies_(bodies),
      used_inputs_(inputs_.size()),
      used_types_(inputs_.size()),
      used_attributes_(node.attributes.size()) {}

SymbolVar NodeView::tensor(size_t index) const {
  if (inputs_[index].sequence) fail("its input {} must be a tensor, not a sequence", index);
  return inputs_[index].tensor;
}

const Operand& NodeView::operand(size_t index) {
  if (!has_input(index)) fail("its input {} is missing", index);
  used_inputs_[index] = used_types_[index] = true;
  return inputs_[index];
}

const Sequence& NodeView::sequence(size_t index) {
  if (!operand(index).sequence) fail("its input {} must be a sequence, not a tensor", index);
  return *inputs_[index].sequence;
}

const FlatBody& NodeView::body(std::string_view attribute) {
  if (!take(attribute)) reject(attribute, "is missing");
  const auto found = std::ranges::find(node_.bodies, attribute, &FlatBody::attribute);
  if (found == node_.bodies.end()) reject(attribute, "must be a graph");
  return *found;
}

SymbolVar NodeView::input(size_t index) {
  const SymbolVar var = optional_input(index);
  if (!var.node()) fail("its input {} is missing", index);
  return var;
}

SymbolVar NodeView::optional_input(size_t index) {
  if (index >= inputs_.size()) return {};
  used_inputs_[index] = true;
  return tensor(index);
}

SymbolVarArray NodeView::all_inputs() {
  SymbolVarArray vars;
  for (size_t i = 0; i < std::max<size_t>(inputs_.size(), 1); ++i) vars.push_back(input(i));
  return vars;
}

ElementType NodeView::input_type(size_t index) {
  if (!has_input(index)) fail("its input {} is missing", index);
  used_types_[index] = true;
  return {tensor(index).dtype(), inputs_[index].sub_byte};
}

void NodeView::expect_same_dtype(std::initializer_list<size_t> indices) const {
  SymbolVar first;
  for (const size_t index : indices) {
    if (!has_input(index)) continue;
    if (!first.node()) first = tensor(index);
    if (first.dtype() != tensor(index).dtype()) {
      fail("its inputs must have one dtype, not {} and {}", first.dtype().name(),
           tensor(index).dtype().name());
    }
  }
}

const Attribute::Value* NodeView::take(std::string_view attribute) {
  const Attribute::Value* value = nullptr;
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (node_.attributes[i].name != attribute) continue;
    if (value) reject(attribute, "is given twice");
    used_attributes_[i] = true;
    value = node_.attributes[i].value;
  }
  return value;
}

template <class T>
std::optional<T> NodeView::find(std::string_view attribute) {
  const Attribute::Value* value = take(attribute);
  return value ? std::optional(convert<T>(*value, attribute)) : std::nullopt;
}

template std::optional<bool> NodeView::find(std::string_view);
template std::optional<int> NodeView::find(std::string_view);
template std::optional<int64_t> NodeView::find(std::string_view);
template std::optional<float> NodeView::find(std::string_view);
template std::optional<DType> NodeView::find(std::string_view);
template std::optional<ElementType> NodeView::find(std::string_view);
template std::optional<std::string> NodeView::find(std::string_view);
template std::optional<TensorValue> NodeView::find(std::string_view);
template std::optional<Integers> NodeView::find(std::string_view);
template std::optional<std::vector<int>> NodeView::find(std::string_view);
template std::optional<std::vector<float>> NodeView::find(std::string_view);
template std::optional<std::vector<std::string>> NodeView::find(std::string_view);

size_t NodeView::chosen_index(std::string_view attribute, const std::vector<std::string_view>& names) {
  const std::optional<std::string> given = find<std::string>(attribute);
  if (!given) return 0;
  std::string known;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == *given) return i;
    known += fmt::format("{}'{}'", i == 0 ? "" : ", ", names[i]);
  }
  reject(attribute, fmt::format("is '{}', which is none of {}", *given, known));
}

SymbolVar NodeView::attribute_or_input(std::string_view attribute, int64_t first_input_opset, size_t index) {
  if (opset() >= first_input_opset) return optional_input(index);
  const std::optional<Integers> values = find<Integers>(attribute);
  return values ? vector_of(*values) : SymbolVar();
}

SymbolVar NodeView::vector_of(const Integers& values) const {
  return opr::integers(graph_, Dims(values.begin(), values.end()));
}

void NodeView::expect_all_used() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].exists() && !used_inputs_[i]) fail("it takes no input {} in opset {}", i, opset());
    if (inputs_[i].sub_byte != CodeType::kNone && !used_types_[i])
      fail("its input {} cannot be {}", i, name_of(inputs_[i].sub_byte));
  }
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    // ONNX leaves names with two underscores in front to tools.
    const std::string_view name = node_.attributes[i].name;
    if (!used_attributes_[i] && !name.starts_with("__"))
      fail("it has no attribute '{}' in opset {}", name, opset());
  }
}

void NodeView::reject(std::string_view attribute, std::string_view reason) {
  fail("its attribute '{}' {}", attribute, reason);
}

}  // namespace inlay::onnx
