#include <fmt/core.h>

#include "advice.h"
#include "commands.h"
#include "inlay/core/atomic_file.h"
#include "inlay/report/page.h"
#include "inlay/report/report.h"
#include "inlay/report/wording.h"
#include "loaded_model.h"
#include "output.h"
#include "progress.h"

namespace inlay::cli {
namespace {

PlanSummary make_plan(const LoadedModel& loaded) {
  loaded.require_all_dims();
  const Progress progress("planning");
  return loaded.compile(loaded.options)->summary();
}

/// The model, and the flags that make its plan what it is.
std::string title_of(const std::string& model, const GraphOptions& options) {
  std::string title = short_path(model);
  const auto add = [&](const std::string& detail) { title += " \u00b7 " + detail; };
  for (const auto& [name, value] : options.fixed_dims) add(fmt::format("{} = {}", name, value));
  for (const auto& [name, value] : options.max_dims) add(fmt::format("{} \u2264 {}", name, value));
  if (options.memory_budget) add("budget " + report::rounded_bytes(*options.memory_budget));
  if (options.lean) add("lean");
  return title;
}

void print_advice(const std::vector<std::string>& advice) {
  if (!advice.empty()) fmt::print("What would help:\n");
  for (const std::string& sentence : advice) fmt::print("  {}\n", report::printable(sentence));
}

}  // namespace

ExitStatus run(const PlanArguments& arguments) {
  for (const auto& file : {arguments.csv, arguments.html}) {
    if (file) check_writable(*file);
  }
  const LoadedModel loaded(arguments);
  const PlanSummary plan = make_plan(loaded);
  if (arguments.csv) {
    write_file_atomically(*arguments.csv, [&](std::ostream& out) { report::write_csv(out, plan); });
  }
  // A person can read the plan while the advice is worked out. A program does not wait for any.
  if (!arguments.json) fmt::print("{}", report::to_text(plan));
  const bool wants_advice = !arguments.no_advice && (!arguments.json || arguments.html);
  const std::vector<std::string> advice = wants_advice ? advise(loaded, plan) : std::vector<std::string>();
  if (arguments.html) {
    write_file_atomically(*arguments.html, [&](std::ostream& out) {
      report::write_html(out, plan, title_of(arguments.model, loaded.options), advice);
    });
  }
  if (arguments.json) {
    fmt::print("{}\n", report::to_json(plan));
  } else {
    print_advice(advice);
  }
  return ExitStatus::kDone;
}

}  // namespace inlay::cli
