#include "loaded_model.h"

#include <fmt/format.h>

#include <set>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay::cli {
namespace {

std::set<std::string> dim_names(const onnx::Model& model) {
  std::set<std::string> names;
  for (const onnx::NamedVar& input : model.inputs) {
    for (const Dim& extent : input.var.type().shape) collect_symbols(extent, names);
  }
  return names;
}

void check_dim_names(std::string_view flag, const DimSettings& settings, const std::set<std::string>& known) {
  for (const auto& [name, value] : settings) {
    if (known.empty()) fail("{} {}: the model's inputs have fixed shapes", flag, name);
    if (!known.contains(name)) {
      fail("{}: the model has no dim '{}'; it has '{}'", flag, name,
           fmt::to_string(fmt::join(known, "', '")));
    }
  }
}

void disable(const std::string& technique, GraphOptions& options) {
  if (technique == "search") {
    options.seq_opt.order_effort = 0;
    return;
  }
  const std::map<std::string, bool*> switches = {{"views", &options.seq_opt.enable_mem_plan_opt},
                                                 {"inplace", &options.seq_opt.enable_inplace},
                                                 {"concat", &options.seq_opt.enable_concat_in_place},
                                                 {"fusion", &options.enable_fusion},
                                                 {"attention", &options.fusion.attention},
                                                 {"prologues", &options.fusion.prologues},
                                                 {"padding", &options.fusion.padding},
                                                 {"hidden", &options.fusion.hidden_layers}};
  if (!switches.contains(technique)) {
    std::string names = "search";
    for (const auto& [name, flag] : switches) names += ", " + name;
    fail("--disable: there is no technique '{}'; there are {}", technique, names);
  }
  *switches.at(technique) = false;
}

GraphOptions to_options(const ModelArguments& arguments) {
  GraphOptions options{.fixed_dims = arguments.fixed_dims, .max_dims = arguments.max_dims};
  for (const auto& [name, value] : options.fixed_dims) {
    if (const auto bound = options.max_dims.extract(name); bound && value > bound.mapped()) {
      fail("--dim {0}={1} is over --max {0}={2}", name, value, bound.mapped());
    }
  }
  options.seq_opt.enable_reorder = arguments.reorder;
  options.seq_opt.enable_mem_reuse_alloc = !arguments.no_reuse;
  options.default_comp_node = CompNode::load(arguments.device);
  for (const std::string& technique : arguments.disabled) disable(technique, options);
  options.memory_budget = arguments.budget;
  options.lean = arguments.lean;
  options.sweep = arguments.sweep;
  options.insert_copies = true;
  options.threads = arguments.threads;
  return options;
}

}  // namespace

LoadedModel::LoadedModel(const ModelArguments& arguments) : graph(ComputingGraph::make()) {
  graph->options() = to_options(arguments);
  model = onnx::import_model(*graph, arguments.model);
  const std::set<std::string> known = dim_names(model);
  check_dim_names("--dim", arguments.fixed_dims, known);
  check_dim_names("--max", arguments.max_dims, known);
}

void LoadedModel::require_all_dims() const {
  const GraphOptions& options = graph->options();
  std::set<std::string> unset = dim_names(model);
  std::erase_if(unset, [&](const std::string& name) {
    return options.fixed_dims.contains(name) || options.max_dims.contains(name);
  });
  if (unset.empty()) return;
  fail("no value for the dim{0} '{1}': fix {2} with --dim {3}=N, or bound it with --max {3}=N",
       unset.size() == 1 ? "" : "s", fmt::to_string(fmt::join(unset, "', '")),
       unset.size() == 1 ? "it" : "each", unset.size() == 1 ? *unset.begin() : "NAME");
}

std::unique_ptr<AsyncExecutable> LoadedModel::compile() const {
  CallerBuffers buffers;
  for (const onnx::NamedVar& output : model.outputs) buffers.outputs.push_back(output.var);
  return graph->compile({}, buffers);
}

}  // namespace inlay::cli
