#pragma once

// A saved plan's file: a header, the weights, and the schedule. docs/plan-format.md describes it.

#include <cstdint>
#include <filesystem>

#include "inlay/exec/session_access.h"

namespace inlay::exec {

/// What a file holds, besides the weights' bytes.
struct PlanContents {
  Plan plan;
  Signature signature;
  Ports ports;
};

void write_plan_file(const std::filesystem::path& path, const PlanContents& contents, const CpuBackend& cpu);

}  // namespace inlay::exec
