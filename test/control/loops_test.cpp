#include <future>

#include "control/control_graph.h"

namespace inlay::test {
namespace {

class Loops : public ControlGraph {
 protected:
  /// Counts "x" up until it is at least "end".
  SymbolVar count_up() {
    const SymbolVar x = declare("x", {});
    const SymbolVar end = declare("end", {});
    return opr::loop({}, is_less(x, end), {x}, [&](SymbolVar, const SymbolVarArray& carried) {
      return opr::Iteration{.carried = {carried[0] + 1}, .condition = is_less(carried[0] + 1, end)};
    })[0];
  }

  static HostTensorND scalar(float value) { return tensor_of({}, Floats{value}); }

  /// A cancel that comes before the run has no effect, so it is repeated.
  template <class Runner>
  static void expect_cancelled(Runner& runner) {
    auto result = std::async(std::launch::async, [&] { runner.run(); });
    while (result.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) runner.cancel();
    EXPECT_THROW(result.get(), Cancelled);
  }
};

TEST_F(Loops, WithAShortKnownTripCountFoldAway) {
  const SymbolVar x = declare("x", {Dim::symbol("n")});
  Session session = compile(repeat(row_count(x), x, [](SymbolVar value) { return value * 2; }));
  EXPECT_EQ(run(session, {{"x", floats({1, 2, 3})}}), (Floats{8, 16, 24}));
  EXPECT_EQ(count_steps(session, "while"), 0);
}

TEST_F(Loops, HaveTheirBodyPlannedOnce) {
  const SymbolVar x = declare("x", {2});
  const auto increment = [](SymbolVar value) { return value + 1; };
  Session session = compile(repeat(declare_count("trips"), repeat(number(5000), x, increment), increment));
  for (const int64_t trips : {3, 0, -2, 100}) {
    const auto added = static_cast<float>(5000 + std::max<int64_t>(trips, 0));
    EXPECT_EQ(run(session, {{"x", floats({0, 1})}, {"trips", count(trips)}}), (Floats{added, added + 1}));
  }
  EXPECT_EQ(session.plan_count(), 1);
  const PlanSummary summary = session.summary();
  EXPECT_EQ(count_steps(session, "while"), 2);
  for (const PlanSummary::Step& step : summary.steps) EXPECT_LE(step.body.size(), 2);
  EXPECT_TRUE(summary.dynamic_tensors.empty());
}

TEST_F(Loops, StackScalarsWithoutABound) {
  Session session = compile(opr::loop(declare_count("trips"), {}, {}, [](SymbolVar i, const SymbolVarArray&) {
    return opr::Iteration{.scanned = {opr::TypeCvt::make(i, dtype::Float32())}};
  })[0]);
  EXPECT_EQ(run(session, {{"trips", count(5)}}), (Floats{0, 1, 2, 3, 4}));
  EXPECT_EQ(run(session, {{"trips", count(0)}}), Floats());
  EXPECT_EQ(run(session, {{"trips", count(1)}}), Floats{0});
}

TEST_F(Loops, RefuseAScannedValueWhoseShapeChanges) {
  const SymbolVar x = declare("x", {4});
  Session session =
      compile(opr::loop(declare_count("trips"), {}, {}, [&](SymbolVar i, const SymbolVarArray&) {
        return opr::Iteration{.scanned = {rows_between(x, i, number(4))}};
      })[0]);
  expect_error([&] { run(session, {{"x", floats({1, 2, 3, 4})}, {"trips", count(2)}}); },
               {"a scanned value must keep its shape", "iteration 1"});
  EXPECT_EQ(run(session, {{"trips", count(1)}}), (Floats{1, 2, 3, 4}));
}

// The trip count fixes the stack's room, and the input's shape puts the loop in a body that is folded again.
TEST_F(Loops, ThatEndEarlyAfterADataDependentShapeGiveOnlyTheirRows) {
  const SymbolVar x = declare("x", {4});
  const SymbolVar positive = opr::compress(x, is_less(x.make_scalar_dt(0), x), 0);
  const SymbolVar last = declare_count("last");
  Session session = compile(opr::loop(number(4), {}, {}, [&](SymbolVar i, const SymbolVarArray&) {
    const SymbolVar scaled = positive * opr::TypeCvt::make(i + 1, dtype::Float32());
    return opr::Iteration{.scanned = {opr::reduce_ax_sum(scaled, 0)}, .condition = is_less(i, last)};
  })[0]);
  EXPECT_EQ(run(session, {{"x", floats({1, -2, 3, 0})}, {"last", count(1)}}), (Floats{4, 8}));
  EXPECT_EQ(run(session, {{"last", count(9)}}), (Floats{4, 8, 12, 16}));
}

TEST_F(Loops, ScanSlicesOfEqualLength) {
  graph->options().max_dims = {{"n", 8}, {"m", 8}};
  const SymbolVar zero = opr::ImmutableTensor::make(*graph, scalar(0));
  Session session =
      compile(opr::scan({declare("a", {Dim::symbol("n")}), declare("b", {Dim::symbol("m")})}, {zero},
                        [](const SymbolVarArray& slices, const SymbolVarArray& carried) {
                          const SymbolVar sum = carried[0] + slices[0] * slices[1];
                          return opr::Iteration{{sum}, {sum}};
                        })[1]);
  EXPECT_EQ(run(session, {{"a", floats({1, 2, 3})}, {"b", floats({4, 5, 6})}}), (Floats{4, 14, 32}));
  expect_error([&] { run(session, {{"b", floats({4, 5, 6, 7})}}); }, {"the lengths of a scan's inputs"});
  EXPECT_EQ(run(session, {{"a", floats({})}, {"b", floats({})}}), Floats());
}

TEST_F(Loops, ThatNeverEndAreCancelledFromAnotherThread) {
  const SymbolVar y = count_up();
  for (const char* comp_node : {"cpu0", "sim0"}) {
    graph->options().default_comp_node = CompNode::load(comp_node);
    Session session = compile(y * 2);
    session.bind_input("x", scalar(0));
    session.bind_input("end", scalar(INFINITY));
    expect_cancelled(session);
    session.cancel();
    EXPECT_EQ(run(session, {{"end", scalar(3)}}), Floats{6}) << "a cancel between runs must have no effect";
  }
}

TEST_F(Loops, ThatNeverEndAreCancelledInAnExecutable) {
  HostTensorND result;
  const auto executable = graph->compile({copy_to(count_up(), result)});
  executable->bind_input(inputs[0].var, scalar(0));
  executable->bind_input(inputs[1].var, scalar(INFINITY));
  expect_cancelled(*executable);
  executable->bind_input(inputs[1].var, scalar(3));
  executable->run();
  EXPECT_EQ(values_of(result), Floats{3});
}

}  // namespace
}  // namespace inlay::test
