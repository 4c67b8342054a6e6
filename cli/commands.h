#pragma once

#include "arguments.h"

namespace inlay::cli {

enum class ExitStatus {
  kDone = 0,
  kNo = 1,  ///< The answer is no.
  kBadInput = 2,
  kUnsupported = 3,
  kBug = 4,
};

// A command prints its result, also when the answer is no. It leaves errors to `main`, by throwing them:
// with --json, before it has printed anything on standard output.

ExitStatus run(const ShowText& arguments);
ExitStatus run(const PlanArguments& arguments);
ExitStatus run(const RunArguments& arguments);
ExitStatus run(const OpsArguments& arguments);
ExitStatus run(const PackArguments& arguments);

}  // namespace inlay::cli
