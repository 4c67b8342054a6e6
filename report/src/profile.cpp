#include "inlay/report/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>

#include "inlay/core/accelerator.h"
#include "inlay/core/events.h"
#include "inlay/report/json.h"
#include "inlay/report/wording.h"

namespace inlay::report {
namespace {

/// One call of a kernel. Times are in microseconds since the profile began.
struct Call {
  size_t step = 0;
  double start = 0;
  double length = 0;
  double flops = 0;
  double bytes = 0;
};

double amount(const Dim& figure, const DimValues& dims) {
  return figure.is_unknown() ? 0 : static_cast<double>(figure.evaluate(dims));
}

std::string rate_of(const Call& call) {
  if (call.length == 0 || call.bytes == 0) return "";
  const bool is_product = call.flops > 0;
  return fmt::format("{:.1f} {}", (is_product ? call.flops : call.bytes) / call.length / 1e3,
                     is_product ? "GFLOP/s" : "GB/s");
}

}  // namespace

struct Profile::State {
  using Clock = std::chrono::steady_clock;
  double now() const { return std::chrono::duration<double, std::micro>(Clock::now() - origin).count(); }

  PlanSummary plan;
  Clock::time_point origin = Clock::now();
  /// By step. Only that step's queue touches an entry.
  std::vector<double> started;
  std::vector<Call> calls;
  /// Last, so that they end before the rest goes.
  EventBus::Subscription before;
  EventBus::Subscription after;
};

Profile::Profile(Graph& graph, PlanSummary plan) : Profile(graph.event(), std::move(plan)) {}

Profile::Profile(EventBus& events, PlanSummary plan) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.plan = std::move(plan);
  state.started.resize(state.plan.steps.size());
  state.before = events.register_receiver<event::BeforeKernel>(
      [&state](const event::BeforeKernel& kernel) { state.started.at(kernel.step) = state.now(); });
  state.after = events.register_receiver<event::AfterKernel>([&state](const event::AfterKernel& kernel) {
    // An accelerator's kernel has only been started.
    if (Accelerator* const accelerator = Accelerator::of(kernel.comp_node)) accelerator->finish();
    const double start = state.started.at(kernel.step);
    const PlanSummary::Step& step = state.plan.steps[kernel.step];
    state.calls.push_back({kernel.step, start, state.now() - start, amount(step.flops, *kernel.dims),
                           amount(step.bytes, *kernel.dims)});
  });
}

Profile::~Profile() = default;

void Profile::write_chrome_trace(std::ostream& out) const {
  Json events = Json::array();
  std::map<CompNode, size_t> tracks;
  for (const PlanSummary::Arena& arena : state_->plan.arenas) {
    const size_t track = tracks.emplace(arena.comp_node, tracks.size()).first->second;
    events.push_back({{"name", "thread_name"},
                      {"ph", "M"},
                      {"pid", 0},
                      {"tid", track},
                      {"args", {{"name", arena.comp_node.to_string()}}}});
  }
  for (const Call& call : state_->calls) {
    const PlanSummary::Step& step = state_->plan.steps[call.step];
    events.push_back(
        {{"name", printable(step.name)},
         {"cat", printable(step.op)},
         {"ph", "X"},
         {"pid", 0},
         {"tid", tracks[step.comp_node]},
         {"ts", call.start},
         {"dur", call.length},
         {"args",
          {{"step", call.step}, {"flops", call.flops}, {"bytes", call.bytes}, {"rate", rate_of(call)}}}});
  }
  out << serialise({{"traceEvents", std::move(events)}}) << '\n';
}

std::string Profile::costliest_steps(size_t count) const {
  std::vector<Call> sums(state_->plan.steps.size());
  std::vector<double> times_called(sums.size());
  double total = 0;
  for (const Call& call : state_->calls) {
    Call& sum = sums[call.step];
    sum = {call.step, 0, sum.length + call.length, sum.flops + call.flops, sum.bytes + call.bytes};
    ++times_called[call.step];
    total += call.length;
  }
  std::erase_if(sums, [](const Call& sum) { return sum.length == 0; });
  std::ranges::stable_sort(sums, std::greater(), &Call::length);
  std::string text = fmt::format("The costliest of {}:\n", count_of(sums.size(), "kernel"));
  for (const Call& sum : std::span(sums).first(std::min(count, sums.size()))) {
    const PlanSummary::Step& step = state_->plan.steps[sum.step];
    text += fmt::format("  {:8.3f} ms {:5.1f}% {:>14}  {}: {}\n", sum.length / times_called[sum.step] / 1e3,
                        100 * sum.length / total, rate_of(sum), printable(step.op), printable(step.name));
  }
  return text;
}

}  // namespace inlay::report
