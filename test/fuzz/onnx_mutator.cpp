// Changes models as messages rather than as bytes, so that most mutants get past the parser and many reach
// the planner.

#include <onnx/onnx_pb.h>

#include <limits>
#include <map>
#include <random>

#include "inlay/onnx/import.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kEdgeIntegers[] = {16,        64,        65,       255,          1025,
                                     65536,     INT32_MAX, 1 << 24,  INT32_MIN,    1LL << 32,
                                     1LL << 40, 1LL << 62, kLargest, -kLargest - 1};
constexpr float kEdgeFloats[] = {0, 1, -1, 0.5F, 2, 0.3F, 1e-30F, 1e9F, 1e30F, INFINITY, NAN};
constexpr const char* kSymbols[] = {"n", "m", "n", "m", "n + m", "2*n - 1", "n*m", "(n + 1)//2", "n//m", ""};

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed)
      : model_(model), graph_(*model.mutable_graph()), random_(seed) {}

  void mutate() {
    switch (below(12)) {
      case 0: return model_.set_model_version(static_cast<int64_t>(random_()));
      case 1: return open_extent();
      case 2: return resize_extent();
      case 3:
      case 4: return make_input_constant();
      case 5:
      case 6: return append_node();
      case 7: return rewire();
      default: return change_field();
    }
  }

  /// Appends another graph, whose first input becomes one of this graph's values.
  void join(onnx::GraphProto other) {
    const std::string prefix = new_name();
    std::map<std::string, std::string> names = {{"", ""}};
    if (other.input_size() > 0) {
      names[other.input(0).name()] = some_value();
      other.mutable_input()->DeleteSubrange(0, 1);
    }
    const auto rename = [&](std::string& name) { name = names.emplace(name, prefix + name).first->second; };
    for (auto& input : *other.mutable_input()) rename(*input.mutable_name());
    for (auto& output : *other.mutable_output()) rename(*output.mutable_name());
    for (auto& output : *other.mutable_output()) output.clear_type();
    for (auto& tensor : *other.mutable_initializer()) rename(*tensor.mutable_name());
    for (onnx::NodeProto& node : *other.mutable_node()) {
      for (std::string& name : *node.mutable_input()) rename(name);
      for (std::string& name : *node.mutable_output()) rename(name);
    }
    if (below(4) != 0) graph_.clear_output();
    graph_.MergeFrom(other);
  }

 private:
  int below(size_t count) { return static_cast<int>(random_() % count); }
  template <class List>
  const auto& pick(const List& list) {
    return list[below(std::size(list))];
  }

  int64_t some_integer() { return below(4) == 0 ? pick(kEdgeIntegers) : below(9) - 2; }
  std::string new_name() { return "v" + std::to_string(below(10'000)); }

  std::string some_value() {
    if (graph_.output_size() > 0 && below(2) == 0) return pick(graph_.output()).name();
    std::vector<std::string> names;
    for (const auto& input : graph_.input()) names.push_back(input.name());
    for (const auto& tensor : graph_.initializer()) names.push_back(tensor.name());
    for (const auto& node : graph_.node())
      names.insert(names.end(), node.output().begin(), node.output().end());
    return names.empty() ? "" : pick(names);
  }

  std::string some_operator() {
    static const std::vector<inlay::onnx::SupportedOperator> kAll = inlay::onnx::supported_operators();
    return pick(kAll).name;
  }

  /// One extent of an input, and as a rule all that equal it, which keeps the model consistent.
  std::vector<onnx::TensorShapeProto::Dimension*> equal_extents() {
    std::vector<onnx::TensorShapeProto::Dimension*> extents;
    for (auto& input : *graph_.mutable_input()) {
      if (!input.type().tensor_type().has_shape()) continue;
      for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        extents.push_back(&dim);
      }
    }
    if (extents.empty()) return {};
    auto* const chosen = pick(extents);
    if (below(4) == 0) return {chosen};
    std::erase_if(extents, [&](const auto* dim) { return dim->dim_value() != chosen->dim_value(); });
    return extents;
  }

  void open_extent() {
    const char* const symbol = pick(kSymbols);
    for (auto* extent : equal_extents()) extent->set_dim_param(symbol);
  }

  void resize_extent() {
    const int64_t value = some_integer();
    for (auto* extent : equal_extents()) extent->set_dim_value(value);
  }

  // ONNX's own cases pass even axes and sizes as inputs, which leaves the planner nothing to know.
  void make_input_constant() {
    if (graph_.input_size() == 0) return;
    const int index = below(graph_.input_size());
    const onnx::TypeProto::Tensor& type = graph_.input(index).type().tensor_type();
    onnx::TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(graph_.input(index).name());
    tensor.set_data_type(type.elem_type());
    double count = 1;
    for (const auto& dim : type.shape().dim()) {
      tensor.add_dims(dim.has_dim_value() ? dim.dim_value() : 4);
      count *= static_cast<double>(*tensor.dims().rbegin());
    }
    if (count > 16) {
      tensor.set_data_location(onnx::TensorProto::EXTERNAL);
      tensor.add_external_data()->set_key("location");
      tensor.mutable_external_data(0)->set_value("weights");
    }
    for (int i = 0; i < count && count <= 16; ++i) {
      if (tensor.data_type() == onnx::TensorProto::FLOAT) {
        tensor.add_float_data(pick(kEdgeFloats));
      } else if (tensor.data_type() == onnx::TensorProto::INT64) {
        tensor.add_int64_data(below(4) == 0 ? some_integer() : below(4));
      } else {
        tensor.add_int32_data(below(3));
      }
    }
    graph_.mutable_input()->DeleteSubrange(index, 1);
  }

  void append_node() {
    onnx::NodeProto node;
    if (graph_.node_size() > 0 && below(3) == 0) {
      node = pick(graph_.node());
      if (node.input_size() > 0) node.set_input(0, some_value());
    } else {
      node.set_op_type(some_operator());
      for (int i = below(2); i < 2; ++i) node.add_input(some_value());
      node.add_output();
      if (node.op_type() == "Concat") {
        onnx::AttributeProto& axis = *node.add_attribute();
        axis.set_name("axis");
        axis.set_type(onnx::AttributeProto::INT);
        axis.set_i(below(3) - 1);
      }
    }
    if (below(4) != 0) graph_.clear_output();
    for (std::string& name : *node.mutable_output()) graph_.add_output()->set_name(name = new_name());
    *graph_.add_node() = node;
  }

  void rewire() {
    if (graph_.node_size() == 0) return;
    onnx::NodeProto& node = *graph_.mutable_node(below(graph_.node_size()));
    if (node.input_size() == 0 || below(3) == 0) return node.set_op_type(some_operator());
    node.set_input(below(node.input_size()), some_value());
  }

  using Place = std::pair<Message*, const FieldDescriptor*>;

  static void collect_fields(Message& message, std::vector<Place>& places) {
    const Reflection& reflection = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      places.emplace_back(&message, field);
      if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
      if (!field->is_repeated()) collect_fields(*reflection.MutableMessage(&message, field), places);
      for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
        collect_fields(*reflection.MutableRepeatedMessage(&message, field, i), places);
      }
    }
  }

  // Mostly numbers: a changed name rarely leaves a valid model.
  void change_field() {
    std::vector<Place> places;
    collect_fields(model_, places);
    Place place = pick(places);
    for (int i = 0; i < 8 && place.second->cpp_type() >= FieldDescriptor::CPPTYPE_ENUM; ++i)
      place = pick(places);
    auto [message, field] = place;
    const Reflection& reflection = *message->GetReflection();
    if (below(16) == 0)
      field = message->GetDescriptor()->field(below(message->GetDescriptor()->field_count()));
    if (!field->is_repeated())
      return below(16) == 0 ? reflection.ClearField(message, field) : put(*message, field);
    // The new element comes last. It takes a random place, and mostly the old one there goes.
    const int size = reflection.FieldSize(*message, field);
    const bool adds = size == 0 || below(8) != 0;
    if (adds) put(*message, field);
    const int last = reflection.FieldSize(*message, field) - 1;
    if (size == 0) return;
    reflection.SwapElements(message, field, below(size), last);
    if (!adds || below(4) != 0) reflection.RemoveLast(message, field);
  }

  /// Sets a field, or adds to a repeated one.
  void put(Message& message, const FieldDescriptor* field) {
    const Reflection& reflection = *message.GetReflection();
    const auto store = [&](auto add, auto set, auto value) {
      (reflection.*(field->is_repeated() ? add : set))(&message, field, value);
    };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return store(&Reflection::AddInt32, &Reflection::SetInt32, below(14));
      case FieldDescriptor::CPPTYPE_INT64:
        return store(&Reflection::AddInt64, &Reflection::SetInt64,
                     field->name() == "version" ? below(28) : some_integer());
      case FieldDescriptor::CPPTYPE_FLOAT:
        return store(&Reflection::AddFloat, &Reflection::SetFloat, pick(kEdgeFloats));
      case FieldDescriptor::CPPTYPE_STRING:
        return field->is_repeated()
                   ? reflection.AddString(&message, field, some_value())
                   : reflection.SetString(&message, field, mutated(reflection.GetString(message, field)));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        field->is_repeated() ? reflection.AddMessage(&message, field)
                             : reflection.MutableMessage(&message, field);
        return;
      default: return;
    }
  }

  static std::string mutated(std::string text) {
    const size_t size = text.size();
    text.resize(size + 8);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
    return text;
  }

  onnx::ModelProto& model_;
  onnx::GraphProto& graph_;
  std::mt19937_64 random_;
};

bool parse(onnx::ModelProto& model, const uint8_t* data, size_t size) {
  return model.ParseFromArray(data, static_cast<int>(size));
}

/// 0 if it does not fit.
size_t serialize(const onnx::ModelProto& model, uint8_t* data, size_t max_size) {
  const size_t size = model.ByteSizeLong();
  return size <= max_size && model.SerializeToArray(data, static_cast<int>(size)) ? size : 0;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 16 == 0 || !parse(model, data, size)) return LLVMFuzzerMutate(data, size, max_size);
  Mutator(model, seed).mutate();
  return serialize(model, data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  onnx::ModelProto model;
  onnx::ModelProto other;
  // libFuzzer crosses as often as it mutates, and most joined graphs do not fit together.
  if (seed % 4 != 0 || !parse(model, first, first_size) || !parse(other, second, second_size)) return 0;
  Mutator(model, seed).join(other.graph());
  return serialize(model, out, max_size);
}
