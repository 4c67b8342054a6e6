#include <algorithm>

#include "commands.h"
#include "common/progress.h"
#include "common/run_sets.h"
#include "common/saved_plan.h"
#include "inlay/core/atomic_file.h"
#include "inlay/exec/dim_rule.h"
#include "inlay/exec/plan_residency.h"
#include "inlay/onnx/stored_data_set.h"
#include "inlay/report/profile.h"
#include "loaded_model.h"

namespace inlay::cli {
namespace {

bool has_own_inputs(const RunArguments& arguments) {
  return !arguments.data.empty() || !arguments.inputs.empty();
}

/// Each --data folder, then the --input files as one more set; without either, one set made up with `dims`.
/// The sets refer to the other arguments.
std::vector<InputSet> input_sets(const RunArguments& arguments, const onnx::Model& names,
                                 std::span<const Session::Port> inputs, const DimSettings& dims) {
  if (!has_own_inputs(arguments)) return {made_up_set(dims, inputs)};
  std::vector<InputSet> sets;
  for (const std::string& folder : arguments.data) {
    const auto read = [&] {
      onnx::StoredDataSet set = onnx::open_data_set(folder, names);
      return RunData{std::move(set.inputs), std::move(set.expected_outputs)};
    };
    sets.push_back({folder, read});
  }
  if (!arguments.inputs.empty()) sets.push_back(set_from_npy_files(arguments.inputs, inputs));
  return sets;
}

void check_destinations(const RunArguments& arguments) {
  prepare_to_save(arguments);
  if (arguments.profile) check_writable(*arguments.profile);
}

Profiler profiler_for(const RunArguments& arguments) {
  if (!arguments.profile) return {};
  // Runs of their own, so that the receivers cost the timed ones nothing.
  return [&arguments](Session& session, const PlanSummary& plan) {
    constexpr int kMostRuns = 20;
    const report::Profile profile(session.event(), plan);
    const int runs = std::clamp(arguments.repeat, 1, kMostRuns);
    for (int i = 0; i < runs; ++i) session.run();
    write_file_atomically(*arguments.profile, [&](std::ostream& out) { profile.write_chrome_trace(out); });
    return profile.costliest_steps();
  };
}

ExitStatus run_saved_plan(const RunArguments& arguments) {
  refuse_planner_flags(arguments);
  Session session = load_saved_plan(arguments, exec::kPlannerExtraBytes);
  // Reading a data set takes only the names.
  onnx::Model names;
  for (const Session::Port& input : session.inputs()) names.inputs.push_back({input.name, {}});
  for (const Session::Port& output : session.outputs()) names.outputs.push_back({output.name, {}});
  const DimSettings dims = made_up_dims(session, arguments, has_own_inputs(arguments));
  const std::vector<InputSet> sets = input_sets(arguments, names, session.inputs(), dims);
  check_destinations(arguments);
  return run_sets(session, sets, arguments, arguments.json, profiler_for(arguments));
}

ExitStatus run_onnx_file(const RunArguments& arguments) {
  const LoadedModel loaded(arguments);
  loaded.model.check_weight_files();
  if (!has_own_inputs(arguments)) loaded.require_all_dims();
  DimSettings dims = loaded.options.fixed_dims;
  for (const auto& [name, most] : loaded.options.max_dims)
    dims.emplace(name, *exec::DimRule(name, loaded.options).highest());
  const std::vector<InputSet> sets = input_sets(arguments, loaded.model, loaded.inputs, dims);
  check_destinations(arguments);
  Session session = [&] {
    const Progress progress("planning");
    return loaded.compile(loaded.options);
  }();
  return run_sets(session, sets, arguments, arguments.json, profiler_for(arguments),
                  [&](const PlanSummary& plan) { warn_of_tensors_outside_budget(arguments, plan); });
}

}  // namespace

ExitStatus run(const RunArguments& arguments) {
  return is_meant_as_saved_plan(arguments.model) ? run_saved_plan(arguments) : run_onnx_file(arguments);
}

}  // namespace inlay::cli
