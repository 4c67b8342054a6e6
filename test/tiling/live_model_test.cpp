// The lifetimes, the order search and the tiling must count the same live bytes.

#include <random>

#include "inlay/cpu/backend.h"
#include "inlay/mem/classify.h"
#include "inlay/mem/forwarding.h"
#include "inlay/mem/relaxed_model.h"
#include "inlay/opr/concat.h"
#include "inlay/plan/extract.h"
#include "inlay/plan/make_plan.h"
#include "orders.h"
#include "passes.h"
#include "support/graphs.h"
#include "tiling/rematerialise.h"

namespace inlay::test {
namespace {

// All sizes are multiples of the alignment, so padded and unpadded sizes are equal.
constexpr size_t kUnit = 64;
constexpr uint32_t kSeeds = 60;

using Bytes = std::vector<size_t>;

/// Produces `size` units. With a size of 0 it keeps its first input's shape, and may overwrite that input.
class SizedOp final : public CustomOperator {
 public:
  SizedOp(size_t size, size_t scratch) : size_(size), scratch_(scratch) {}
  std::string_view name() const override { return "sized"; }
  OperatorTraits traits() const override { return {.pure = true}; }
  VarTypes infer(InferContext& context) const override {
    return {{dtype::Uint8(), size_ == 0 ? context.input(0).shape : Dims{size_ * kUnit}}};
  }
  Dim workspace_bytes(std::span<const VarType>) const override { return scratch_ * kUnit; }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return size_ == 0 ? Forwarding{.overwrites = {{}}} : Forwarding{};
  }
  void execute(KernelContext&) const override { ADD_FAILURE() << "these graphs are only planned"; }

 private:
  size_t size_;
  size_t scratch_;
};

SymbolVar sized(const SymbolVarArray& inputs, size_t size, size_t scratch = 0) {
  return inlay::apply(std::make_shared<SizedOp>(size, scratch), inputs)[0];
}

plan::Draft plan_of(ComputingGraph& graph, const SymbolVarArray& outputs) {
  plan::Targets targets;
  for (const SymbolVar output : outputs) targets.callbacks.push_back(output.node());
  Program program = plan::extract_program(graph, targets);
  plan::ShapeChoice shapes;
  for (const ProgramInput& entry : program.inputs) shapes.inputs.push_back(entry.var->type().shape);
  WeightCache cache;
  return plan::make_draft(std::move(program), shapes, graph.options(), {cpu::backend(), cache});
}

/// A random graph with views, overwrites, scratch and kept vars, planned in a random order.
struct RandomPlan {
  RandomPlan(uint32_t seed, bool has_concats) {
    std::mt19937 random(seed);
    const auto one_in = [&](uint32_t count) { return random() % count == 0; };
    SymbolVarArray vars{sized({input(*graph, *counting({1}))}, 4)};
    std::vector<bool> is_read(1);
    const auto read = [&](size_t index) {
      is_read[index] = true;
      return one_in(3) ? vars[index].reshape({2, -1}) : vars[index];
    };
    while (vars.size() < 24) {
      const size_t first = random() % vars.size();
      const size_t second = random() % vars.size();
      SymbolVarArray inputs{read(first)};
      if (second != first && one_in(2)) inputs.push_back(read(second));
      const size_t size = one_in(3) ? 0 : 1 + random() % 50;
      SymbolVar var = sized(inputs, size, one_in(5) ? random() % 30 : 0);
      set_priority(var, static_cast<int>(random() % 8));
      if (has_concats && size > 0 && one_in(3)) var = opr::Concat::make({var, sized(inputs, 7)}, 0);
      if (one_in(12)) var.node()->add_flag(VarFlag::NO_MEM_RECLAIM);
      vars.push_back(var);
      is_read.push_back(false);
    }
    SymbolVarArray outputs;
    for (size_t index = 0; index < vars.size(); ++index) {
      if (!is_read[index] || one_in(6)) outputs.push_back(vars[index]);
    }
    plan = plan_of(*graph, outputs);
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  plan::Draft plan;
};

/// What the packer is asked to hold at each step, scratch included.
Bytes packed_bytes(const plan::Draft& plan) {
  return mem::live_bytes(plan.storage.chunks, plan.steps.size(),
                         [](const mem::Chunk& chunk) { return mem::footprint(chunk, {}); });
}

Bytes counted_bytes(const mem::LiveModel& model) {
  return mem::count_live_bytes(model, mem::find_chunk_uses(model)).during;
}

/// The plan's storage with its parts and views, but without its overwrites.
mem::StorageMap before_overwrites(const plan::Draft& plan) {
  std::set<ValueId> no_parts;
  for (ValueId id = 0; id < plan.storage.bindings.size(); ++id) {
    if (plan.storage.bindings[id].kind != mem::Binding::Kind::kPart) no_parts.insert(id);
  }
  const mem::StorageMap separate = mem::classify_storage(plan.program, {});
  return mem::forward_views(plan.program, mem::forward_parts(plan.program, separate, no_parts), true);
}

TEST(LiveModel, CountsViewsOverwritesScratchAndKeptVars) {
  const auto graph = make_graph();
  const SymbolVar kept = sized({input(*graph, *counting({1}))}, 1);
  kept.node()->add_flag(VarFlag::NO_MEM_RECLAIM);
  const SymbolVar viewed = sized({kept}, 10, 100).reshape({10, kUnit});
  const plan::Draft plan = plan_of(*graph, {sized({sized({viewed}, 0)}, 1000)});
  // The input, `kept`, the step with scratch, the view, the overwrite, the last operator and the callback.
  Bytes expected{0, 1, 111, 11, 11, 1011, 1001};
  for (size_t& bytes : expected) bytes *= kUnit;
  EXPECT_EQ(packed_bytes(plan), expected);
  EXPECT_EQ(counted_bytes(mem::model_live_bytes(plan.program, plan.storage, {})), expected);
  EXPECT_EQ(counted_bytes(mem::relax(plan.program, plan.storage, BoundMethod::kTight).model), expected);
}

TEST(LiveModel, ForeseesTheLifetimesBeforeOverwritesAreGranted) {
  std::map<mem::Binding::Kind, size_t> seen;
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    const RandomPlan random(seed, true);
    const plan::Draft& plan = random.plan;
    const mem::StorageMap shared = before_overwrites(plan);
    mem::LiveModel model = mem::model_live_bytes(plan.program, shared, {});
    mem::add_possible_overwrites(model, plan.program, shared);
    ASSERT_EQ(counted_bytes(model), packed_bytes(plan)) << seed;
    for (const mem::Binding& binding : plan.storage.bindings) ++seen[binding.kind];
  }
  using enum mem::Binding::Kind;
  for (const mem::Binding::Kind kind : {kView, kOverwrite, kPart}) EXPECT_GT(seen[kind], kSeeds / 2);
}

TEST(LiveModel, OrderSearchAgreesWithTheLifetimes) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    const RandomPlan random(seed, true);
    const plan::Draft& plan = random.plan;
    plan::NodeOrder operators;
    for (size_t step = 0; step < plan.steps.size(); ++step) {
      if (plan::is_operator(plan.program.nodes[step])) operators.push_back(step);
    }
    const plan::OrderProblem problem =
        plan::make_order_problem(plan.program, before_overwrites(plan), operators, random.graph->options());
    const Bytes expected = packed_bytes(plan);
    int64_t live = 0;
    for (uint32_t task = 0; task < operators.size(); ++task) {
      const plan::TaskEffect effect = effect_of(problem, task, [&](uint32_t other) { return other < task; });
      ASSERT_EQ(static_cast<size_t>(live + effect.during), expected[operators[task]]) << seed << " " << task;
      live += effect.after;
    }
  }
}

TEST(LiveModel, TilingAgreesWithTheLifetimes) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    const RandomPlan random(seed, false);
    const plan::TilingGraph graph = make_tiling_graph(random.plan, random.graph->options());
    ASSERT_EQ(graph.live.during, packed_bytes(random.plan)) << seed;
  }
}

// The relaxed model counts each part of a concat from its own birth, and a plan counts the whole result from
// its first part on.
TEST(LiveModel, TilingNeverCountsMoreForConcats) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    const RandomPlan random(seed, true);
    const plan::TilingGraph graph = make_tiling_graph(random.plan, random.graph->options());
    ASSERT_TRUE(std::ranges::equal(graph.live.during, packed_bytes(random.plan), std::less_equal())) << seed;
  }
}

TEST(LiveModel, RematerialisingGivesTheModelOfTheNewProgram) {
  size_t variants = 0;
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    const RandomPlan random(seed, true);
    const plan::TilingGraph graph = make_tiling_graph(random.plan, random.graph->options());
    for (const plan::TilingGraph& variant : find_rematerialisations(graph, 0, graph.operations.size())) {
      const mem::StorageMap storage = mem::classify_storage(variant.program, {});
      const mem::RelaxedModel fresh = mem::relax(variant.program, storage, BoundMethod::kTight);
      ASSERT_EQ(variant.live.during, counted_bytes(fresh.model)) << seed;
      ++variants;
    }
  }
  EXPECT_GT(variants, kSeeds);
}

}  // namespace
}  // namespace inlay::test
