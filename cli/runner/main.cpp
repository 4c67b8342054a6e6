// inlay-run: runs saved plans, and links neither the planner nor ONNX.

#include "common/made_up_set.h"
#include "common/run_sets.h"
#include "common/saved_plan.h"
#include "common/shared_flags.h"
#include "inlay/core/fail.h"
#include "runner/hand_over.h"

namespace inlay::cli {
namespace {

ExitStatus run(const ShowText& arguments) {
  fmt::print("{}", arguments.text);
  return ExitStatus::kDone;
}

ExitStatus run(const RunnerArguments& arguments) {
  if (arguments.model.ends_with(".onnx") && !is_meant_as_saved_plan(arguments.model)) {
    fail("inlay-run takes only saved plans; make one with: inlay compile {} --output FILE.inlay",
         arguments.model);
  }
  Session session = load_saved_plan(arguments);
  const bool has_own_inputs = !arguments.inputs.empty();
  check_made_up_dims(session, arguments, has_own_inputs);
  const InputSet set =
      has_own_inputs ? set_from_npy_files(arguments.inputs, session) : made_up_set(session, arguments.dims);
  prepare_to_save(arguments);
  return run_sets(session, {&set, 1}, arguments, arguments.json);
}

}  // namespace
}  // namespace inlay::cli

int main(int argc, char** argv) {
  using namespace inlay::cli;
  if (argc > 0) hand_over_opencl_plans({argv + 1, argv + argc});
  return run_as_main(argc, argv, [&] {
    return std::visit([](const auto& arguments) { return run(arguments); },
                      parse_runner_arguments(argc, argv));
  });
}
