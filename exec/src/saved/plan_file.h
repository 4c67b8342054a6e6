#pragma once

// A saved plan's file: a header, the weights, and the schedule. docs/plan-format.md describes it.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>

#include "inlay/exec/session_access.h"

namespace inlay::exec {

/// What a file holds, besides the weights' bytes.
struct PlanContents {
  Plan plan;
  Signature signature;
  Ports ports;
};

/// Where a weight's bytes lie. Its checksum covers the padding before them too.
struct WeightPlace {
  uint64_t offset = 0;
  uint64_t checksum = 0;
};

void write_plan_file(const std::filesystem::path& path, PlanContents contents, const CpuBackend& cpu);

/// The schedule's FlatBuffer. Throws `Unsupported` for what a file cannot hold.
std::vector<uint8_t> encode_plan(const PlanContents& contents, std::span<const WeightPlace> places);

/// All indices of the result are in range, but it has no sources for its weights, and still needs the
/// three checks below, in their order. `users` are the operators that the caller supplies.
PlanContents decode_plan(std::span<const uint8_t> bytes, std::span<const OperatorPtr> users,
                         std::vector<WeightPlace>& places);

/// Throws unless the plan's parts fit together, so that other code may follow its indices and shapes.
void check_structure(const Plan& plan);

/// Infers every type again. It adds requirements for what only a run's dims can settle.
void check_types(Plan& plan);
/// `verify_plan`, and what the planner's own plans get right by construction.
void check_memory(const Plan& plan, const CpuBackend& cpu);

/// Calls `visit` for each kernel's read of a packed weight, in loops too, but not in bodies.
void for_each_packed_read(
    const Plan& plan,
    const std::function<void(const Step&, const KernelRequest&, size_t input, ValueId weight)>& visit);

/// Throws `InvalidArgument`, which calls the schedule damaged, unless the condition holds.
void expect_sound(bool holds, std::string_view fault);

}  // namespace inlay::exec
