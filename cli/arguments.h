#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "inlay/plan/options.h"

namespace inlay::cli {

/// Text that the user asked for: the help or the version.
struct ShowText {
  std::string text;
};

using DimSettings = std::map<std::string, int64_t>;

/// What `plan` and `run` have in common.
struct ModelArguments {
  std::string model;
  GraphOptions options;
  bool json = false;
};

struct PlanArguments : ModelArguments {
  std::optional<std::string> csv;
  std::optional<std::string> html;
  bool no_advice = false;
};

struct RunArguments : ModelArguments {
  std::vector<std::string> data;
  std::vector<std::string> inputs;  ///< Each is NAME=FILE.
  std::optional<std::string> save;
  std::optional<std::string> profile;
  int repeat = 1;
  double tolerance = 1e-4;
};

struct OpsArguments {
  bool opsets = false;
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
using Command = std::variant<ShowText, PlanArguments, RunArguments, OpsArguments, PackArguments>;

/// Throws InvalidArgument for bad usage.
Command parse_arguments(int argc, const char* const* argv);

}  // namespace inlay::cli
