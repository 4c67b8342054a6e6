// MegEngine's spellings of arithmetic, reductions, reshapes and splits.

#include <cmath>

#include "inlay/inlay.h"
#include "support/graphs.h"

// MegEngine code often has both, and `Split` must then be neither hidden nor ambiguous.
using namespace inlay;
using namespace inlay::opr;
using namespace inlay::test;

namespace {

using Ints = std::vector<int32_t>;
using Mode = Reduce::Mode;

class TestMegEngineOperators : public testing::Test {
 protected:
  template <class T = float>
  SymbolVar vector(const std::vector<T>& values) {
    return Host2DeviceCopy::make(*graph_, host_of<T>({values.size()}, values));
  }
  SymbolVar numbered(const TensorShape& shape) { return Host2DeviceCopy::make(*graph_, counting(shape)); }

  static Floats floats(SymbolVar var) { return values_of(compute(var)); }
  static Ints ints(SymbolVar var) { return values_of<int32_t>(compute(var)); }
  static void expect_result(SymbolVar var, const TensorShape& shape, const Floats& values) {
    const HostTensorND result = compute(var);
    EXPECT_EQ(result.shape().to_string(), shape.to_string());
    EXPECT_EQ(values_of(result), values);
  }

  std::shared_ptr<ComputingGraph> graph_ = make_graph();
};

TEST_F(TestMegEngineOperators, Arithmetic) {
  const SymbolVar a = vector({-7, 0, 3});
  const SymbolVar b = vector({2, 4, 2});
  EXPECT_EQ(floats(opr::add(a, b)), (Floats{-5, 4, 5}));
  EXPECT_EQ(floats(sub(mul(a, b), negate(b))), (Floats{-12, 4, 8}));
  EXPECT_EQ(floats(div(a, b)), (Floats{-3.5, 0, 1.5}));
  EXPECT_EQ(floats(floor_div(a, b)), (Floats{-4, 0, 1}));
  EXPECT_EQ(floats(mod(a, b)), (Floats{-1, 0, 1}));
  EXPECT_EQ(floats(switch_gt0(a, b)), (Floats{0, 0, 2}));
  EXPECT_EQ(floats(powf(a, 2)), (Floats{49, 0, 9}));
  EXPECT_FLOAT_EQ(floats(hswish(a))[2], 3);
  EXPECT_NEAR(floats(sin(a))[2], std::sin(3.F), 1e-6);
  EXPECT_NEAR(floats(cos(a))[2], std::cos(3.F), 1e-6);
  EXPECT_EQ(opr::mul(a, a, {"square"}).node()->name(), "square");
}

TEST_F(TestMegEngineOperators, IntegersGiveMegEnginesResults) {
  const SymbolVar a = vector<int32_t>({-7, 7});
  const SymbolVar two = a.make_scalar(2);
  EXPECT_EQ(floats(opr::div(a, two)), (Floats{-3.5, 3.5}));
  EXPECT_EQ(ints(opr::floor_div(a, two)), (Ints{-4, 3}));
  EXPECT_EQ(ints(opr::mod(a, two)), (Ints{-1, 1}));
  EXPECT_NEAR(floats(opr::sin(a))[1], std::sin(7.F), 1e-6);
  EXPECT_EQ(floats(opr::powf(a, 2)), (Floats{49, 49}));
}

TEST_F(TestMegEngineOperators, TheModesDifferAsTheManualSays) {
  const SymbolVar a = vector<int32_t>({-7, 7});
  EXPECT_EQ(ints(a / 2), (Ints{-3, 3}));
  EXPECT_EQ(ints(Elemwise::make({a, a.make_scalar(2)}, Elemwise::Mode::MOD)), (Ints{1, 1}));
  EXPECT_EQ(floats(Elemwise::make({vector({0.5, 2.5})}, Elemwise::Mode::ROUND)), (Floats{0, 2}));
  EXPECT_EQ(numbered({2, 1}).broadcast({3}).shape(), (TensorShape{2, 3}));
}

TEST_F(TestMegEngineOperators, ComparisonsKeepTheOperandsDtype) {
  const SymbolVar a = vector({1, 2, 3});
  const SymbolVar b = vector({2, 2, 2});
  EXPECT_EQ(floats(a < b), (Floats{1, 0, 0}));
  EXPECT_EQ(floats((a <= b) * 5), (Floats{5, 5, 0}));
  EXPECT_EQ(floats(a > b), (Floats{0, 0, 1}));
  EXPECT_EQ(floats(eq(a, b)), (Floats{0, 1, 0}));
  EXPECT_EQ(floats((a > 1) + (2.5 > a) + (3 <= a)), (Floats{1, 2, 2}));
  EXPECT_EQ(ints(vector<uint8_t>({0, 255}) < 300), (Ints{1, 1}));

  const SymbolVar p = TypeCvt::make(a <= b, dtype::Bool());
  const SymbolVar q = TypeCvt::make(b <= a, dtype::Bool());
  const auto truth = [](SymbolVar var) { return ints(TypeCvt::make(var, dtype::Int32())); };
  EXPECT_EQ(truth(and_(p, q)), (Ints{0, 1, 0}));
  EXPECT_EQ(truth(or_(not_(p), not_(q))), (Ints{1, 0, 1}));
  EXPECT_EQ(truth(xor_(p, q)), (Ints{1, 0, 1}));
}

TEST_F(TestMegEngineOperators, ReduceOverAnAxis) {
  const SymbolVar x = numbered({2, 3});
  expect_result(Reduce::make(x, {Mode::SUM, 0}), {1, 3}, {3, 5, 7});
  expect_result(Reduce::make(x, {Reduce::Param::Mode::SUM, 1}), {2, 1}, {3, 12});
  expect_result(Reduce::make(x, {Mode::MEAN, -1}, {}, {"mean"}), {2, 1}, {1, 4});
  expect_result(reduce_ax_sum(x, 1), {2, 1}, {3, 12});
  expect_result(reduce_ax_sum_sqr(x, 1), {2, 1}, {5, 50});
  expect_result(reduce_ax_prod(x, 0), {1, 3}, {0, 4, 10});
  expect_result(reduce_ax_min(x, 1), {2, 1}, {0, 3});
  expect_result(reduce_ax_max(x, 0), {1, 3}, {3, 4, 5});
  expect_error([&] { Reduce::make(x, {Mode::SUM}); }, {"neither"});
  expect_error([&] { Reduce::make(x, {Mode::SUM, 0}, x.symshape()); }, {"both"});
  // The second member of a `Param` is no axis, and a bool is none either.
  static_assert(!std::is_convertible_v<Reduce::Param, Reduce::AxisParam>);
  static_assert(!std::is_constructible_v<Reduce::AxisParam, Mode, bool>);
}

TEST_F(TestMegEngineOperators, ReduceToAShape) {
  const SymbolVar x = numbered({2, 3, 2});
  expect_result(reduce_sum(x, x.make_scalar(1)), {1}, {66});
  expect_result(reduce_sum_sqr(x, x.make_scalar(1)), {1}, {506});
  expect_result(reduce_max(x, integers(*graph_, {3, 1})), {3, 1}, {7, 9, 11});
  expect_result(reduce_min(x, integers(*graph_, {2, 1, 2})), {2, 1, 2}, {0, 1, 6, 7});
  expect_result(reduce_prod(x, integers(*graph_, {2})), {2}, {0, 10395});
  expect_result(Reduce::make(x, Mode::MEAN, integers(*graph_, {2, 1, 1})), {2, 1, 1}, {2.5, 8.5});
  EXPECT_EQ(floats(reduce_sum(x, x.symshape())), floats(x));
  expect_result(reduce_sum(numbered({0, 2}), integers(*graph_, {1, 2})), {1, 2}, {0, 0});
  expect_error([&] { reduce_sum(x, integers(*graph_, {2, 2})); }, {"target extent", "2 and 3"});
  expect_error([&] { reduce_sum(x, integers(*graph_, {1, 1, 1, 1})); }, {"more axes"});
}

TEST_F(TestMegEngineOperators, TheTargetOfAReductionMayChangeBetweenRuns) {
  graph_->options().max_dims = {{"rows", 2}, {"columns", 3}};
  const SymbolVar x = numbered({2, 3});
  const auto like = counting({1, 3});
  const SymbolVar resized = Host2DeviceCopy::make(*graph_, like);
  const SymbolVar bounded =
      Host2DeviceCopy::make_symbolic(*graph_, like, {Dim::symbol("rows"), Dim::symbol("columns")});
  for (const SymbolVar target :
       {resized.symshape(), bounded.symshape(), MarkDynamicVar::make(resized.symshape())}) {
    like->resize({1, 3});
    HostTensorND result;
    const auto func = graph_->compile({copy_to(reduce_sum(x, target), result)});
    func->execute().wait();
    EXPECT_EQ(values_of(result), (Floats{3, 5, 7}));
    like->resize({2, 1});
    func->execute().wait();
    EXPECT_EQ(values_of(result), (Floats{3, 12}));
    like->resize({2, 2});
    expect_error([&] { func->execute().wait(); }, {"target extent"});
  }
}

TEST_F(TestMegEngineOperators, ReshapeAndBroadcastToAWrittenShape) {
  const SymbolVar x = numbered({6});
  const size_t two = 2;
  expect_result(Reshape::make(x, {two, 3}), {2, 3}, {0, 1, 2, 3, 4, 5});
  EXPECT_EQ(Reshape::make(x, TensorShape{3, 2}, {}, {"named"}).shape(), (TensorShape{3, 2}));
  EXPECT_EQ(Reshape::make(x, {2, 0}, 1).shape(), (TensorShape{2, 3}));
  EXPECT_EQ(Reshape::make(x, TensorShape{0, 2}, 0).shape(), (TensorShape{3, 2}));
  EXPECT_EQ(Reshape::make(x, TensorShape{1, 1}, {-1}).shape(), (TensorShape{1, 6}));
  EXPECT_EQ(Reshape::make(x, x.make_scalar(1), 0).shape(), TensorShape{6});
  expect_error([&] { Reshape::make(x, integers(*graph_, {5, 2}), {}); }, {"(5, 2)"});

  const SymbolVar pair = numbered({2});
  expect_result(Broadcast::make(pair, {2, 2}), {2, 2}, {0, 1, 0, 1});
  expect_result(Broadcast::make(pair, TensorShape{1, 2}), {1, 2}, {0, 1});
  expect_result(pair.broadcast(numbered({2, 2}).symshape()), {2, 2}, {0, 1, 0, 1});
  EXPECT_EQ(numbered({1}).broadcast({0}).shape(), TensorShape{0});
  EXPECT_EQ(pair.broadcast({}).shape(), TensorShape{2});
}

TEST_F(TestMegEngineOperators, SplitGivesViews) {
  static_assert(std::is_same_v<opr::Split, inlay::Split> && std::is_aggregate_v<Split>);
  const SymbolVar x = numbered({2, 5});
  const SymbolVarArray thirds = Split::make(x, Split::Options::make_average(1, 3));
  ASSERT_EQ(thirds.size(), 3U);
  expect_result(thirds[0], {2, 2}, {0, 1, 5, 6});
  expect_result(thirds[1], {2, 2}, {2, 3, 7, 8});
  expect_result(thirds[2], {2, 1}, {4, 9});
  EXPECT_EQ(prev_dev_ptr(thirds[2]), static_cast<const float*>(prev_dev_ptr(x)) + 4);

  const SymbolVarArray parts = opr::Split::make(x, opr::Split::Options::make_partition(x, -1, {1, 0, 4}));
  expect_result(parts[1], {2, 0}, {});
  expect_result(parts[2], {2, 4}, {1, 2, 3, 4, 6, 7, 8, 9});
  const SymbolVar fed = vector<int32_t>({4});
  expect_result(Split::make(x, Split::Options::make_partition(1, {fed, x.make_scalar(1)}))[1], {2, 1},
                {4, 9});

  expect_error([&] { Split::make(x, Split::Options::make_partition(x, 1, {2, 2})); }, {"split", "4 and 5"});
  expect_error([&] { Split::make(x, Split::Options::make_average(2, 2)); }, {"split", "axis 2"});
  expect_error([&] { Split::make(x, Split::Options::make_average(0, 0)); }, {"split", "one part"});
}

TEST_F(TestMegEngineOperators, SplitFollowsABoundedExtent) {
  graph_->options().max_dims["n"] = 8;
  const auto host = counting({8});
  const SymbolVar x = Host2DeviceCopy::make_symbolic(*graph_, host, {Dim::symbol("n")});
  const SymbolVar middle = Split::make(x, Split::Options::make_average(0, 3))[1] * 2;
  const auto all_but_one = [](size_t extent) { return std::vector<size_t>{extent - 1, 1}; };
  const SymbolVar last = Split::make(x, Split::Options::make_callback(0, 2, all_but_one))[1];
  HostTensorND host_middle;
  HostTensorND host_last;
  const auto func = graph_->compile({copy_to(middle, host_middle), copy_to(last, host_last)});
  const std::pair<size_t, Floats> cases[] = {{8, {6, 8, 10}}, {7, {6, 8}}, {4, {4}}, {1, {}}};
  for (const auto& [extent, expected] : cases) {
    *host = *counting({extent});
    func->execute().wait();
    EXPECT_EQ(values_of(host_middle), expected);
    EXPECT_EQ(values_of(host_last), Floats{static_cast<float>(extent - 1)});
  }
  EXPECT_TRUE(is_static_var_storage(middle.node()));
}

TEST_F(TestMegEngineOperators, SplitSendsItsPartsToTheirCompNodes) {
  const SymbolVar x = numbered({3, 2});
  const std::vector nodes{CompNode::load("xpu0"), CompNode::load("xpu1"), CompNode::load("sim0")};
  const auto config = OperatorNodeConfig("split").comp_node_arr(nodes);
  const SymbolVarArray rows = Split::make(x, Split::Options::make_average(0, 3), config);
  for (size_t i = 0; i < nodes.size(); ++i) {
    EXPECT_EQ(floats(reduce_sum(rows[i], x.make_scalar(1))), Floats{4 * static_cast<float>(i) + 1});
    EXPECT_EQ(rows[i].node()->comp_node(), nodes[i]);
  }
  expect_error([&] { Split::make(x, Split::Options::make_average(0, 2), config); },
               {"3 comp nodes", "2 parts"});
  expect_error([&] { opr::add(x, x, config); }, {"add", "one comp node"});
}

}  // namespace
