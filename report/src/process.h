#pragma once

// How reports describe the whole process.

#include <string>
#include <vector>

#include "inlay/report/json.h"

namespace inlay::report {

/// `process` is that of `plan`, or one of its sweep.
Json to_json_object(const PlanSummary::Process& process, const PlanSummary& plan);

struct ProcessPart {
  std::string_view label;
  size_t bytes;
};

/// What the process holds while it runs, without the parts that are empty.
std::vector<ProcessPart> parts_of(const PlanSummary& plan);
/// What becomes of the weights that are not resident. Empty if all are.
std::string describe_streaming(const PlanSummary::Process& process);
std::string memory_sweep_table(const PlanSummary& plan);

/// Whether any of the plan lies outside host memory.
bool has_device(const PlanSummary& plan);

}  // namespace inlay::report
