#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "inlay/onnx/compare.h"
#include "inlay/onnx/import.h"
#include "inlay/onnx/tensor_files.h"
#include "inlay/runtime/computing_graph.h"

namespace inlay::test {

/// A model in a graph of its own, run as the command line does: with every input and output bound.
class LoadedModel {
 public:
  explicit LoadedModel(const std::filesystem::path& path) : model_(onnx::import_model(*graph_, path)) {}

  const onnx::Model& model() const { return model_; }
  /// Takes effect in the next `compile`.
  GraphOptions& options() { return graph_->options(); }
  void place_on(CompNode comp_node);

  AsyncExecutable& compile();
  /// Compiles first if that has not been done.
  std::vector<HostTensorND> run(const std::vector<HostTensorND>& inputs);

  /// Runs the set. Empty if all outputs match, and otherwise what is wrong with them.
  std::string mismatches(const onnx::DataSet& set, onnx::Tolerance (*tolerance_for)(DType));

 private:
  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  onnx::Model model_;
  std::unique_ptr<AsyncExecutable> executable_;
};

/// The folders in `folder` whose names start with `prefix`, sorted.
std::vector<std::filesystem::path> subfolders(const std::filesystem::path& folder, const std::string& prefix);

}  // namespace inlay::test
