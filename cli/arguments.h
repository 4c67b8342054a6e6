#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

namespace inlay::cli {

/// Text that the user asked for: the help or the version.
struct ShowText {
  std::string text;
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
using Command = std::variant<ShowText, PackArguments>;

/// Throws InvalidArgument for bad usage.
Command parse_arguments(int argc, const char* const* argv);

}  // namespace inlay::cli
