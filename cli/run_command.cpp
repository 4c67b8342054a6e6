#include <algorithm>
#include <chrono>
#include <filesystem>

#include "commands.h"
#include "inlay/core/atomic_file.h"
#include "inlay/core/fail.h"
#include "inlay/report/profile.h"
#include "input_sets.h"
#include "progress.h"
#include "run_result.h"

namespace inlay::cli {
namespace {

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// Takes one executable through the sets of inputs.
class Runner {
 public:
  Runner(const RunArguments& arguments, const LoadedModel& loaded)
      : arguments_(arguments),
        graph_(*loaded.graph),
        model_(loaded.model),
        executable_(loaded.compile(loaded.options)) {}

  RunResult run(const std::vector<InputSet>& sets) {
    RunResult result;
    for (size_t i = 0; i < sets.size(); ++i) {
      progress_.show(fmt::format("set {}: reading, planning and running", i));
      const onnx::DataSet data = sets[i].read();
      run_once(data, sets[i].source);
      if (i == 0) {
        result.plan = executable_->summary();
        result.timed_runs = arguments_.repeat;
        if (arguments_.repeat > 0) result.median_ms = median(time_runs());
        if (arguments_.profile) result.costliest_steps = profile_runs(result.plan);
      }
      result.sets.push_back({sets[i].source, executable_->arena_bytes(), check_outputs(data)});
      if (arguments_.save) save_outputs(std::filesystem::path(*arguments_.save) / std::to_string(i));
    }
    result.plans = executable_->plan_count();
    return result;
  }

 private:
  void run_once(const onnx::DataSet& data, const std::string& source) try {
    for (size_t i = 0; i < model_.inputs.size(); ++i) {
      executable_->bind_input(model_.inputs[i].var, data.inputs[i]);
    }
    for (const onnx::NamedVar& output : model_.outputs) {
      if (const std::optional<TensorShape> shape = executable_->output_shape(output.var)) {
        executable_->bind_output(output.var, HostTensorND(CompNode(), *shape, output.var.dtype()));
      }
    }
    executable_->run();
  } catch (const InvalidArgument& error) {
    fail("{}: {}", source, error.what());
  }

  std::vector<double> time_runs() {
    using Clock = std::chrono::steady_clock;
    std::vector<double> times;
    times.reserve(arguments_.repeat);
    for (int i = 0; i < arguments_.repeat; ++i) {
      progress_.show(fmt::format("timed run {} of {}", i + 1, arguments_.repeat));
      const Clock::time_point start = Clock::now();
      executable_->run();
      times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
    return times;
  }

  // Runs of their own, so that the receivers cost the timed ones nothing.
  std::string profile_runs(const PlanSummary& plan) {
    constexpr int kMostRuns = 20;
    progress_.show("profiling");
    const report::Profile profile(graph_, plan);
    for (int i = 0; i < std::clamp(arguments_.repeat, 1, kMostRuns); ++i) executable_->run();
    write_file_atomically(*arguments_.profile, [&](std::ostream& out) { profile.write_chrome_trace(out); });
    return profile.costliest_steps();
  }

  std::vector<OutputResult> check_outputs(const onnx::DataSet& data) {
    std::vector<OutputResult> results;
    for (size_t i = 0; i < model_.outputs.size(); ++i) {
      const HostTensorND value = executable_->output(model_.outputs[i].var);
      OutputResult& result = results.emplace_back(OutputResult{model_.outputs[i].name, value.layout()});
      if (i < data.expected_outputs.size() && data.expected_outputs[i]) {
        result.comparison =
            onnx::compare(value, *data.expected_outputs[i], {.of_largest = arguments_.tolerance});
      }
    }
    return results;
  }

  void save_outputs(const std::filesystem::path& folder) {
    make_folder(folder);
    for (size_t i = 0; i < model_.outputs.size(); ++i) {
      onnx::write_npy(folder / fmt::format("output_{}.npy", i), executable_->output(model_.outputs[i].var));
    }
  }

  Progress progress_{"planning"};
  const RunArguments& arguments_;
  Graph& graph_;
  const onnx::Model& model_;
  std::unique_ptr<AsyncExecutable> executable_;
};

}  // namespace

ExitStatus run(const RunArguments& arguments) {
  const LoadedModel loaded(arguments);
  loaded.model.check_weight_files();
  const std::vector<InputSet> sets = input_sets(arguments, loaded);
  if (arguments.save) make_folder(*arguments.save);
  if (arguments.profile) check_writable(*arguments.profile);
  const RunResult result = Runner(arguments, loaded).run(sets);
  print_result(result, arguments.json);
  // With --json, standard output is the object alone.
  fmt::print(arguments.json ? stderr : stdout, "{}", result.costliest_steps);
  return result.matches().value_or(true) ? ExitStatus::kDone : ExitStatus::kNo;
}

}  // namespace inlay::cli
