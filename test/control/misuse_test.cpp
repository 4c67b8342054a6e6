#include "control/control_graph.h"

namespace inlay::test {
namespace {

class Misuse : public ControlGraph {
 protected:
  SymbolVar x = declare("x", {2});
  SymbolVar c = declare_flag("c");
  SymbolVar trips = declare_count("trips");
  std::function<SymbolVar()> same = [this] { return x; };

  void expect_loop_refused(const std::function<opr::Iteration(SymbolVar)>& body,
                           const std::vector<std::string>& parts) {
    expect_error(
        [&] {
          opr::loop(trips, {}, {x},
                    [&](SymbolVar, const SymbolVarArray& carried) { return body(carried[0]); });
        },
        parts);
  }
};

TEST_F(Misuse, OfIfElse) {
  const opr::Branch none = [] { return SymbolVarArray(); };
  const opr::Branch one = [&] { return SymbolVarArray{x}; };
  expect_error([&] { choose(is_less(x, x), same, same); }, {"if_else", "one bool", "(2"});
  expect_error([&] { choose({}, same, same); }, {"empty"});
  expect_error([&] { opr::if_else(c, one, nullptr); }, {"two branches"});
  expect_error([&] { opr::if_else(c, none, none); }, {"no results"});
  expect_error([&] { opr::if_else(c, one, none); }, {"1 results", "0"});
  expect_error([&] { choose(c, same, [&] { return x.reshape({1, 2}); }); }, {"dtype and rank", "(1, 2)"});
  expect_error([&] { choose(c, same, [&] { return is_less(x, x); }); }, {"dtype and rank", "bool"});
  expect_error([&] { choose(c, same, [] { return SymbolVar(); }); }, {"if_else", "empty var"});
  const auto other = ComputingGraph::make();
  expect_error([&] { choose(c, same, [&] { return integer(*other, 1); }); }, {"another graph"});
}

TEST_F(Misuse, OfLoop) {
  const auto keep = [](SymbolVar, const SymbolVarArray& carried) { return opr::Iteration{carried}; };
  expect_error([&] { opr::loop(trips, {}, {x}, nullptr); }, {"needs a body"});
  expect_error([&] { opr::loop({}, {}, {}, keep); }, {"needs a trip count"});
  expect_error([&] { opr::loop(x, {}, {x}, keep); }, {"one integer", "float32"});
  expect_error([&] { opr::loop({}, x, {x}, keep); }, {"loop", "one bool"});
  expect_error([&] { opr::loop(trips, {}, {SymbolVar()}, keep); }, {"empty"});
  expect_loop_refused([](SymbolVar) { return opr::Iteration(); }, {"carries 1", "gives 0"});
  expect_loop_refused([](SymbolVar v) { return opr::Iteration{{v.reshape({1, 2})}}; },
                      {"keep its dtype and rank"});
  expect_loop_refused([](SymbolVar v) { return opr::Iteration{{v}, {}, v}; }, {"one bool"});
  expect_loop_refused([](SymbolVar v) { return opr::Iteration{{v}, {SymbolVar()}}; }, {"empty var"});
  const auto other = ComputingGraph::make();
  const SymbolVar foreign = opr::Input::make(*other, dtype::Bool(), {});
  expect_loop_refused([&](SymbolVar v) { return opr::Iteration{{v}, {}, foreign}; }, {"another graph"});
  const SymbolVar deepest = declare("deepest", Dims(TensorShape::MAX_NDIM, 1));
  expect_loop_refused([&](SymbolVar v) { return opr::Iteration{{v}, {deepest}}; }, {"scanned", "axes"});
}

TEST_F(Misuse, OfScan) {
  const auto stack = [](const SymbolVarArray& slices, const SymbolVarArray&) {
    return opr::Iteration{{}, slices};
  };
  expect_error([&] { opr::scan({}, {}, stack); }, {"needs an input"});
  expect_error([&] { opr::scan({trips}, {}, stack); }, {"scan", "an input"});
  expect_error([&] { opr::scan({x, declare("longer", {3})}, {}, stack); },
               {"the lengths of a scan's inputs"});
}

TEST_F(Misuse, OfAVarFromInsideALoop) {
  SymbolVar inside;
  repeat(trips, x, [&](SymbolVar value) { return inside = value + 1; });
  expect_error([&] { compile(inside * 2); }, {"outside the loop"});
  expect_error([&] { compile(choose(c, same, [&] { return inside; })); }, {"outside the loop"});
}

TEST_F(Misuse, LeavesTheGraphUsable) {
  EXPECT_THROW(repeat(trips, x, [&](SymbolVar value) { return (value + (x + 1)).reshape({5}); }),
               InvalidArgument);
  Session session = compile(choose(c, [&] { return x + 1; }, same));
  EXPECT_EQ(run(session, {{"x", floats({1, 2})}, {"c", flag(true)}, {"trips", count(0)}}), (Floats{2, 3}));
}

}  // namespace
}  // namespace inlay::test
