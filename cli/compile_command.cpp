#include <filesystem>

#include "commands.h"
#include "common/output.h"
#include "common/progress.h"
#include "inlay/core/atomic_file.h"
#include "inlay/core/fail.h"
#include "inlay/report/report.h"
#include "inlay/report/wording.h"
#include "loaded_model.h"

namespace inlay::cli {
namespace {

/// Also by a link, or by another spelling of the path.
void refuse_to_replace(const std::filesystem::path& source, std::string_view role,
                       const std::string& output) {
  std::error_code no_such_file;
  if (std::filesystem::equivalent(source, output, no_such_file)) {
    fail("--output {} would write over {}; name another file", output, role);
  }
}

PlanSummary plan_and_save(const LoadedModel& loaded, const std::string& output) {
  Progress progress("planning");
  GraphOptions options = loaded.options;
  options.for_saving = true;
  Session session = loaded.compile(options);
  PlanSummary plan = session.summary();
  progress.show("packing and writing the weights");
  session.save(output);
  return plan;
}

}  // namespace

ExitStatus run(const CompileArguments& arguments) {
  refuse_to_replace(arguments.model, "the model", arguments.output);
  check_writable(arguments.output);
  if (Session::is_saved_plan(arguments.model)) {
    fail("{} is a saved plan already; compile takes an ONNX file", arguments.model);
  }
  const LoadedModel loaded(arguments);
  for (const onnx::WeightFile& file : loaded.model.weight_files) {
    refuse_to_replace(file.path, "the model's weights", arguments.output);
  }
  loaded.require_all_dims();
  loaded.model.check_weight_files();
  const PlanSummary plan = plan_and_save(loaded, arguments.output);
  warn_of_tensors_outside_budget(arguments, plan);

  // A pipe or a device has no size.
  std::error_code no_size;
  const uintmax_t bytes = std::filesystem::file_size(arguments.output, no_size);
  if (arguments.json) {
    Json object = report::to_json_object(plan);
    object["output"] = arguments.output;
    object["file_bytes"] = no_size ? Json() : Json(bytes);
    print_json(object);
  } else {
    fmt::print("{}Wrote {}{}.\n", report::to_text(plan), report::printable(arguments.output),
               no_size ? "" : fmt::format(" ({})", report::rounded_bytes(bytes)));
  }
  return ExitStatus::kDone;
}

}  // namespace inlay::cli
