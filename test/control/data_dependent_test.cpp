// Shapes that follow from data: with a bound they are planned in advance, and without one during the run.

#include "control/control_graph.h"

namespace inlay::test {
namespace {

class DataDependent : public ControlGraph {
 protected:
  /// Twice the sum of the squares below the input "n", by way of tensors of that length.
  SymbolVar sum_of_squares() {
    const SymbolVar steps =
        opr::TypeCvt::make(opr::range(number(0), declare_count("n"), number(1)), dtype::Float32());
    return opr::reduce_ax_sum(opr::Concat::make({steps * steps, opr::relu(steps) * steps}, 0), 0);
  }
};

TEST_F(DataDependent, ChainAfterNonZeroLiesInTheArena) {
  const SymbolVar x = declare("x", {5});
  const SymbolVar kept = opr::compress(x, is_less(x.make_scalar_dt(0), x), 0);
  Session session = compile(opr::reduce_ax_sum(opr::Concat::make({kept * kept, kept}, 0), 0));
  EXPECT_TRUE(session.summary().dynamic_tensors.empty());
  EXPECT_TRUE(session.summary().process.bytes);
  EXPECT_EQ(run(session, {{"x", floats({1, -2, 3, 0, -1})}}), Floats{14});
  EXPECT_EQ(run(session, {{"x", floats({0, 0, 0, 0, 0})}}), Floats{0});
  EXPECT_EQ(run(session, {{"x", floats({1, 1, 1, 1, 1})}}), Floats{10});
}

TEST_F(DataDependent, TopKHasItsAxisAsABound) {
  const SymbolVar best = opr::TopK::make(declare("x", {4}), declare_count("k"), {}).values;
  Session session = compile(opr::reduce_ax_sum(best * best, 0));
  EXPECT_TRUE(session.summary().dynamic_tensors.empty());
  EXPECT_EQ(run(session, {{"x", floats({1, 4, 2, 3})}, {"k", count(2)}}), Floats{25});
  for (const int64_t k : {5, -1}) expect_error([&] { run(session, {{"k", count(k)}}); }, {std::to_string(k)});
  EXPECT_EQ(run(session, {{"k", count(0)}}), Floats{0});
}

TEST_F(DataDependent, RestWithoutABoundIsPlannedDuringTheRunAndCanBeSaved) {
  Session compiled = compile(sum_of_squares());
  EXPECT_NE(compiled.schedule_text().find("planned during the run"), std::string::npos);
  EXPECT_FALSE(compiled.summary().process.bytes);
  compiled.save(file);
  Session loaded = Session::load(file);
  for (Session* session : {&compiled, &loaded}) {
    EXPECT_EQ(run(*session, {{"n", count(4)}}), Floats{28});
    EXPECT_EQ(run(*session, {{"n", count(0)}}), Floats{0});
    EXPECT_EQ(run(*session, {{"n", count(3)}}), Floats{10});
  }
}

TEST_F(DataDependent, RestWithoutABoundRunsUnderABudgetThatItMisses) {
  graph->options().memory_budget = 0;
  Session session = compile(sum_of_squares());
  EXPECT_EQ(run(session, {{"n", count(100)}}), Floats{656'700});
}

TEST_F(DataDependent, RestThatPassesTheMemoryLimitIsRefusedAndLeavesTheSessionUsable) {
  graph->options().memory_limit = 64 << 20;
  Session session = compile(sum_of_squares());
  EXPECT_THROW(run(session, {{"n", count(1 << 28)}}), NotEnoughMemory);
  EXPECT_EQ(run(session, {{"n", count(4)}}), Floats{28});
}

}  // namespace
}  // namespace inlay::test
