#pragma once

#include "arguments.h"
#include "common/exit_status.h"

namespace inlay::cli {

// A command prints its result, also when the answer is no. It leaves errors to `main`, by throwing them:
// with --json, before it has printed anything on standard output.

ExitStatus run(const ShowText& arguments);
ExitStatus run(const PlanArguments& arguments);
ExitStatus run(const CompileArguments& arguments);
ExitStatus run(const RunArguments& arguments);
ExitStatus run(const OpsArguments& arguments);
ExitStatus run(const DevicesArguments& arguments);
ExitStatus run(const PackArguments& arguments);

}  // namespace inlay::cli
