#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/settings.h"
#include "inlay/plan/options.h"

namespace inlay::cli {

/// What `plan`, `compile` and `run` have in common.
struct ModelArguments : SessionSettings {
  /// Without what `SessionSettings` holds.
  GraphOptions options;
  /// Those flags given that only the planner can follow, so that a saved plan must refuse them.
  std::vector<std::string> planner_flags;
};

struct PlanArguments : ModelArguments {
  std::optional<std::string> csv;
  std::optional<std::string> html;
  bool no_advice = false;
  bool print = false;
  std::vector<std::string> print_after;
};

struct CompileArguments : ModelArguments {
  std::string output;
};

struct RunArguments : ModelArguments, RunSettings {
  std::vector<std::string> data;
  std::optional<std::string> profile;
};

struct OpsArguments {
  bool opsets = false;
};

struct DevicesArguments {
  bool json = false;
};

struct PackArguments {
  std::string input;
  std::optional<std::string> output;
  std::optional<std::string> html;
  std::optional<int64_t> capacity;
  std::optional<std::chrono::duration<double>> timeout;
  std::optional<int64_t> effort;
  int threads = 1;
  bool minimize = false;
  bool announce_validation = false;
  bool print_solution = false;
  bool json = false;
};

/// Each alternative has an overload of `run` in commands.h.
using Command = std::variant<ShowText, PlanArguments, CompileArguments, RunArguments, OpsArguments,
                             DevicesArguments, PackArguments>;

/// Throws InvalidArgument for bad usage.
Command parse_arguments(int argc, const char* const* argv);

}  // namespace inlay::cli
