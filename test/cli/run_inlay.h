#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/scratch_folder.h"

namespace inlay::test {

struct CommandResult {
  int status = 0;  ///< The exit status, or 128 plus the signal that killed it.
  std::string out;
  std::string err;

  /// Throws unless standard output is exactly one JSON value.
  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

/// The `inlay` command, or another `program`, running.
class InlayProcess {
 public:
  /// Each stream goes to its device if one is given, and is otherwise captured.
  explicit InlayProcess(std::vector<std::string> arguments, const std::string& error_device = "",
                        const std::string& output_device = "", const std::string& program = INLAY_CLI_PATH);

  void send_signal(int signal) const;
  CommandResult wait() const;

 private:
  ScratchFolder captured_;
  pid_t id_ = 0;
};

inline CommandResult run_inlay(std::vector<std::string> arguments) {
  return InlayProcess(std::move(arguments)).wait();
}

inline CommandResult run_program(const std::string& program, std::vector<std::string> arguments) {
  return InlayProcess(std::move(arguments), "", "", program).wait();
}

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

}  // namespace inlay::test
