#pragma once

#include <functional>

namespace inlay::cli {

enum class ExitStatus {
  kDone = 0,
  kNo = 1,  ///< The answer is no.
  kBadInput = 2,
  kUnsupported = 3,
  kBug = 4,
};

/// The body of a `main`: reports whatever `command` throws, and returns the process's exit status.
int run_as_main(int argc, const char* const* argv, const std::function<ExitStatus()>& command);

}  // namespace inlay::cli
