// MarkDynamicVar, CallbackInjector, and the questions about what is known before a run.

#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

using opr::CallbackInjector;
using opr::MarkDynamicVar;

class TestMegEngineUtility : public testing::TestWithParam<const char*> {
 protected:
  SymbolVar feed(std::shared_ptr<HostTensorND> host) {
    return opr::Host2DeviceCopy::make(*graph_, std::move(host), comp_node_);
  }
  CallbackInjector::Callback recorder() {
    return [this](DeviceTensorND& value) { seen_.push_back(values_of(value)); };
  }

  CompNode comp_node_ = CompNode::load(GetParam());
  std::shared_ptr<ComputingGraph> graph_ = make_graph();
  std::vector<Floats> seen_;
};

INSTANTIATE_TEST_SUITE_P(Devices, TestMegEngineUtility, testing::Values("xpu0", "sim0"));

TEST_P(TestMegEngineUtility, AMarkedVarAndItsReadersAreDynamic) {
  const auto host = counting({2, 3});
  const SymbolVar x = feed(host) * 2;
  const SymbolVar marked = MarkDynamicVar::make(x);
  const SymbolVar y = marked + 1;
  marked.node()->add_flag(VarNode::Flag::NO_MEM_RECLAIM);
  HostTensorND result;
  const auto func = graph_->compile({copy_to(y, result)});
  float corner = 0;
  for (const TensorShape& shape : {TensorShape{2, 3}, TensorShape{2, 3}, TensorShape{0, 3}, TensorShape{5}}) {
    *host = *counting(shape);
    if (!host->empty()) host->ptr<float>()[0] = ++corner;
    func->execute().wait();
    EXPECT_EQ(result.shape(), shape);
    EXPECT_EQ(values_of(result), mapped(*host, [](float value) { return value * 2 + 1; }));
  }
  EXPECT_TRUE(cg::is_static_var_storage(x.node()));
  EXPECT_FALSE(cg::is_static_var_storage(marked.node()));
  EXPECT_FALSE(cg::is_static_var_storage(y.node()));
  EXPECT_EQ(marked.node()->comp_node(), comp_node_);
}

TEST_P(TestMegEngineUtility, AMarkedVarServesAsAShapeOrAnIndex) {
  const SymbolVar x = feed(counting({6}));
  const SymbolVar rows = x.reshape(MarkDynamicVar::make(opr::integers(*graph_, {3, 2})));
  const SymbolVar index = MarkDynamicVar::make(x.make_scalar(1));
  const SymbolVar row = opr::Subtensor::make(rows, {opr::AxisIndexer::make_index(0, index + 1)});
  EXPECT_FALSE(cg::is_static_var_shape(index.node()));
  EXPECT_FALSE(cg::is_static_var_shape(rows.node()));
  EXPECT_EQ(values_of(compute(row)), (Floats{4, 5}));
}

TEST_P(TestMegEngineUtility, ACallbackSeesItsInputOnceInEachRun) {
  const SymbolVar x = interval(feed(counting({4})) + 1, 0, 3, 0, -2);
  const SymbolVar first = CallbackInjector::make(x, recorder());
  const SymbolVar second = CallbackInjector::make(x, recorder());
  CallbackInjector::make(x, recorder());
  HostTensorND result;
  const auto func = graph_->compile({copy_to(first * second + x, result)});
  func->execute().wait();
  func->run();
  EXPECT_EQ(seen_, std::vector<Floats>(4, {4, 2}));
  EXPECT_EQ(values_of(result), (Floats{20, 6}));
}

TEST_P(TestMegEngineUtility, ACallbackIsCalledOnConstantEmptyAndDynamicVars) {
  const SymbolVar constant = SymbolVar::make_scalar(3.F, *graph_, comp_node_);
  const CallbackInjector::Param droppable{true, true, recorder()};
  EXPECT_EQ(values_of(compute(CallbackInjector::make(constant, droppable) + 1)), Floats{4});
  EXPECT_EQ(values_of(compute(CallbackInjector::make(feed(counting({0})), recorder()))), Floats{});
  const SymbolVar dynamic = MarkDynamicVar::make(feed(counting({2})));
  EXPECT_EQ(values_of(compute(CallbackInjector::make(dynamic, recorder()) + 1)), (Floats{1, 2}));
  EXPECT_EQ(seen_, (std::vector<Floats>{{3}, {}, {0, 1}}));
}

TEST_P(TestMegEngineUtility, ACallbackTakesSeveralVarsAndPassesTheFirstOn) {
  const SymbolVar x = feed(counting({2}));
  const auto record_all = [&](SmallVector<DeviceTensorND>& values) {
    for (const DeviceTensorND& value : values) seen_.push_back(values_of(value));
  };
  EXPECT_EQ(values_of(compute(CallbackInjector::make({x + 1, feed(counting({3}))}, record_all))),
            (Floats{1, 2}));
  EXPECT_EQ(seen_, (std::vector<Floats>{{1, 2}, {0, 1, 2}}));
}

TEST_P(TestMegEngineUtility, ACallbackSeesTheWholeTensorUnderALeanPlan) {
  graph_->options().lean = true;
  graph_->options().max_dims["n"] = 512;
  const auto host = random_tensor({300, 1});
  const SymbolVar x = opr::Host2DeviceCopy::make_symbolic(*graph_, host, {Dim::symbol("n"), 1}, comp_node_);
  const SymbolVar wide = CallbackInjector::make(x + feed(counting({256})), recorder());
  const SymbolVar right = opr::Split::make(wide, opr::Split::Options::make_average(1, 2))[1];
  const SymbolVar peak = MarkDynamicVar::make(opr::reduce_max(right, x.symshape()));
  EXPECT_EQ(values_of(compute(peak)), mapped(*host, [](float value) { return value + 255; }));
  ASSERT_EQ(seen_.size(), 1U);
  EXPECT_EQ(seen_[0].size(), 300U * 256);
}

TEST_P(TestMegEngineUtility, WhatACallbackThrowsComesOutOfTheRun) {
  const SymbolVar x = feed(counting({2}));
  const SymbolVar y = CallbackInjector::make(x, [](DeviceTensorND&) { throw std::range_error("mine"); });
  expect_error<std::range_error>([&] { graph_->compile({{y, {}}})->execute().wait(); }, {"mine"});
  expect_error([&] { CallbackInjector::make(x, CallbackInjector::Callback()); }, {"no function"});
}

TEST(TestCallbackInjector, TakesNoBytesWhereItRunsInPlace) {
  const auto graph = make_graph();
  const SymbolVar x = no_fwd(*graph, counting({16}));
  const void* seen = nullptr;
  const SymbolVar y = CallbackInjector::make(x, [&](DeviceTensorND& value) { seen = value.raw_ptr(); });
  const auto func = graph->compile({{y, {}}});
  func->execute().wait();
  EXPECT_EQ(func->arena_bytes(), 64U);
  EXPECT_EQ(seen, dev_ptr(x));
  EXPECT_EQ(seen, dev_ptr(y));
}

// One letter for each that holds: static shape, static value, constant shape, constant value.
std::string known_of(SymbolVar var) {
  return {cg::is_static_var_shape(var.node()) ? 's' : '-', cg::is_static_var_value(var.node()) ? 'v' : '-',
          cg::is_const_var_shape(var.node()) ? 'S' : '-', cg::is_const_var_value(var.node()) ? 'V' : '-'};
}

TEST(TestStaticInference, TellsWhatIsKnownBeforeARun) {
  const auto graph = make_graph();
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, counting({2, 3}));
  const SymbolVar symbolic = opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("n")});
  const SymbolVar marked = MarkDynamicVar::make(x);
  EXPECT_EQ(known_of(x + 1), "s---");
  EXPECT_EQ(known_of(x.reshape({6})), "s-S-");
  EXPECT_EQ(known_of(x.symshape()), "svS-");
  EXPECT_EQ(known_of(x.symshape() * 0.5), "svS-");
  EXPECT_EQ(known_of(symbolic), "s---");
  EXPECT_EQ(known_of(symbolic.symshape()), "svS-");
  EXPECT_EQ(known_of(opr::exp(x.make_scalar(1.F))), "svSV");
  EXPECT_EQ(known_of(marked + 1), "----");
  EXPECT_EQ(known_of(marked.symshape()), "s-S-");
  EXPECT_EQ(known_of(opr::reduce_sum(marked, x.make_scalar(1))), "s-S-");
  EXPECT_EQ(known_of(MarkDynamicVar::make(x.make_scalar(1)) + 1), "----");
  expect_error([] { is_static_var_shape(nullptr); }, {"is_static_var_shape", "empty"});
}

}  // namespace
}  // namespace inlay::test
