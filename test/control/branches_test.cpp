#include "control/control_graph.h"

namespace inlay::test {
namespace {

using Branches = ControlGraph;

TEST_F(Branches, FoldAwayIfTheConditionFollowsFromAFixedDim) {
  const SymbolVar x = declare("x", {Dim::symbol("n")});
  const SymbolVar y = choose(is_less(row_count(x), number(3)), [&] { return x + 1; }, [&] { return x * 2; });
  Session replanned = compile(y);
  graph->options().max_dims["n"] = 4;
  Session bounded = compile(y);
  for (Session* session : {&replanned, &bounded}) {
    EXPECT_EQ(run(*session, {{"x", floats({1, 2})}}), (Floats{2, 3}));
    EXPECT_EQ(run(*session, {{"x", floats({1, 2, 3})}}), (Floats{2, 4, 6}));
    EXPECT_EQ(count_steps(*session, "if"), session == &bounded ? 1 : 0);
  }
}

TEST_F(Branches, ShareTheirBytesAndCommonWeights) {
  constexpr size_t kMatrixBytes = size_t{64} * 64 * sizeof(float);
  const SymbolVar x = declare("x", {64, 64});
  const auto two_products = [&](SymbolVar first, SymbolVar second) {
    return opr::matmul(opr::matmul(x, first), second);
  };
  const SymbolVar common = weights({64, 64}, 1);
  const SymbolVar own = weights({64, 64}, 2);
  Session session = compile(choose(
      declare_flag("c"), [&] { return two_products(common, own); },
      [&] { return two_products(common, common); }));
  EXPECT_EQ(session.arena_bytes(), kMatrixBytes);
  EXPECT_EQ(session.summary().weight_bytes, 2 * kMatrixBytes);

  inputs.pop_back();
  for (const bool condition : {true, false}) {
    Session plain = compile(two_products(common, condition ? own : common));
    session.bind_input("c", flag(condition));
    expect_same_bits(plain, session, {{"x", *random_tensor({64, 64}, 3)}});
  }
}

TEST_F(Branches, InARowKeepEachOthersResults) {
  const SymbolVar x = declare("x", {2});
  const SymbolVar first = choose(declare_flag("c"), [&] { return x + 10; }, [&] { return x; });
  const SymbolVar second = choose(declare_flag("d"), [&] { return x * 100; }, [&] { return first; });
  Session session = compile(opr::Concat::make({first * 1, second, first - second}, 0));
  session.bind_input("x", floats({1, 2}));
  EXPECT_EQ(run(session, {{"c", flag(true)}, {"d", flag(true)}}), (Floats{11, 12, 100, 200, -89, -188}));
  EXPECT_EQ(run(session, {{"c", flag(false)}}), (Floats{1, 2, 100, 200, -99, -198}));
  EXPECT_EQ(run(session, {{"d", flag(false)}}), (Floats{1, 2, 1, 2, 0, 0}));
  EXPECT_EQ(count_steps(session, "if"), 2);
}

TEST_F(Branches, FailOnlyInARunThatTakesTheFaultyOne) {
  const SymbolVar x = declare("x", {Dim::symbol("n")});
  Session session =
      compile(choose(declare_flag("c"), [&] { return x.reshape({2, 2}).flatten(); }, [&] { return x + 1; }));
  EXPECT_EQ(run(session, {{"x", floats({1, 2, 3})}, {"c", flag(false)}}), (Floats{2, 3, 4}));
  expect_error([&] { run(session, {{"c", flag(true)}}); }, {"if '", "reshape"});
  EXPECT_EQ(run(session, {{"c", flag(false)}}), (Floats{2, 3, 4}));
}

TEST_F(Branches, TakeAnEmptyTensorForAnInputOfTheOtherBranch) {
  const SymbolVar x = declare("x", {2});
  const SymbolVar past = declare("past", {2});
  Session compiled = compile(choose(declare_flag("c"), [&] { return x + past; }, [&] { return x * 2; }));
  compiled.save(file);
  Session loaded = Session::load(file);
  for (Session* session : {&compiled, &loaded}) {
    EXPECT_EQ(run(*session, {{"x", floats({1, 2})}, {"past", floats({})}, {"c", flag(false)}}),
              (Floats{2, 4}));
    expect_error([&] { run(*session, {{"c", flag(true)}}); }, {"'past'", "(0"});
    EXPECT_EQ(run(*session, {{"past", floats({5, 6})}}), (Floats{6, 8}));
    expect_error([&] { run(*session, {{"x", floats({})}, {"c", flag(false)}}); }, {"'x'"});
  }
}

}  // namespace
}  // namespace inlay::test
