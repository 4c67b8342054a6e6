#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <unordered_set>

#include "description.h"
#include "element_types.h"
#include "files/proto_file.h"
#include "inlay/core/error_context.h"

namespace inlay::onnx {
namespace {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

// Debian's schema lacks these fields, so it keeps them as unknown ones.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

std::vector<std::string> unknown_field(const google::protobuf::UnknownFieldSet& fields, int number) {
  std::vector<std::string> payloads;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      payloads.emplace_back(field.length_delimited());
    }
  }
  return payloads;
}

template <class Message>
std::string overload_of(const Message& message, int field) {
  if constexpr (requires { message.overload(); }) return message.overload();
  const std::vector<std::string> overloads = unknown_field(message.unknown_fields(), field);
  return overloads.empty() ? "" : overloads.back();
}

template <class Message>
Repeated<proto::AttributeProto> defaults_of(const Message& function) {
  if constexpr (requires { function.attribute_proto(); }) return function.attribute_proto();
  Repeated<proto::AttributeProto> defaults;
  for (const std::string& bytes : unknown_field(function.unknown_fields(), kFunctionDefaultsField)) {
    if (!defaults.Add()->ParseFromString(bytes)) fail("the default of an attribute is damaged");
  }
  return defaults;
}

std::string normal_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

int64_t own_opset(const Repeated<proto::OperatorSetIdProto>& imports, int64_t otherwise) {
  int64_t newest = 0;
  for (const proto::OperatorSetIdProto& import : imports) {
    if (normal_domain(import.domain()).empty()) newest = std::max(newest, import.version());
  }
  return newest > 0 ? newest : otherwise;
}

template <class Values>
auto to_vector(const Values& values) {
  return std::vector<typename Values::value_type>(values.begin(), values.end());
}

std::string name_of(const proto::NodeProto& node) {
  if (!node.name().empty()) return node.name();
  const auto output = std::ranges::find_if_not(node.output(), &std::string::empty);
  return output == node.output().end() ? node.op_type() : *output;
}

Declaration::Extent read_extent(const proto::TensorShapeProto::Dimension& dim) {
  // Some exporters write -1 for an open extent.
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  return dim.dim_param();
}

Declaration read_declaration(const proto::ValueInfoProto& info) {
  Declaration declared{.name = info.name()};
  const proto::TypeProto& type = info.type();
  if (type.has_sequence_type()) declared.type = Lacking{"the type sequence"};
  if (type.has_map_type()) declared.type = Lacking{"the type map"};
  if (type.has_optional_type()) declared.type = Lacking{"the type optional"};
  if (type.has_sparse_tensor_type()) declared.type = Lacking{"the type sparse_tensor"};
  if (const int code = type.tensor_type().elem_type(); code > 0) {
    declared.type = Lacking{describe_lacking_type(code)};
    if (const std::optional<ElementType> known = type_from_code(code)) declared.type = *known;
  }
  const auto& tensor = (type.has_sequence_type() ? type.sequence_type().elem_type() : type).tensor_type();
  if (tensor.has_shape()) {
    declared.shape.emplace();
    for (const auto& dim : tensor.shape().dim()) declared.shape->push_back(read_extent(dim));
  }
  return declared;
}

Metadata read_metadata(const proto::ModelProto& model, const GraphDescription& graph) {
  Metadata metadata{.producer_name = model.producer_name(),
                    .domain = model.domain(),
                    .description = model.doc_string(),
                    .graph_name = model.graph().name(),
                    .graph_description = model.graph().doc_string(),
                    .version = model.model_version()};
  for (const auto& entry : model.metadata_props()) metadata.properties[entry.key()] = entry.value();
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Declaration& port : *ports) {
      if (port.shape) metadata.shapes.emplace(port.name, *port.shape);
    }
  }
  return metadata;
}

google::protobuf::ArenaOptions large_blocks() {
  google::protobuf::ArenaOptions options;
  options.max_block_size = 1 << 20;
  return options;
}

class ModelReader {
 public:
  explicit ModelReader(const std::filesystem::path& path) : file_(path, model_) {}

  ModelDescription read() {
    if (!model_.has_graph()) fail("it is cut off, or no ONNX model: it holds no graph");
    // Writers put the opsets after the graph, so a file that ends there parses.
    if (model_.opset_import().empty() && model_.ir_version() >= 3) fail("it is cut off, or imports no opset");
    const int64_t opset = own_opset(model_.opset_import(), model_.opset_import().empty() ? 1 : 0);
    ModelDescription model{read_graph(model_.graph(), opset)};
    for (const proto::FunctionProto& function : model_.functions()) {
      model.functions.push_back(within(fmt::format("function '{}'", function.name()),
                                       [&] { return read_function(function, opset); }));
    }
    model.weight_files = file_.weight_files();
    model.metadata = read_metadata(model_, model);
    model.parsed_bytes = parsed_bytes();
    return model;
  }

 private:
  GraphDescription read_graph(const proto::GraphProto& message, int64_t opset) {
    GraphDescription graph{.initializers = read_initializers(message),
                           .nodes = read_nodes(message.node(), opset)};
    std::unordered_set<std::string_view> initialized;
    for (const Initializer& initializer : graph.initializers) initialized.insert(initializer.name);
    for (const proto::ValueInfoProto& input : message.input()) {
      if (!initialized.contains(input.name())) graph.inputs.push_back(read_declaration(input));
    }
    for (const proto::ValueInfoProto& output : message.output())
      graph.outputs.push_back(read_declaration(output));
    return graph;
  }

  size_t parsed_bytes() const {
    // The arena also keeps each array that a list of integers outgrew while it was parsed.
    const size_t message = std::max<size_t>(model_.SpaceUsedLong(), arena_.SpaceUsed());
    size_t copied_nodes = 0;
    for (const proto::NodeProto& node : model_.graph().node()) copied_nodes += node.SpaceUsedLong();
    return message + std::max(file_.largest_read_bytes(), copied_nodes);
  }

  template <class Result, class Tensor>
  Result read_tensor(const Tensor& tensor) {
    try {
      return file_.value(tensor);
    } catch (const Unsupported& lacking) {
      return Lacking{lacking.what()};
    }
  }

  std::vector<Initializer> read_initializers(const proto::GraphProto& graph) {
    std::vector<Initializer> initializers;
    const auto add = [&](const std::string& name, const auto& tensor) {
      within(fmt::format("initializer '{}'", name),
             [&] { initializers.push_back({name, read_tensor<decltype(Initializer::value)>(tensor)}); });
    };
    for (const proto::TensorProto& tensor : graph.initializer()) add(tensor.name(), tensor);
    for (const proto::SparseTensorProto& tensor : graph.sparse_initializer())
      add(tensor.values().name(), tensor);
    return initializers;
  }

  Attribute::Value read_value(const proto::AttributeProto& attribute, int64_t opset) {
    using proto::AttributeProto;
    if (!attribute.ref_attr_name().empty()) return Attribute::Reference{attribute.ref_attr_name()};
    switch (attribute.type()) {
      case AttributeProto::INT: return attribute.i();
      case AttributeProto::FLOAT: return attribute.f();
      case AttributeProto::STRING: return attribute.s();
      case AttributeProto::INTS: return to_vector(attribute.ints());
      case AttributeProto::FLOATS: return to_vector(attribute.floats());
      case AttributeProto::STRINGS: return to_vector(attribute.strings());
      case AttributeProto::TENSOR: return read_tensor<Attribute::Value>(attribute.t());
      case AttributeProto::SPARSE_TENSOR: return read_tensor<Attribute::Value>(attribute.sparse_tensor());
      case AttributeProto::GRAPH: return read_graph(attribute.g(), opset);
      default: return {};
    }
  }

  std::vector<Node> read_nodes(const Repeated<proto::NodeProto>& messages, int64_t opset) {
    std::vector<Node> nodes;
    nodes.reserve(static_cast<size_t>(messages.size()));
    for (const proto::NodeProto& message : messages) {
      Node& node = nodes.emplace_back();
      node.name = name_of(message);
      node.op = {normal_domain(message.domain()), message.op_type(),
                 overload_of(message, kNodeOverloadField)};
      if (node.op.type.empty()) fail("node '{}' names no operator", node.name);
      node.opset = node.op.domain == kMicrosoftDomain ? 1 : opset;
      node.inputs = to_vector(message.input());
      node.outputs = to_vector(message.output());
      for (const proto::AttributeProto& attribute : message.attribute()) {
        within(fmt::format("attribute '{}' of node '{}'", attribute.name(), node.name),
               [&] { node.attributes.push_back({attribute.name(), read_value(attribute, opset)}); });
      }
    }
    return nodes;
  }

  Function read_function(const proto::FunctionProto& message, int64_t model_opset) {
    const int64_t opset = own_opset(message.opset_import(), model_opset);
    Function function{
        .id = {normal_domain(message.domain()), message.name(), overload_of(message, kFunctionOverloadField)},
        .inputs = to_vector(message.input()),
        .outputs = to_vector(message.output()),
        .nodes = read_nodes(message.node(), opset)};
    for (const proto::AttributeProto& attribute : defaults_of(message)) {
      function.defaults.push_back({attribute.name(), read_value(attribute, opset)});
    }
    return function;
  }

  /// One by one, the messages would leave the heap full of holes for planning to fill.
  google::protobuf::Arena arena_{large_blocks()};
  proto::ModelProto& model_ = *proto::ModelProto::default_instance().New(&arena_);
  ProtoFile file_;
};

}  // namespace

ModelDescription read_model(const std::filesystem::path& path) { return ModelReader(path).read(); }

}  // namespace inlay::onnx
