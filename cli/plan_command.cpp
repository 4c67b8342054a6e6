#include <fmt/format.h>

#include "advice.h"
#include "commands.h"
#include "common/output.h"
#include "common/progress.h"
#include "common/saved_plan.h"
#include "inlay/core/atomic_file.h"
#include "inlay/exec/dim_rule.h"
#include "inlay/exec/plan_residency.h"
#include "inlay/report/page.h"
#include "inlay/report/report.h"
#include "inlay/report/wording.h"
#include "loaded_model.h"
#include "pass_printer.h"

namespace inlay::cli {
namespace {

Session open_saved_plan(const PlanArguments& arguments) {
  refuse_planner_flags(arguments);
  if (!arguments.dims.empty()) refuse_for_saved_plan("--dim", arguments.model);
  return load_saved_plan(arguments, exec::kPlannerExtraBytes, /*check_weights=*/true);
}

Session make_plan(const LoadedModel& loaded, const PlanArguments& arguments, PassPrinter& printer) {
  loaded.require_all_dims();
  GraphOptions options = loaded.options;
  std::optional<Progress> progress;
  if (arguments.print_after.empty()) {
    progress.emplace("planning");
  } else {
    options.after_pass = std::bind_front(&PassPrinter::after_pass, &printer);
  }
  Session session = loaded.compile(options);
  printer.check_names();
  return session;
}

/// The model, and the flags that make its plan what it is.
std::string title_of(const ModelArguments& arguments, const Session& session) {
  const GraphOptions& options = arguments.options;
  std::string title = short_path(arguments.model);
  const auto add = [&](const std::string& detail) { title += " \u00b7 " + detail; };
  for (const auto& [name, value] : session.fixed_dims()) add(fmt::format("{} = {}", name, value));
  for (const auto& [name, value] : session.max_dims()) add(exec::DimRule(name, session).to_string());
  if (arguments.memory) add("memory " + report::rounded_bytes(*arguments.memory));
  if (arguments.device_memory) add("device memory " + report::rounded_bytes(*arguments.device_memory));
  if (options.memory_budget) add("budget " + report::rounded_bytes(*options.memory_budget));
  if (options.lean) add("lean");
  for (const auto& [output, input] : options.state) add(fmt::format("state {}={}", output, input));
  if (options.float16_state) add("float16 state");
  for (const std::string& output : options.last_position) add("last position of " + output);
  return title;
}

void print_advice(const std::vector<std::string>& advice) {
  if (!advice.empty()) fmt::print("What would help:\n");
  for (const std::string& sentence : advice) fmt::print("  {}\n", report::printable(sentence));
}

void print_as_json(const PlanArguments& arguments, Session& session, const PlanSummary& plan,
                   const PassPrinter& printer) {
  Json object = report::to_json_object(plan);
  if (arguments.print) object["schedule"] = session.schedule_text();
  if (!arguments.print_after.empty()) object["programs"] = printer.programs();
  print_json(object);
}

}  // namespace

ExitStatus run(const PlanArguments& arguments) {
  for (const auto& file : {arguments.csv, arguments.html}) {
    if (file) check_writable(*file);
  }
  PassPrinter printer(arguments);
  std::optional<LoadedModel> loaded;
  if (!is_meant_as_saved_plan(arguments.model)) loaded.emplace(arguments);
  Session session = loaded ? make_plan(*loaded, arguments, printer) : open_saved_plan(arguments);
  const PlanSummary plan = session.summary();
  warn_of_tensors_outside_budget(arguments, plan);
  if (arguments.csv) {
    write_file_atomically(*arguments.csv, [&](std::ostream& out) { report::write_csv(out, plan); });
  }
  if (arguments.print && !arguments.json) print_lines(session.schedule_text());
  // A person can read the plan while the advice is worked out. A program does not wait for any.
  const bool prints_report = !arguments.json && !arguments.print && arguments.print_after.empty();
  if (prints_report) fmt::print("{}", report::to_text(plan));
  const bool wants_advice = !arguments.no_advice && (prints_report || arguments.html);
  const std::vector<std::string> advice = wants_advice ? advise(loaded, plan) : std::vector<std::string>();
  if (arguments.html) {
    write_file_atomically(*arguments.html, [&](std::ostream& out) {
      report::write_html(out, plan, title_of(arguments, session), advice);
    });
  }
  if (arguments.json) print_as_json(arguments, session, plan, printer);
  if (prints_report) print_advice(advice);
  return ExitStatus::kDone;
}

}  // namespace inlay::cli
