// Options and calls about state that are refused.

#include "state/state_graph.h"

namespace inlay::test {
namespace {

class StateMisuse : public StateGraph {
 protected:
  StateMisuse() {
    keep("k", append(k, x));
    keep("h", h + 1);
  }

  void expect_refused(const std::map<std::string, std::string>& state,
                      const std::vector<std::string>& parts) {
    options().state = state;
    expect_error([&] { compile(); }, parts);
  }

  SymbolVar x = declare_rows();
  SymbolVar k = declare_cache("k", 8);
  SymbolVar h = declare("past.h", {4});
};

TEST_F(StateMisuse, PatternsMustPairOutputsWithInputs) {
  expect_refused({{"present.*", "past.k"}}, {"'present.*=past.k'", "one * on both sides"});
  expect_refused({{"*.*", "*.*"}}, {"one * on both sides"});
  expect_refused({{"next.*", "past.*"}}, {"matches no output", "'present.k', 'present.h'"});
  expect_refused({{"present.k*k", "past.*"}}, {"matches no output"});
  expect_refused({{"present.*", "old.*"}},
                 {"output 'present.k' has no input 'old.k'", "'x', 'past.k', 'past.h'"});
  give("other", h * 2);
  expect_refused({{"present.h", "past.h"}, {"other", "past.h"}},
                 {"both 'other' and 'present.h'", "of 'past.h'"});
  for (int i = 0; i < 5; ++i) give(std::to_string(i), h);
  expect_refused({{"next", "past.h"}}, {"'2' and 2 more"});
  inputs.clear();
  expect_refused({{"present.h", "past.h"}}, {"the inputs are none"});
}

TEST_F(StateMisuse, NextValueMustHaveTheInputsType) {
  give("wide", opr::TypeCvt::make(h, dtype::Float64()));
  give("long", opr::Concat::make({h, h}, 0));
  expect_refused({{"wide", "past.h"}},
                 {"output 'wide' cannot be the next value of input 'past.h'", "float64"});
  expect_refused({{"long", "past.h"}}, {"float32 (8), not float32 (4)"});
  expect_refused({{"present.k", "past.h"}}, {"cannot be the next value"});
}

TEST_F(StateMisuse, StateMustBeADeclaredHostInput) {
  const SymbolVarArray others{h * 3, input(*graph, filled({4}, 0)),
                              opr::SharedDeviceTensor::make(*graph, filled({4}, 0))};
  for (const SymbolVar other : others) {
    inputs = {{"other", other}};
    expect_refused({{"present.h", "other"}}, {"'other' cannot be state"});
  }
}

TEST_F(StateMisuse, GrowingStateNeedsABound) {
  options().max_dims.erase("k");
  expect_error([&] { compile(); }, {"state 'past.k' grows along the dim 'k'", "max_dims", "--max k=N"});
  options().fixed_dims["k"] = 4;
  expect_error([&] { compile(); }, {"needs a bound, not a fixed value,"});
}

TEST_F(StateMisuse, SetStateChecksItsValueAndKeepsTheOldOne) {
  Session session = compile();
  run_on(session, {{"x", rows(1, 1)}});
  expect_error([&] { session.set_state("past.h", tensor_of<int32_t>({4}, {1, 2, 3, 4})); },
               {"state 'past.h' must be float32, not int32"});
  expect_error([&] { session.set_state("past.h", filled({3}, 0)); }, {"has the shape (4)", "cannot be (3)"});
  expect_error([&] { session.set_state("past.h", filled({4, 1}, 0)); }, {"cannot be (4, 1)"});
  expect_error([&] { session.set_state("past.k", rows(9, 0)); }, {"within its dims' bounds", "(2, 9, 4)"});
  expect_error([&] { session.set_state("past.h", HostTensorND()); }, {"'past.h'"});
  expect_error([&] { session.set_state("x", rows(1, 0)); }, {"has no state 'x'", "'past.h', 'past.k'"});
  EXPECT_EQ(held(session, "h"), Floats(4, 1));
  EXPECT_EQ(positions(session, "k"), Floats{1});
}

TEST_F(StateMisuse, SetStateMayBeGivenAViewOfTheStateItself) {
  Session session = compile();
  for (const float value : {1, 2, 3}) run_on(session, {{"x", rows(1, value)}});
  const HostTensorND all = session.state("past.k");
  TensorLayout later = all.layout();
  later[1] = 2;
  session.set_state("past.k", HostTensorND::borrow(all.ptr<float>() + 4, later));
  session.run();
  EXPECT_EQ(positions(session, "k"), (Floats{2, 3, 3}));
}

TEST_F(StateMisuse, StateIsNeitherBoundNorReturned) {
  Session session = compile();
  EXPECT_EQ(session.inputs().size(), 1);
  EXPECT_TRUE(session.outputs().empty());
  expect_error([&] { session.bind_input("past.h", filled({4}, 0)); }, {"'past.h' is state", "set_state"});
  expect_error([&] { session.output("present.h"); }, {"has no output 'present.h'"});
  expect_error([&] { graph->compile({{h + 1, nullptr}}); }, {"need compile_session"});
}

TEST_F(StateMisuse, OnlyWhatHasGrownCanBeCut) {
  Session session = compile();
  run_on(session, {{"x", rows(2, 1)}});
  expect_error([&] { session.truncate_state(3); }, {"holds 2 positions", "cut to 3"});
  options().state = {{"present.h", "past.h"}};
  expect_error([&] { compile().truncate_state(0); }, {"no state grows"});
}

TEST_F(StateMisuse, MaskOfTheWrongLengthGetsTheBlame) {
  give("y", declare("mask", {Dim::symbol("k") + Dim::symbol("seq")}) * 2);
  Session session = compile();
  run_on(session, {{"x", rows(2, 1)}, {"mask", filled({2}, 1)}});
  expect_error([&] { session.run(); }, {"input 'mask'"});
  EXPECT_EQ(session.state_length(), 2);
}

// Otherwise the state would be stored, and every later run refused for it.
TEST_F(StateMisuse, NextValueMustKeepTheFixedExtents) {
  const SymbolVar end = declare("end", {1}, dtype::Int64());
  outputs.back().var = opr::slice(h + 1, opr::integers(*graph, {0}), end);
  Session session = compile();
  run_on(session, {{"x", rows(1, 1)}, {"end", tensor_of<int64_t>({1}, {4})}});
  expect_error([&] { run_on(session, {{"end", tensor_of<int64_t>({1}, {3})}}); }, {"'past.h'", "(4)", "(3)"});
  EXPECT_EQ(held(session, "h"), Floats(4, 1));
  EXPECT_EQ(session.state_length(), 1);
}

}  // namespace
}  // namespace inlay::test
