#include "loaded_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "progress.h"
#include "spelling.h"

namespace inlay::cli {
namespace {

/// Sorted.
std::vector<std::string> dim_names(const onnx::Model& model) {
  std::set<std::string> names;
  for (const onnx::NamedVar& input : model.inputs) {
    for (const Dim& extent : input.var.type().shape) collect_symbols(extent, names);
  }
  return {names.begin(), names.end()};
}

void check_dim_names(std::string_view flag, const DimSettings& settings,
                     const std::vector<std::string>& known) {
  for (const auto& [name, value] : settings) {
    if (known.empty()) fail("{} {}: the model's inputs have fixed shapes", flag, name);
    if (std::ranges::binary_search(known, name)) continue;
    if (name.find('=') != std::string::npos)
      fail("{0} {1}={2}: give each dim a {0} of its own", flag, name, value);
    fail("{}: the model has no dim '{}'; {}", flag, name, suggest(name, known, "it has"));
  }
}

GraphOptions completed(GraphOptions options) {
  for (const auto& [name, value] : options.fixed_dims) {
    if (const auto bound = options.max_dims.extract(name); bound && value > bound.mapped()) {
      fail("--dim {0}={1} is over --max {0}={2}", name, value, bound.mapped());
    }
  }
  options.insert_copies = true;
  return options;
}

}  // namespace

LoadedModel::LoadedModel(const ModelArguments& arguments)
    : options(completed(arguments.options)), graph(ComputingGraph::make()) {
  const Progress progress("reading the model");
  model = onnx::import_model(*graph, arguments.model);
  const std::vector<std::string> known = dim_names(model);
  check_dim_names("--dim", options.fixed_dims, known);
  check_dim_names("--max", options.max_dims, known);
}

void LoadedModel::require_all_dims() const {
  std::vector<std::string> unset = dim_names(model);
  std::erase_if(unset, [&](const std::string& name) {
    return options.fixed_dims.contains(name) || options.max_dims.contains(name);
  });
  if (unset.empty()) return;
  fail("no value for the dim{} '{}': add --dim {}=N, or --max in place of --dim for every value up to N",
       unset.size() == 1 ? "" : "s", fmt::to_string(fmt::join(unset, "', '")),
       fmt::to_string(fmt::join(unset, "=N --dim ")));
}

std::unique_ptr<AsyncExecutable> LoadedModel::compile(const GraphOptions& chosen) const {
  CallerBuffers buffers;
  for (const onnx::NamedVar& output : model.outputs) buffers.outputs.push_back(output.var);
  graph->options() = chosen;
  return graph->compile({}, buffers);
}

}  // namespace inlay::cli
