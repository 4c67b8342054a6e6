#pragma once

#include <memory>

#include "arguments.h"
#include "inlay/onnx/import.h"
#include "inlay/runtime/computing_graph.h"

namespace inlay::cli {

/// An ONNX file, imported into a graph.
struct LoadedModel {
  /// Those of the flags.
  GraphOptions options;
  std::shared_ptr<ComputingGraph> graph;
  onnx::Model model;
  std::vector<Session::Port> inputs;

  /// Throws for a flag that names a dim which the model does not have.
  explicit LoadedModel(const ModelArguments& arguments);

  /// Throws, listing them, if there are dims that neither --dim nor --max names.
  void require_all_dims() const;
  Session compile(const GraphOptions& chosen) const;
};

/// For a saved plan: throws if a flag was given that would need another plan.
void refuse_planner_flags(const ModelArguments& arguments);

void warn_of_tensors_outside_budget(const ModelArguments& arguments, const PlanSummary& plan);

}  // namespace inlay::cli
