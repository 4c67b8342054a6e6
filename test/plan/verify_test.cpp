// Each test corrupts a sound plan in one way, and the verifier must refuse it.

#include "inlay/exec/verify.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/cpu/backend.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/concat.h"
#include "inlay/plan/extract.h"
#include "inlay/plan/make_plan.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

class Verifier : public testing::Test {
 protected:
  Verifier() { graph->options().enable_fusion = false; }

  void make(const SymbolVarArray& outputs, const plan::ShapeChoice& symbols = {}) {
    plan::Targets targets;
    for (const SymbolVar output : outputs) targets.callbacks.push_back(output.node());
    Program program = plan::extract_program(*graph, targets);
    plan::ShapeChoice shapes = symbols;
    for (const ProgramInput& entry : program.inputs)
      shapes.inputs.push_back(shapes.resolve(entry.var->type().shape));
    plan::CompiledPlan compiled =
        plan::make_plan(std::move(program), shapes, graph->options(), cpu::backend(), cache);
    plan = std::move(compiled.plan);
    origins = std::move(compiled.origins.of_values);
  }

  ValueId id_of(SymbolVar var) const {
    return static_cast<ValueId>(std::ranges::find(origins, var.node()) - origins.begin());
  }
  exec::Value& value(SymbolVar var) { return plan.schedule.values.at(id_of(var)); }
  Chunk& chunk(SymbolVar var) { return plan.schedule.chunks.at(value(var).chunk); }

  void put_in_place(SymbolVar output, SymbolVar over) {
    value(output).sharing = Sharing::kOverwrite;
    value(output).chunk = value(over).chunk;
    value(output).region.offset = value(over).region.offset;
  }

  void expect_refusal(const std::string& fault) {
    expect_error<InternalError>([&] { exec::verify_plan(plan, cpu::backend()); }, {fault});
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  SymbolVar source = input(*graph, *counting({8, 8}));
  SymbolVar x = opr::Copy::make(source);
  WeightCache cache;
  exec::Plan plan;
  std::vector<const VarNode*> origins;
};

TEST_F(Verifier, RefusesAnOutputOverItsInput) {
  const SymbolVar y = opr::matmul(x, x);
  make({y});
  chunk(y).offset = chunk(x).offset;
  expect_refusal("overwritten while it may still be read");
  put_in_place(y, x);
  expect_refusal("not over an input that its operator offers");
}

TEST_F(Verifier, RefusesAPartialOverlapWithALaterRead) {
  const SymbolVar small = opr::exp(at(source, 0));
  make({opr::matmul(x, x) + small + x});
  chunk(small).offset = chunk(x).offset + 192;
  expect_refusal("overwritten");
}

TEST_F(Verifier, RefusesInPlaceBeforeASiblingViewIsRead) {
  const SymbolVar early = x.flatten() + 1;
  make({early.reshape({8, 8}) * at(x, 0)});
  put_in_place(early, x);
  value(early.reshape({8, 8})).chunk = value(x).chunk;
  expect_refusal("overwritten");
}

TEST_F(Verifier, RefusesInPlaceOverAnOverlappingOperand) {
  const SymbolVar y = x + opr::Dimshuffle::make(x, {1, 0});
  make({y});
  put_in_place(y, x);
  expect_refusal("overwritten while it is read");
}

TEST_F(Verifier, RefusesAWriteIntoTheCallersMemory) {
  const SymbolVar y = source + 1;
  make({y});
  put_in_place(y, source);
  expect_refusal("persistent");
}

TEST_F(Verifier, RefusesAWrongView) {
  const SymbolVar rows = interval(x, 0, 2, 6);
  const SymbolVar flat = opr::Dimshuffle::make(rows, {1, 0}).flatten();
  make({flat});
  const exec::Value sound = value(rows);
  value(rows).region.offset = 32;
  expect_refusal("does not view");
  value(rows) = sound;
  value(flat).sharing = Sharing::kView;
  value(flat).chunk = sound.chunk;
  value(flat).region.offset = sound.region.offset;
  expect_refusal("does not view");
}

TEST_F(Verifier, RefusesAPartOutOfItsPlaceAndReuseBetweenParts) {
  const SymbolVar between = opr::matmul(x, x);
  const SymbolVar right = opr::exp(between);
  const SymbolVar joined = opr::Concat::make({x, right}, 1);
  graph->options().seq_opt.enable_reorder = false;
  make({joined, opr::Copy::make(opr::Concat::make({joined, joined}, 0))});
  ASSERT_EQ(value(right).sharing, Sharing::kPart);
  const exec::Plan sound = plan;
  value(right).region.offset = value(right).region.offset - 4;
  expect_refusal("nor in its place in a concat");
  plan = sound;
  chunk(between).offset = chunk(joined).offset;
  expect_refusal("overwritten");
}

TEST_F(Verifier, RefusesChunksThatDoNotFit) {
  make({x});
  chunk(x).offset = 64;
  expect_refusal("outside the arena");
  plan.schedule.arenas[0].bytes *= 2;
  chunk(x).offset = 2;
  expect_refusal("misaligned");
  chunk(x).offset = 0;
  --*chunk(x).size;
  expect_refusal("does not fit");
}

TEST_F(Verifier, RefusesWhatHoldsOnlyAtSomeSizes) {
  const Dim n = Dim::symbol("n");
  const SymbolVar column = opr::Copy::make(opr::Input::make(*graph, dtype::Float32(), {n, 4}));
  const SymbolVar flat = opr::Dimshuffle::make(column, {1, 0}).flatten();
  make({flat}, {.symbols = {{"n", bounded_symbol("n", 3)}}});
  // Transposing moves nothing when n is 1.
  value(flat).sharing = Sharing::kView;
  value(flat).chunk = value(column).chunk;
  expect_refusal("does not view");
  chunk(column).size = 32;
  expect_refusal("does not fit");
}

TEST_F(Verifier, RefusesReuseOfAKeptVar) {
  const SymbolVar y = opr::Copy::make(opr::Copy::make(x));
  x.node()->add_flag(VarFlag::NO_MEM_RECLAIM);
  make({y});
  chunk(y).offset = chunk(x).offset;
  expect_refusal("must last");
}

TEST_F(Verifier, RefusesAMissingWaitAndReuseThatOnlyTheSequenceOrders) {
  graph->options().static_across_comp_nodes = true;
  const SymbolVar crossed = set_priority(opr::Copy::make(x, CompNode::load("cpu1")), -1);
  const SymbolVar later = set_priority(opr::exp(source), 1);
  make({crossed, later});
  ASSERT_NE(chunk(later).offset, chunk(x).offset);
  const exec::Plan sound = plan;
  chunk(later).offset = chunk(x).offset;
  expect_refusal("may still be read");

  plan = sound;
  for (exec::Step& step : plan.schedule.steps) step.waits.clear();
  expect_refusal("without waiting");
}

TEST_F(Verifier, AcceptsReuseOnceAWaitOrdersIt) {
  graph->options().static_across_comp_nodes = true;
  const SymbolVar back = opr::Copy::make(opr::Copy::make(x, CompNode::load("cpu1")), CompNode::load("cpu0"));
  make({back});
  EXPECT_EQ(chunk(back).offset, chunk(x).offset);
}

}  // namespace
}  // namespace inlay::test
