// Where a state's values lie, and what they cost.

#include "state/state_graph.h"

namespace inlay::test {
namespace {

using StateMemory = StateGraph;

TEST_F(StateMemory, CacheGrowsWhereItLies) {
  give("y", opr::reduce_ax_sum(keep("k", append(declare_cache("k", 8), declare_rows())), 1));
  Session session = compile();
  run(session, {{"x", rows(2, 1)}});
  const std::byte* const address = session.state("past.k").raw_ptr();
  EXPECT_EQ(run(session, {{"x", rows(3, 2)}}), Floats(8, 8));
  EXPECT_EQ(positions(session, "k"), (Floats{1, 1, 2, 2, 2}));
  session.truncate_state(1);
  EXPECT_EQ(run(session, {{"x", rows(1, 5)}}), Floats(8, 6));
  EXPECT_EQ(session.state("past.k").raw_ptr(), address);
  session.reset_state();
  EXPECT_EQ(run(session, {}), Floats(8, 5));
  EXPECT_EQ(session.state("past.k").raw_ptr(), address);
  EXPECT_EQ(session.plan_count(), 1);
  EXPECT_EQ(mentions(session, "appended in a state"), 1);
}

TEST_F(StateMemory, CapacityCountsAsStateAndNotAsArena) {
  give("y", opr::reduce_ax_sum(keep("k", append(declare_cache("k", 8), declare_rows() * 2)), 1));
  Session small = compile();
  options().max_dims["k"] = 1 << 20;
  Session large = compile();
  EXPECT_EQ(small.summary().state_bytes, 8 * 32);
  EXPECT_EQ(large.summary().state_bytes, 32 << 20);
  EXPECT_LT(large.arena_bytes(), 64 << 10);
  EXPECT_EQ(large.summary().io_bytes, small.summary().io_bytes);
  const size_t growth = large.summary().process.bytes.value() - small.summary().process.bytes.value();
  EXPECT_GE(growth, (32 << 20) - 8 * 32);
  EXPECT_LT(growth, 33 << 20);

  options().memory_limit = 40 << 20;
  expect_error<NotEnoughMemory>([&] { compile().arena_bytes(); }, {"32.0 MiB of state"});
  options().float16_state = true;
  EXPECT_EQ(compile().summary().state_bytes, 16 << 20);
}

TEST_F(StateMemory, BranchesAppendInPlace) {
  const SymbolVar cache = declare_cache("k", 1 << 16);
  const SymbolVar x = declare_rows();
  const SymbolVar inner = declare_flag("inner");
  keep("k", choose(
                declare_flag("outer"),
                [&] { return choose(inner, [&] { return append(cache, x); }, [&] { return cache; }); },
                [&] { return append(cache, x * 2); }));
  Session session = compile();
  run_on(session, {{"x", rows(1, 1)}, {"outer", flag(true)}, {"inner", flag(true)}});
  run_on(session, {{"inner", flag(false)}});
  run_on(session, {{"outer", flag(false)}});
  EXPECT_EQ(positions(session, "k"), (Floats{1, 2}));
  EXPECT_LT(session.arena_bytes(), 1024);
  EXPECT_EQ(mentions(session, "appended in a state"), 2);
}

TEST_F(StateMemory, StateThatIsPassedThroughIsNotCopied) {
  const SymbolVar table = keep("t", declare("past.t", {64, 4}));
  give("y", opr::gather(table, declare_count("row"), 0));
  Session session = compile();
  session.set_state("past.t", filled({64, 4}, 3));
  EXPECT_EQ(run(session, {{"row", count(9)}}), Floats(4, 3));
  EXPECT_EQ(held(session, "t"), Floats(256, 3));
  EXPECT_EQ(session.arena_bytes(), 0);
  EXPECT_EQ(count_steps(session, "copy"), 0);
}

// Merged Whisper decoders make the encoder's keys in one branch, and give an empty tensor in the other.
TEST_F(StateMemory, BranchThatReadsAStateAndGivesAnEmptyTensorKeepsIt) {
  const SymbolVar keys = declare("past.k", {2, Dim::symbol("frames"), 4});
  const SymbolVar x = declare_rows();
  const SymbolVar is_first = declare_flag("first");
  const SymbolVar is_live = declare_flag("live");
  const auto fill = [&] { return SymbolVarArray{x * 2, opr::reduce_ax_sum(x * 2, 1)}; };
  const auto use = [&] { return SymbolVarArray{weights({0, 0, 4}), opr::reduce_ax_sum(keys, 1)}; };
  const auto decode = [&] { return opr::if_else(is_first, fill, use); };
  options().max_dims["frames"] = 3;
  for (const SymbolVarArray& results : {decode(), opr::if_else(is_live, decode, use)}) {
    outputs = {{"present.k", results[0]}, {"y", results[1]}};
    Session session = compile();
    EXPECT_EQ(run(session, {{"x", rows(3, 1)}, {"first", flag(true)}, {"live", flag(true)}}), Floats(8, 6));
    for (int step = 0; step < 2; ++step)
      EXPECT_EQ(run(session, {{"x", rows(3, 9)}, {"first", flag(false)}}), Floats(8, 6));
    EXPECT_EQ(positions(session, "k"), Floats(3, 2));
    EXPECT_EQ(count_steps(session, "copy"), 0);
  }
}

TEST_F(StateMemory, FixedStateIsWrittenOverAfterItsReaders) {
  const SymbolVar h = declare("past.h", {4, 4});
  keep("h", h + 1);
  give("y", opr::matmul(opr::Dimshuffle::make(h, {1, 0}), h));
  Session session = compile();
  for (const float expected : {0, 4, 16}) EXPECT_EQ(run(session, {}), Floats(16, expected));
  EXPECT_EQ(mentions(session, "over an input in a state"), 1);
  EXPECT_EQ(session.arena_bytes(), 0);

  options().seq_opt.enable_inplace = false;
  session = compile();
  for (const float expected : {0, 4, 16}) EXPECT_EQ(run(session, {}), Floats(16, expected));
  EXPECT_EQ(mentions(session, "over an input in a state"), 0);
}

TEST_F(StateMemory, FixedStateIsNotWrittenOverWhileItIsNeeded) {
  const SymbolVar h = declare("past.h", {2, 2});
  const SymbolVar transposed = opr::Dimshuffle::make(h, {1, 0});
  const SymbolVar raised = h + 1;
  const std::vector<std::pair<SymbolVar, Floats>> cases = {{h + transposed, {2, 5, 5, 8}},
                                                           {transposed, {1, 3, 2, 4}},
                                                           {opr::matmul(h, h), {7, 10, 15, 22}},
                                                           {raised, {2, 3, 4, 5}}};
  for (const auto& [next, expected] : cases) {
    outputs = {{"present.h", next}, {"y", opr::matmul(raised, h)}};
    Session session = compile();
    session.set_state("past.h", tensor_of({2, 2}, Floats{1, 2, 3, 4}));
    EXPECT_EQ(run(session, {}), (Floats{11, 16, 19, 28}));
    EXPECT_EQ(held(session, "h"), expected);
    EXPECT_EQ(mentions(session, "over an input in a state"), 0);
  }
}

TEST_F(StateMemory, FunctionThatKeepsItsArgumentKeepsTheOldValue) {
  const SymbolVar h = declare("past.h", {4});
  std::vector<DeviceTensorND> retained;
  const auto retain = [&](auto arguments, auto results) {
    retained.push_back(*arguments[0]);
    *results[0]->template ptr<float>() = 0;
  };
  give("y", opr::ExternCall::make(retain, {h}, {{dtype::Float32(), {1}}})[0]);
  give("z", opr::ExternCall::make(retain, {h.reshape({2, 2})}, {{dtype::Float32(), {1}}})[0]);
  keep("h", h + 1);
  Session session = compile();
  for (int step = 0; step < 2; ++step) session.run();
  ASSERT_EQ(retained.size(), 4);
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(values_of(retained[i]), Floats(4, i < 2 ? 0 : 1));
}

TEST_F(StateMemory, LargeCacheComesBackFromADevice) {
  options().default_comp_node = CompNode::load("sim0");
  keep("k", append(declare_cache("k", 4096), declare_rows()) + 1);
  Session session = compile();
  for (int step = 0; step < 2; ++step) run_on(session, {{"x", rows(1, 1)}});
  EXPECT_EQ(positions(session, "k"), (Floats{3, 2}));
}

TEST_F(StateMemory, SavedPlanKeepsItsStates) {
  const SymbolVar x = declare_rows();
  keep("k", append(declare_cache("k", 8), x));
  give("y", x + declare("bias", {4}));
  compile().save(file);
  Session session = Session::load(file);
  ASSERT_EQ(session.states().size(), 1);
  EXPECT_EQ(session.states()[0].name, "past.k");
  EXPECT_EQ(session.states()[0].number, 1);
  EXPECT_EQ(session.inputs().at(1).number, 2);
  EXPECT_EQ(session.outputs().at(0).number, 1);
  for (int step = 0; step < 2; ++step) run(session, {{"x", rows(1, 7)}, {"bias", filled({4}, 0)}});
  EXPECT_EQ(positions(session, "k"), Floats(2, 7));
  EXPECT_EQ(session.summary().state_bytes, 8 * 32);
}

}  // namespace
}  // namespace inlay::test
