#pragma once

#include <functional>
#include <span>

#include "common/exit_status.h"
#include "common/input_sets.h"
#include "common/settings.h"

namespace inlay::cli {

/// Calls `run_again`, which repeats the first set's run, and returns text about those runs.
using Profiler =
    std::function<std::string(Session&, const PlanSummary&, const std::function<void()>& run_again)>;

/// Gets the first set's plan, just before that runs.
using PlanCheck = std::function<void(const PlanSummary&)>;

/// Makes the folder of --save, if there is one, so that no long job is done in vain.
void prepare_to_save(const RunSettings& settings);

/// Runs each set, times and profiles the first, saves and compares the outputs, and prints the result.
/// With state the sets are consecutive steps, and each repetition of the first starts as that set did.
ExitStatus run_sets(Session& session, std::span<const InputSet> sets, const RunSettings& settings, bool json,
                    const Profiler& profiler = {}, const PlanCheck& check_plan = {});

}  // namespace inlay::cli
