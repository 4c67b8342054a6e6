// What a run that is refused, fails or is cancelled leaves of the state.

#include "state/state_graph.h"

namespace inlay::test {
namespace {

class FailedRun : public StateGraph {
 protected:
  /// "k" has room for 3 positions and "h" counts the runs.
  void expect_whole_after_refusal(Feed feed) {
    Session session = compile();
    feed["x"] = rows(2, 1);
    run_on(session, feed);
    expect_error([&] { session.run(); },
                 {"'past.k'", "(2, 4, 4)", "capacity of (2, 3, 4)", "give 'k' a higher bound"});
    EXPECT_EQ(positions(session, "k"), Floats(2, 1));
    EXPECT_EQ(held(session, "h"), Floats(4, 1));
    run_on(session, {{"x", rows(1, 2)}});
    EXPECT_EQ(positions(session, "k"), (Floats{1, 1, 2}));
    EXPECT_EQ(held(session, "h"), Floats(4, 2));
  }

  /// Appends to "k", writes over "h" and copies "m" afterwards. `last` is called before the final step.
  Session compile_three_states(const std::function<void()>& last) {
    const SymbolVar grown = keep("k", append(k, x));
    const SymbolVar counted = keep("h", h + 1);
    const SymbolVar m = declare("past.m", {4, 4});
    const SymbolVar all =
        opr::reduce_ax_sum(grown, 1) + counted + keep("m", opr::matmul(m, m) + 1).broadcast({2, 4, 4});
    const SymbolVar called = opr::CallbackInjector::make(all, [=](DeviceTensorND&) { last(); });
    give("y", opr::matmul(called, called));
    return compile();
  }

  static void expect_only_overwritten_state_lost(Session& session) {
    EXPECT_EQ(session.state_length(), 1);
    EXPECT_EQ(positions(session, "k"), Floats{1});
    EXPECT_EQ(held(session, "m"), Floats(16, 1));
    const std::vector<std::string> lost{"state 'past.h' was lost", "reset the state, or set it"};
    expect_error([&] { session.state("past.h"); }, lost);
    expect_error([&] { session.run(); }, lost);
    expect_error([&] { session.fork().state("past.h"); }, lost);
  }

  SymbolVar x = declare_rows();
  SymbolVar k = declare_cache("k", 3);
  SymbolVar h = declare("past.h", {4});
};

TEST_F(FailedRun, OverTheCapacityChangesNothing) {
  keep("k", append(k, x + keep("h", h + 1) * 0));
  expect_whole_after_refusal({});
  options().force_dynamic_alloc = true;
  expect_whole_after_refusal({});
}

TEST_F(FailedRun, OverTheCapacityChangesNothingWhenTheNextValueIsDynamic) {
  keep("h", h + 1);
  keep("k", opr::Concat::make({k * 1, x}, 1) + opr::reduce_ax_sum(k, 1) * 0);
  options().force_dynamic_alloc = true;
  expect_whole_after_refusal({});
}

TEST_F(FailedRun, OverTheCapacityChangesNothingWhenDataTellsTheLength) {
  const SymbolVar end = declare("end", {1}, dtype::Int64());
  keep("h", h + 1);
  keep("k", append(k, opr::slice(x, opr::integers(*graph, {0}), end, opr::integers(*graph, {1}))));
  expect_whole_after_refusal({{"end", tensor_of<int64_t>({1}, {2})}});
}

TEST_F(FailedRun, OverTheCapacityChangesNothingWhenBranchesGiveTheStates) {
  const SymbolVar c = declare_flag("c");
  const SymbolVar counted = choose(c, [&] { return h + 1; }, [&] { return h; });
  const auto grow = [&] { return append(k, x); };
  const SymbolVarArray both =
      opr::if_else(c, [&] { return SymbolVarArray{h + 1, grow()}; }, [&] { return SymbolVarArray{h, k}; });
  const SymbolVar end = declare("end", {1}, dtype::Int64());
  const SymbolVar by_data = opr::slice(grow(), opr::integers(*graph, {0}), end, opr::integers(*graph, {1}));
  for (const SymbolVarArray& next :
       {both, SymbolVarArray{counted, choose(c, grow, [&] { return k; })},
        SymbolVarArray{counted, choose(c, grow, grow)}, SymbolVarArray{counted, by_data}}) {
    outputs = {{"present.h", next[0]}, {"present.k", next[1]}};
    expect_whole_after_refusal({{"c", flag(true)}, {"end", tensor_of<int64_t>({1}, {9})}});
  }
}

TEST_F(FailedRun, LosesOnlyTheStateThatItWroteOver) {
  bool fails = false;
  Session session = compile_three_states([&] {
    if (fails) throw std::runtime_error("on purpose");
  });
  run_on(session, {{"x", rows(1, 1)}});
  fails = true;
  expect_error<std::exception>([&] { session.run(); }, {"on purpose"});
  expect_only_overwritten_state_lost(session);
  fails = false;
  session.set_state("past.h", filled({4}, 5));
  session.run();
  EXPECT_EQ(held(session, "h"), Floats(4, 6));
  EXPECT_EQ(positions(session, "k"), Floats(2, 1));
}

TEST_F(FailedRun, ThatIsCancelledLosesNoMore) {
  Session* to_cancel = nullptr;
  Session session = compile_three_states([&] {
    if (to_cancel) to_cancel->cancel();
  });
  run_on(session, {{"x", rows(1, 1)}});
  to_cancel = &session;
  EXPECT_THROW(session.run(), Cancelled);
  expect_only_overwritten_state_lost(session);

  // A first run has nothing to lose.
  session.reset_state();
  EXPECT_THROW(session.run(), Cancelled);
  EXPECT_EQ(held(session, "h"), Floats(4, 0));
  to_cancel = nullptr;
  session.run();
  EXPECT_EQ(held(session, "h"), Floats(4, 1));
  EXPECT_EQ(session.state_length(), 1);
}

TEST_F(FailedRun, LosesNothingWithoutInPlace) {
  options().seq_opt.enable_inplace = false;
  bool fails = false;
  Session session = compile_three_states([&] {
    if (fails) throw std::runtime_error("on purpose");
  });
  run_on(session, {{"x", rows(1, 1)}});
  fails = true;
  expect_error<std::exception>([&] { session.run(); }, {"on purpose"});
  EXPECT_EQ(held(session, "h"), Floats(4, 1));
  EXPECT_EQ(positions(session, "k"), Floats{1});
}

}  // namespace
}  // namespace inlay::test
