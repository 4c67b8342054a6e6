#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay::onnx {

using inlay::NamedVar;

/// A file of external weights, and how long it must be to hold them.
struct WeightFile {
  std::filesystem::path path;
  uint64_t needed_bytes = 0;
};

/// What a file says of its model. Nothing in a run depends on it.
struct Metadata {
  /// A number, or else a `dim_param`, which may be empty.
  using Extent = std::variant<int64_t, std::string>;

  std::string producer_name;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  int64_t version = 0;
  /// The `metadata_props`.
  std::map<std::string, std::string> properties;
  /// Of the inputs and outputs that declare one, by name.
  std::map<std::string, std::vector<Extent>> shapes;
};

/// What importing a model added to a graph.
struct Model {
  /// In the file's order, without those that have an initializer, which are constants. Each is an
  /// `opr::Input` without a comp node, which gets a plan for each shape unless the graph's options fix or
  /// bound its symbols. These are the file's `dim_param`s; a dim without a name is called like "image[0]".
  std::vector<NamedVar> inputs;
  /// In the file's order. One var may stand here twice, or be an input or a constant.
  std::vector<NamedVar> outputs;
  std::vector<WeightFile> weight_files;
  Metadata metadata;

  /// Each throws `InvalidArgument`, with the names that there are, if none has this one.
  SymbolVar input(std::string_view name) const;
  SymbolVar output(std::string_view name) const;

  /// Throws `InvalidArgument` if a weight file is missing or too short. Without this call, a missing one
  /// is noticed only when its data is needed, so that a model can be planned without its weights.
  void check_weight_files() const;
};

/// Adds the model's operators to `graph`. Weights stay in their files; a run after one of them has
/// been written to is an error. Throws `InvalidArgument` for a damaged or inconsistent file, and
/// `Unsupported`, listing everything that is missing, for a valid one that inlay cannot run.
Model import_model(Graph& graph, const std::filesystem::path& path);

/// An operator, and the opsets of its domain in which a model may use it.
struct SupportedOperator {
  /// Any domain but ONNX's default one stands in front, as in "com.microsoft.QGemm".
  std::string name;
  int first_opset = 0;
  int last_opset = 0;
};

/// Sorted by name.
std::vector<SupportedOperator> supported_operators();

}  // namespace inlay::onnx
