#include <fmt/core.h>

#include "commands.h"
#include "inlay/core/atomic_file.h"
#include "inlay/report/report.h"
#include "loaded_model.h"

namespace inlay::cli {

ExitStatus run(const PlanArguments& arguments) {
  if (arguments.csv) check_writable(*arguments.csv);
  const LoadedModel loaded(arguments);
  loaded.require_all_dims();
  const PlanSummary plan = loaded.compile()->summary();
  if (arguments.csv) {
    write_file_atomically(*arguments.csv, [&](std::ostream& out) { report::write_csv(out, plan); });
  }
  fmt::print("{}", arguments.json ? report::to_json(plan) + '\n' : report::to_text(plan));
  return ExitStatus::kDone;
}

}  // namespace inlay::cli
