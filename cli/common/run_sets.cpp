#include "common/run_sets.h"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "common/progress.h"
#include "common/run_result.h"
#include "common/step_states.h"
#include "inlay/core/allocation_meter.h"
#include "inlay/core/error_context.h"
#include "inlay/core/events.h"
#include "inlay/core/fail.h"
#include "inlay/report/report.h"
#include "inlay/tensor_io/compare.h"
#include "inlay/tensor_io/npy.h"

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

onnx::Tolerance tolerance_for(DType dtype, const RunSettings& settings) {
  onnx::Tolerance tolerance;
  // About ten units in the last place.
  if (dtype == dtype::Float16()) tolerance = {.of_largest = 1e-2, .absolute = 1e-3};
  if (dtype == dtype::BFloat16()) tolerance = {.of_largest = 8e-2, .absolute = 8e-3};
  // No default loosens a stated tolerance, so that 0 asks for equal values.
  if (settings.tolerance) tolerance = {.of_largest = *settings.tolerance};
  if (settings.absolute_tolerance) tolerance.absolute = *settings.absolute_tolerance;
  return tolerance;
}

/// Takes one session through the sets of inputs.
class Runner {
 public:
  Runner(Session& session, const RunSettings& settings)
      : session_(session),
        settings_(settings),
        announcements_(session.event().register_receiver<event::ProcessMemory>(
            [this](const event::ProcessMemory& announced) { process_bytes_ = announced.process_bytes; })) {}

  RunResult run(std::span<const InputSet> sets, const Profiler& profiler, const PlanCheck& check_plan) {
    RunResult result;
    const GrowingStates growing = growing_states(session_);
    for (size_t i = 0; i < sets.size(); ++i) {
      progress_.show(fmt::format("set {}: reading, planning and running", i));
      unbind_inputs();
      RunData data = sets[i].read();
      const double first_ms = within(sets[i].source, [&] {
        bind_inputs(data);
        data.states = begin_step(session_, data.states, growing, i == 0);
        // A summary is large, so it comes and goes before the run takes its memory.
        if (i == 0) describe_plan(result, check_plan);
        trim_heap();
        return run_once();
      });
      if (i == 0) {
        // A bounded plan gives way to a fixed one if a reshape's entry turns out to be special.
        if (session_.plan_count() > 1) describe_plan(result, {});
        result.timed_runs = settings_.repeat;
        if (settings_.repeat > 0) result.median_ms = median(time_runs(data.states));
        if (profiler) {
          progress_.show("profiling");
          result.costliest_steps = profiler(session_, session_.summary(), [&] {
            write_states(session_, data.states);
            session_.run();
          });
        }
      }
      result.sets.push_back(
          {sets[i].source, session_.arena_bytes(), process_bytes_, first_ms, check_outputs(data)});
      if (settings_.save) save_outputs(std::filesystem::path(*settings_.save) / std::to_string(i));
    }
    result.plans = session_.plan_count();
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// So that two sets are never held at once.
  void unbind_inputs() {
    for (const Session::Port& input : session_.inputs()) session_.bind_input(input.name, HostTensorND());
  }

  void bind_inputs(const RunData& data) {
    for (size_t i = 0; i < session_.inputs().size(); ++i)
      session_.bind_input(session_.inputs()[i].name, data.inputs[i]);
  }

  void describe_plan(RunResult& result, const PlanCheck& check_plan) {
    const PlanSummary plan = session_.summary();
    result.plan = report::to_json_object(plan);
    result.plan_text = report::to_text(plan);
    if (check_plan) check_plan(plan);
  }

  /// Gives the run's time, without that of planning and of loading weights.
  double run_once() {
    Clock::time_point start;
    const auto timer = session_.event().register_receiver<event::CompSeqExecBeforeStart>(
        [&](const event::CompSeqExecBeforeStart&) { start = Clock::now(); });
    session_.run();
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }

  std::vector<double> time_runs(const StateReaders& starting_states) {
    std::vector<double> times;
    times.reserve(settings_.repeat);
    for (int i = 0; i < settings_.repeat; ++i) {
      progress_.show(fmt::format("timed run {} of {}", i + 1, settings_.repeat));
      write_states(session_, starting_states);
      const Clock::time_point start = Clock::now();
      session_.run();
      times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
    return times;
  }

  std::vector<OutputResult> check_outputs(const RunData& data) {
    std::vector<OutputResult> results;
    for (size_t i = 0; i < session_.outputs().size(); ++i) {
      const HostTensorND value = session_.output(session_.outputs()[i].name);
      OutputResult& result = results.emplace_back(OutputResult{session_.outputs()[i].name, value.layout()});
      if (i < data.expected_outputs.size() && data.expected_outputs[i]) {
        result.comparison =
            tensor_io::compare(value, data.expected_outputs[i], tolerance_for(value.dtype(), settings_));
      }
    }
    return results;
  }

  void save_outputs(const std::filesystem::path& folder) {
    make_folder(folder);
    for (const Session::Port& output : session_.outputs())
      tensor_io::write_npy(folder / fmt::format("output_{}.npy", output.number),
                           session_.output(output.name));
  }

  Progress progress_{"running"};
  Session& session_;
  const RunSettings& settings_;
  /// Of the plan that was announced last.
  std::optional<size_t> process_bytes_;
  EventBus::Subscription announcements_;
};

}  // namespace

void prepare_to_save(const RunSettings& settings) {
  if (settings.save) make_folder(*settings.save);
}

ExitStatus run_sets(Session& session, std::span<const InputSet> sets, const RunSettings& settings, bool json,
                    const Profiler& profiler, const PlanCheck& check_plan) {
  const RunResult result = Runner(session, settings).run(sets, profiler, check_plan);
  print_result(result, json);
  // With --json, standard output is the object alone.
  fmt::print(json ? stderr : stdout, "{}", result.costliest_steps);
  return result.matches().value_or(true) ? ExitStatus::kDone : ExitStatus::kNo;
}

}  // namespace inlay::cli
