#pragma once

#include <string>
#include <vector>

#include "arguments.h"
#include "common/output.h"

namespace inlay::cli {

/// Shows the program after the passes that --print-after names. Text is printed at once, so that it is there
/// also if a later pass fails.
class PassPrinter {
 public:
  explicit PassPrinter(const PlanArguments& arguments) : arguments_(arguments) {}

  /// For `GraphOptions::after_pass`.
  void after_pass(std::string_view pass, const std::string& program);
  /// Throws, listing the passes that ran, if a name was none of them.
  void check_names() const;
  /// With --json: each program, by its pass.
  const Json& programs() const { return programs_; }

 private:
  const PlanArguments& arguments_;
  std::vector<std::string> passes_;
  Json programs_ = Json::object();
};

}  // namespace inlay::cli
