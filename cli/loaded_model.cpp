#include "loaded_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/dim_names.h"
#include "common/output.h"
#include "common/progress.h"
#include "common/saved_plan.h"
#include "dim_advice.h"
#include "inlay/core/fail.h"
#include "inlay/exec/dim_rule.h"
#include "inlay/report/wording.h"

namespace inlay::cli {
namespace {

GraphOptions options_of(const ModelArguments& arguments) {
  GraphOptions options = arguments.options;
  options.memory_limit = arguments.memory;
  options.device_memory_limit = arguments.device_memory;
  if (arguments.device_memory && (!options.default_comp_node.valid() || options.default_comp_node.is_host()))
    fail("--device-memory needs --device, such as --device gpu0; --memory is the limit for the CPU");
  options.threads = arguments.threads;
  options.flush_denormals = arguments.flush_denormals;
  for (const auto& [name, value] : arguments.dims) {
    const auto bound = options.max_dims.find(name);
    if (bound != options.max_dims.end() && value > bound->second)
      fail("--dim {0}={1} is over --max {0}={2}", name, value, bound->second);
    // The steps of a model with state differ in size, so the plan keeps its bounds.
    if (bound != options.max_dims.end() && !options.state.empty()) continue;
    options.max_dims.erase(name);
    options.fixed_dims.emplace(name, value);
  }
  if (options.float16_state && options.state.empty()) fail("--float16-state needs --state OUT=IN");
  options.insert_copies = true;
  return options;
}

}  // namespace

LoadedModel::LoadedModel(const ModelArguments& arguments)
    : options(options_of(arguments)), graph(ComputingGraph::make()) {
  const Progress progress("reading the model");
  model = onnx::import_model(*graph, arguments.model);
  for (const auto& [name, var] : model.inputs) inputs.push_back({name, var.dtype(), var.type().shape});
  const std::vector<std::string> known = dim_names(inputs);
  check_dim_names("--dim", arguments.dims, known);
  check_dim_names("--max", options.max_dims, known);
  check_dim_names("--min", options.min_dims, known);
  check_dim_names("--multiple", options.dim_multiples, known);
  exec::check_dim_rules(options);
  for (const auto& [name, value] : arguments.dims) exec::DimRule(name, options).check_fixed(value);
}

void LoadedModel::require_all_dims() const {
  std::vector<std::string> unset = dim_names(inputs);
  std::erase_if(unset, [&](const std::string& name) {
    return options.fixed_dims.contains(name) || options.max_dims.contains(name);
  });
  if (unset.empty()) return;
  fail("no value for the dim{} '{}': add --dim {}=N, or --max in place of --dim for every value up to N{}",
       unset.size() == 1 ? "" : "s", fmt::to_string(fmt::join(unset, "', '")),
       fmt::to_string(fmt::join(unset, "=N --dim ")),
       options.state.empty() ? "" : "; the dim along which a state grows needs --max");
}

Session LoadedModel::compile(const GraphOptions& chosen) const try {
  graph->options() = chosen;
  return graph->compile_session(model.inputs, model.outputs);
} catch (const NotEnoughMemory& refusal) {
  throw with_advice_on_dims(refusal, *this, chosen);
}

void warn_of_tensors_outside_budget(const ModelArguments& arguments, const PlanSummary& plan) {
  if (!arguments.options.memory_budget || arguments.memory || plan.dynamic_tensors.empty()) return;
  print_error(
      fmt::format("warning: the budget does not cover {} outside the plan, such as '{}'; --memory would",
                  report::count_of(plan.dynamic_tensors.size(), "tensor"), plan.dynamic_tensors[0].var.name));
}

void refuse_planner_flags(const ModelArguments& arguments) {
  if (!arguments.planner_flags.empty())
    refuse_for_saved_plan(arguments.planner_flags.front(), arguments.model);
}

}  // namespace inlay::cli
