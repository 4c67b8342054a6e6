#include <algorithm>

#include "commands.h"
#include "common/made_up_set.h"
#include "common/progress.h"
#include "common/run_sets.h"
#include "common/saved_plan.h"
#include "data_sets.h"
#include "inlay/core/atomic_file.h"
#include "inlay/exec/plan_residency.h"
#include "inlay/report/profile.h"
#include "loaded_model.h"

namespace inlay::cli {
namespace {

bool has_own_inputs(const RunArguments& arguments) {
  return !arguments.data.empty() || !arguments.inputs.empty();
}

/// Each --data folder, then the --input files as one more set; without either, one made-up set. `model` is
/// null for a saved plan. The sets refer to it and to `session`.
std::vector<InputSet> input_sets(const RunArguments& arguments, Session& session, const onnx::Model* model) {
  if (!has_own_inputs(arguments)) return {made_up_set(session, arguments.dims)};
  std::vector<InputSet> sets;
  for (const std::string& folder : arguments.data) sets.push_back(set_from_folder(folder, session, model));
  if (!arguments.inputs.empty()) sets.push_back(set_from_npy_files(arguments.inputs, session));
  return sets;
}

void check_destinations(const RunArguments& arguments) {
  prepare_to_save(arguments);
  if (arguments.profile) check_writable(*arguments.profile);
}

Profiler profiler_for(const RunArguments& arguments) {
  if (!arguments.profile) return {};
  // Runs of their own, so that the receivers cost the timed ones nothing.
  return [&arguments](Session& session, const PlanSummary& plan, const std::function<void()>& run_again) {
    constexpr int kMostRuns = 20;
    const report::Profile profile(session.event(), plan);
    const int runs = std::clamp(arguments.repeat, 1, kMostRuns);
    for (int i = 0; i < runs; ++i) run_again();
    write_file_atomically(*arguments.profile, [&](std::ostream& out) { profile.write_chrome_trace(out); });
    return profile.costliest_steps();
  };
}

ExitStatus run_saved_plan(const RunArguments& arguments) {
  refuse_planner_flags(arguments);
  Session session = load_saved_plan(arguments, exec::kPlannerExtraBytes);
  check_made_up_dims(session, arguments, has_own_inputs(arguments));
  const std::vector<InputSet> sets = input_sets(arguments, session, nullptr);
  check_destinations(arguments);
  return run_sets(session, sets, arguments, arguments.json, profiler_for(arguments));
}

ExitStatus run_onnx_file(const RunArguments& arguments) {
  const LoadedModel loaded(arguments);
  loaded.model.check_weight_files();
  if (!has_own_inputs(arguments)) loaded.require_all_dims();
  check_destinations(arguments);
  Session session = [&] {
    const Progress progress("planning");
    return loaded.compile(loaded.options);
  }();
  const std::vector<InputSet> sets = input_sets(arguments, session, &loaded.model);
  return run_sets(session, sets, arguments, arguments.json, profiler_for(arguments),
                  [&](const PlanSummary& plan) { warn_of_tensors_outside_budget(arguments, plan); });
}

}  // namespace

ExitStatus run(const RunArguments& arguments) {
  return is_meant_as_saved_plan(arguments.model) ? run_saved_plan(arguments) : run_onnx_file(arguments);
}

}  // namespace inlay::cli
