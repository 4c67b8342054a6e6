#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#include "inlay/onnx/compare.h"
#include "inlay/report/json.h"

namespace inlay::cli {

struct OutputResult {
  std::string name;
  TensorLayout layout;
  /// Absent without an expected output.
  std::optional<onnx::Comparison> comparison;
};

struct SetResult {
  std::string source;
  size_t arena_bytes = 0;
  std::optional<size_t> process_bytes;
  /// Of its first run, without planning and loading.
  double ms = 0;
  std::vector<OutputResult> outputs;

  /// Absent if nothing was compared.
  std::optional<bool> matches() const;
};

/// What `inlay run` found. The plan and the time are those of the first set.
struct RunResult {
  /// The plan's report, as JSON and as text.
  report::Json plan;
  std::string plan_text;
  std::string costliest_steps;  ///< Empty without --profile.
  size_t plans = 0;
  size_t timed_runs = 0;
  std::optional<double> median_ms;
  std::vector<SetResult> sets;

  std::optional<bool> matches() const;
};

/// The result goes to standard output, and each output that differs is also named on standard error.
void print_result(const RunResult& result, bool json);

}  // namespace inlay::cli
