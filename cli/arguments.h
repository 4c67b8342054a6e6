#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace inlay::cli {

/// Text that the user asked for: the help or the version.
struct ShowText {
  std::string text;
};

using DimSettings = std::map<std::string, int64_t>;

/// What `plan` and `run` have in common.
struct ModelArguments {
  std::string model;
  DimSettings fixed_dims;
  DimSettings max_dims;
  int threads = 0;  ///< 0 means as many as the process has cores.
  bool reorder = true;
  bool no_reuse = false;
  std::vector<std::string> disabled;  ///< Names of techniques.
  std::string device = "cpu0";
  std::optional<int64_t> budget;
  bool lean = false;
  bool sweep = false;  ///< Only `plan` has this flag.
  bool json = false;
};

struct PlanArguments : ModelArguments {
  std::optional<std::string> csv;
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
