// The sequence optimiser, against least peaks that the tests find by themselves.

#include <algorithm>
#include <queue>
#include <random>
#include <unordered_set>

#include "inlay/opr/extern_call.h"
#include "inlay/opr/reduce.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

constexpr size_t kUnit = 64;

struct Task {
  std::vector<size_t> inputs;
  /// These two are in units.
  size_t size = 0;
  size_t scratch = 0;
  /// Over the first input, which then has the same size.
  bool in_place = false;
};
using Tasks = std::vector<Task>;

class TaskOp final : public CustomOperator {
 public:
  explicit TaskOp(Task task) : task_(std::move(task)) {}
  std::string_view name() const override { return "task"; }
  OperatorTraits traits() const override { return {.pure = true}; }
  VarTypes infer(InferContext&) const override { return {{dtype::Uint8(), {task_.size * kUnit}}}; }
  Dim workspace_bytes(std::span<const VarType>) const override { return task_.scratch * kUnit; }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return task_.in_place ? Forwarding{.overwrites = {{}}} : Forwarding{};
  }
  void execute(KernelContext&) const override { ADD_FAILURE() << "these graphs are only planned"; }

 private:
  Task task_;
};

// Level by level, which is breadth first. Sizes range over three orders of magnitude.
Tasks random_tasks(uint32_t seed) {
  std::mt19937 random(seed);
  const size_t count = 12 + random() % 21;
  const size_t widest = 2 + random() % 5;
  Tasks tasks;
  for (size_t level = 0, next = 0; tasks.size() < count; level = std::exchange(next, tasks.size())) {
    for (size_t width = 1 + random() % widest; width > 0 && tasks.size() < count; --width) {
      Task task{.size = (1 + random() % 3) << random() % 10,
                .scratch = random() % 8 == 0 ? random() % 200 : 0};
      if (next > 0) task.inputs.push_back(level + random() % (next - level));
      const size_t other = next > 0 ? random() % next : 0;
      if (next > 0 && random() % 3 == 0 && other != task.inputs[0]) task.inputs.push_back(other);
      task.in_place = next > 0 && random() % 4 == 0;
      if (task.in_place) task.size = tasks[task.inputs[0]].size;
      tasks.push_back(task);
    }
  }
  return tasks;
}

// Visits the sets of finished tasks in the order of the least peak that reaches them, with no shortcut.
size_t least_peak(const Tasks& tasks) {
  std::vector<uint64_t> readers(tasks.size());
  std::vector<uint64_t> needs(tasks.size());
  for (size_t id = 0; id < tasks.size(); ++id) {
    for (const size_t input : tasks[id].inputs) {
      readers[input] |= uint64_t{1} << id;
      needs[id] |= uint64_t{1} << input;
    }
  }
  // The least peak first, and then the largest set.
  std::priority_queue<std::pair<int64_t, uint64_t>> open;
  std::unordered_set<uint64_t> seen;
  for (open.emplace(0, 0);;) {
    const auto [minus_peak, done] = open.top();
    open.pop();
    if (done + 1 == uint64_t{1} << tasks.size()) return static_cast<size_t>(-minus_peak) * kUnit;
    if (!seen.insert(done).second) continue;
    size_t live = 0;
    for (size_t id = 0; id < tasks.size(); ++id)
      live += (done >> id & 1) && (readers[id] & ~done) ? tasks[id].size : 0;
    for (size_t id = 0; id < tasks.size(); ++id) {
      const uint64_t then = done | uint64_t{1} << id;
      if (then == done || (needs[id] & ~done)) continue;
      const bool overwrites = tasks[id].in_place && !(readers[tasks[id].inputs[0]] & ~then);
      const auto during = static_cast<int64_t>(live + tasks[id].scratch + (overwrites ? 0 : tasks[id].size));
      open.emplace(std::min(minus_peak, -during), then);
    }
  }
}

size_t planned_peak(const Tasks& tasks, const GraphOptions::SeqOpt& seq_opt = {}) {
  const auto graph = make_graph();
  graph->options().seq_opt = seq_opt;
  const SymbolVar source = input(*graph, *counting({1}));
  SymbolVarArray vars;
  ComputingGraph::OutputSpec outputs;
  for (const Task& task : tasks) {
    SymbolVarArray inputs;
    for (const size_t id : task.inputs) inputs.push_back(vars[id]);
    if (inputs.empty()) inputs.push_back(source);
    vars.push_back(inlay::apply(std::make_shared<TaskOp>(task), inputs)[0]);
    outputs.emplace_back(vars.back(), nullptr);
  }
  return graph->compile(outputs)->summary().lower_bound_bytes;
}

TEST(Order, RandomGraphsGetTheLeastPeak) {
  size_t improved = 0;
  for (uint32_t seed = 0; seed < 80; ++seed) {
    const Tasks tasks = random_tasks(seed);
    const size_t peak = planned_peak(tasks);
    ASSERT_EQ(peak, least_peak(tasks)) << seed;
    const size_t without_search = planned_peak(tasks, {.order_effort = 0});
    EXPECT_LE(without_search, planned_peak(tasks, {.enable_reorder = false}));
    improved += peak < without_search ? 1 : 0;
  }
  EXPECT_GT(improved, 25u);
}

// Branches that each swell and shrink, and are then joined. Those that shrink the most have to go first.
Tasks fan(size_t branches, uint32_t seed) {
  std::mt19937 random(seed);
  Tasks tasks = {{.size = 10}};
  for (size_t i = 0; i < branches; ++i) tasks.push_back({{0}, 1000 + random() % 1000});
  Task join{.size = 1};
  for (size_t i = 0; i < branches; ++i) {
    join.inputs.push_back(tasks.size());
    tasks.push_back({{1 + i}, 1 + random() % 200});
  }
  tasks.push_back(join);
  return tasks;
}

size_t least_peak_of_fan(const Tasks& tasks) {
  const size_t branches = tasks.size() / 2 - 1;
  std::vector<std::pair<size_t, size_t>> swell_and_rest;
  for (size_t i = 1; i <= branches; ++i) swell_and_rest.emplace_back(tasks[i].size, tasks[i + branches].size);
  std::ranges::sort(swell_and_rest, std::greater());
  size_t live = tasks[0].size;
  size_t peak = 0;
  for (size_t i = 0; i < branches; ++i) {
    const auto [swell, rest] = swell_and_rest[i];
    // The root dies with the last swell.
    const size_t root_freed = i + 1 == branches ? tasks[0].size : 0;
    peak = std::max({peak, live + swell, live - root_freed + swell + rest});
    live += rest;
  }
  return peak * kUnit;
}

TEST(Order, WidestGraphsOf32OperatorsAreStillExact) {
  for (uint32_t seed = 0; seed < 3; ++seed) {
    const Tasks tasks = fan(15, seed);
    EXPECT_LE(planned_peak(tasks), least_peak_of_fan(tasks)) << seed;
  }
}

TEST(Order, BeamTakesOverWhereTheExactSearchCannotFinish) {
  const Tasks tasks = fan(40, 1);
  const size_t peak = planned_peak(tasks);
  EXPECT_LT(peak, planned_peak(tasks, {.order_effort = 0}));
  EXPECT_LT(peak, least_peak_of_fan(tasks) * 11 / 10);
}

TEST(Order, ReductionsListedLastGoBeforeTheOverwrite) {
  constexpr size_t kMiB = 1 << 20;
  const auto graph = make_graph();
  SymbolVarArray activations = {input(*graph, tensor_of<float>({kMiB / 4}, Floats(kMiB / 4)))};
  for (int i = 0; i < 16; ++i) activations.push_back(activations.back() + 1);
  SymbolVar total = activations[0].make_scalar(0.F);
  for (int i = 16; i > 0; --i) total = total + opr::Reduce::make(activations[i], opr::Reduce::Mode::MAX, 0);
  HostTensorND result;
  const auto func = graph->compile({copy_to(total, result)});
  func->run();
  EXPECT_EQ(values_of(result), Floats{16 * 17 / 2.0F});
  EXPECT_LE(func->arena_bytes(), kMiB + 2048);
  graph->options().seq_opt.enable_reorder = false;
  EXPECT_GE(graph->compile({{total, {}}})->arena_bytes(), 16 * kMiB);
}

TEST(Order, PrioritiesAndSideEffectsComeBeforeMemory) {
  const auto graph = make_graph();
  const SymbolVar x = input(*graph, *counting({1}));
  std::string calls;
  const auto call = [&](char name, SymbolVar from, size_t size) {
    register_extern_function("note", [&calls, name](auto, auto) { calls += name; });
    return opr::ExternCall::make("note", {from}, {{dtype::Uint8(), {size * kUnit}}})[0];
  };
  const SymbolVar a = call('a', x, 10);
  const SymbolVar b = call('b', x, 10);
  const auto func = graph->compile({{call('c', a, 1), {}}, {call('d', b, 1), {}}});
  func->run();
  EXPECT_EQ(calls, "abcd");

  const SymbolVar wide = x.broadcast({1000});
  const SymbolVarArray swollen = {opr::exp(wide), opr::tanh(wide)};
  ComputingGraph::OutputSpec sums;
  for (const SymbolVar var : swollen)
    sums.emplace_back(opr::Reduce::make(var, opr::Reduce::Mode::SUM, 0), nullptr);
  EXPECT_LT(graph->compile(sums)->arena_bytes(), 4200u);
  for (const SymbolVar var : swollen) set_priority(var, -1);
  EXPECT_GT(graph->compile(sums)->arena_bytes(), 8000u);
}

}  // namespace
}  // namespace inlay::test
