#pragma once

// A model as its file states it, in plain values: only the reader includes protobuf's headers.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "element_types.h"
#include "inlay/core/constant.h"
#include "inlay/onnx/import.h"

namespace inlay::onnx {

/// Stands for a value that inlay cannot hold. `what` reads like "the type string".
struct Lacking {
  std::string what;
};

struct TensorValue {
  ConstantPtr constant;
  /// As in `ElementType`.
  CodeType sub_byte = CodeType::kNone;
};

struct Initializer {
  std::string name;
  std::variant<TensorValue, Lacking> value;
};

/// An input or output of a graph.
struct Declaration {
  using Extent = Metadata::Extent;

  std::string name;
  /// Outputs need not state one.
  std::variant<std::monostate, ElementType, Lacking> type;
  /// Absent if even the rank is open. For a sequence it is the shape of its tensors.
  std::optional<std::vector<Extent>> shape;
};

struct Node;

/// The model's graph, or the body of a node.
struct GraphDescription {
  /// Without those that have an initializer.
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;
};

struct Attribute {
  /// To an attribute of the enclosing function.
  struct Reference {
    std::string name;
  };
  /// The monostate is a kind that none of our operators takes.
  using Value =
      std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                   std::vector<std::string>, TensorValue, GraphDescription, Reference, Lacking>;

  std::string name;
  Value value;
};

/// The domain of ONNX Runtime's own operators, which has only ever had opset 1.
constexpr std::string_view kMicrosoftDomain = "com.microsoft";

/// Names an operator or a function. ONNX's own domain is the empty one.
struct OperatorId {
  std::string domain;
  std::string type;
  std::string overload;

  auto operator<=>(const OperatorId&) const = default;
  std::string to_string() const { return domain.empty() ? type : domain + "." + type; }
};

struct Node {
  /// The file's name for it, or else its first output's.
  std::string name;
  OperatorId op;
  /// 1 in `kMicrosoftDomain`. Otherwise that of ONNX's own domain, or 0 if none is imported.
  int64_t opset = 0;
  /// An empty name leaves an optional one out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
};

struct Function {
  OperatorId id;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> defaults;
  std::vector<Node> nodes;
};

struct ModelDescription : GraphDescription {
  std::vector<Function> functions;
  std::vector<WeightFile> weight_files;
  Metadata metadata;
  /// What protobuf held of the file while it was read, and this description's copy of the nodes.
  size_t parsed_bytes = 0;
};

/// Checks the file and its tensors, but not how the nodes connect.
ModelDescription read_model(const std::filesystem::path& path);

}  // namespace inlay::onnx
