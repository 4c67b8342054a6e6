// The memory behaviour that inlay shares with MegEngine, written as MegEngine's users would write it.
// Results are checked straight after execute(), without wait().

#include <cmath>

#include "inlay/inlay.h"
#include "support/graphs.h"
#include "support/opencl.h"

namespace inlay::test {
namespace {

size_t announced_size_of_convolutions(ComputingGraph& graph, SymbolVar input, int layers) {
  opr::Convolution::ExecutionPolicy policy;
  policy.workspace_limit = 0;
  const SymbolVar first = opr::SharedDeviceTensor::make(graph, *random_tensor({32, 1, 1, 1}), {"k0"});
  const SymbolVar others = opr::SharedDeviceTensor::make(graph, *random_tensor({32, 32, 1, 1}), {"k1"});
  for (int i = 0; i < layers; ++i) input = opr::Convolution::make(input, i == 0 ? first : others, {}, policy);

  size_t size = 0;
  const auto handle =
      graph.event().register_receiver<cg::event::StaticMemAlloc>([&](const cg::event::StaticMemAlloc& e) {
        if (e.comp_node.valid()) size = e.alloc_size;
      });
  graph.options().allocate_static_mem_after_graph_compile = true;
  graph.compile({{input, [](DeviceTensorND&) {}}});
  return size;
}

// Each scenario holds with fusion and without.
class TestMemReuse : public testing::TestWithParam<bool> {
 protected:
  std::shared_ptr<ComputingGraph> new_graph() const {
    std::shared_ptr<ComputingGraph> made = make_graph();
    made->options().enable_fusion = GetParam();
    return made;
  }

  void check_multi_card_safety(CompNode a_node, CompNode b_node, CompNode c_node);
  void check_dynamic_forwarding(CompNode a_node, CompNode b_node);

  std::shared_ptr<ComputingGraph> graph = new_graph();
};

INSTANTIATE_TEST_SUITE_P(, TestMemReuse, testing::Bool(),
                         [](const auto& info) { return info.param ? "Fused" : "Unfused"; });

TEST_P(TestMemReuse, PureMLP0) {
  auto input = std::make_shared<DeviceTensorND>(CompNode::load("cpu0"), TensorShape{256, 1, 64, 64});
  ASSERT_EQ(input->layout().span().dist_byte(), 4'194'304u);
  EXPECT_EQ(announced_size_of_convolutions(*graph, opr::SharedDeviceTensor::make(*graph, input), 7),
            268'435'456u);
}

TEST_P(TestMemReuse, PureMLP1) {
  auto input =
      std::make_shared<HostTensorND>(CompNode::load("cpu0"), TensorShape{256, 1, 64, 64}, dtype::Float32());
  EXPECT_EQ(announced_size_of_convolutions(*graph, opr::Host2DeviceCopy::make(*graph, input), 3),
            268'435'456u);
}

void TestMemReuse::check_multi_card_safety(CompNode a_node, CompNode b_node, CompNode c_node) {
  for (const auto make_p : {opr::Host2DeviceCopy::make, opr::Host2DeviceCopy::make_no_fwd}) {
    graph = new_graph();
    graph->options().seq_opt.enable_mem_plan_opt = false;
    const auto u = random_tensor({4}, 1, a_node);
    const auto v = random_tensor({4}, 2, b_node);
    const SymbolVar s = opr::Sleep::make(opr::SharedDeviceTensor::make(*graph, *u), 0.1);
    const SymbolVar p = make_p(*graph, v, {});
    const SymbolVar q = opr::SharedDeviceTensor::make(*graph, *v);
    const SymbolVar c = opr::Concat::make({s, p}, 0, c_node);
    const SymbolVar d = opr::Copy::make(((p + q) + q) + q, c_node);
    HostTensorND r;
    const auto func = graph->compile(
        {{opr::Dot::make(c, c) + opr::Dot::make(d, d), [&](DeviceTensorND& value) { r.copy_from(value); }}});
    func->execute();

    double expected = 0;
    for (size_t i = 0; i < 4; ++i)
      expected += std::pow(u->ptr<float>()[i], 2) + 17 * std::pow(v->ptr<float>()[i], 2);
    EXPECT_NEAR(r.sync().ptr<float>()[0], expected, 1e-6 * expected);
  }
}

TEST_P(TestMemReuse, MultiCardSafety) {
  check_multi_card_safety(CompNode::load("cpu0"), CompNode::load("cpu1"), CompNode::load("cpu2"));
}

TEST_P(TestMemReuse, MultiCardSafetyOnOpenCl) {
  SKIP_WITHOUT_OPENCL();
  const CompNode device = opencl_node();
  check_multi_card_safety(device, device.change_stream(1), device.change_stream(2));
  check_multi_card_safety(CompNode::load("cpu0"), device, CompNode::load("cpu2"));
  check_multi_card_safety(device.change_stream(1), CompNode::load("cpu1"), device);
}

TEST_P(TestMemReuse, DeviceHolderReuse) {
  for (const bool is_shared : {false, true}) {
    graph = new_graph();
    const auto zero = host_of<float>({1}, {0});
    auto shared_zero = std::make_shared<DeviceTensorND>();
    shared_zero->copy_from(*zero);
    const SymbolVar one = opr::SharedDeviceTensor::make(*graph, tensor_of<float>({1}, {1}));
    const SymbolVar x = is_shared ? opr::SharedDeviceTensor::make(*graph, shared_zero) : no_fwd(*graph, zero);
    const SymbolVar y = x + one;
    HostTensorND result;
    const auto func = graph->compile({copy_to(y, result)});
    func->execute();

    EXPECT_EQ(values_of(result), Floats{1});
    EXPECT_NE(dev_ptr(y), dev_ptr(one));
    EXPECT_EQ(dev_ptr(y) == dev_ptr(x), !is_shared);
    EXPECT_EQ(values_of(*shared_zero), Floats{0});
  }
}

TEST_P(TestMemReuse, SubOverwrite) {
  const auto host = random_tensor({4, 5, 6});
  const SymbolVar x = no_fwd(*graph, host);
  const SymbolVar z =
      at(at(at(x, 2), 3), 4) + opr::SharedDeviceTensor::make(*graph, tensor_of<float>({1}, {1}));
  HostTensorND result;
  const auto func = graph->compile({copy_to(z, result)});
  func->execute();

  EXPECT_TRUE(result.shape().is_scalar());
  EXPECT_EQ(result.ptr<float>()[0], *host->ptr<float>({2, 3, 4}) + 1);
  EXPECT_EQ(dev_ptr(z), static_cast<const std::byte*>(dev_ptr(x)) + 328);
}

TEST_P(TestMemReuse, WritableFwd) {
  const auto host0 = random_tensor({200}, 1);
  const auto host1 = random_tensor({100}, 2);
  Floats expected = mapped(*host0, [](float value) { return value * 2; });
  std::copy_n(host1->ptr<float>(), 100, expected.begin() + 50);
  for (const bool forwards : {true, false}) {
    graph = new_graph();
    graph->options().seq_opt.enable_mem_plan_opt = forwards;
    const SymbolVar x0 = no_fwd(*graph, host0);
    const SymbolVar a = x0 * 2;
    const SymbolVar b = opr::SetSubtensor::make(
        a, no_fwd(*graph, host1),
        {opr::SetSubtensor::AxisIndexer::make_interval(0, a.make_scalar(50), a.make_scalar(150), None)});
    HostTensorND result;
    const auto func = graph->compile({copy_to(b, result)});
    func->execute();

    EXPECT_EQ(values_of(result), expected);
    ASSERT_NE(prev_dev_ptr(a), nullptr);
    EXPECT_EQ(prev_dev_ptr(x0) == prev_dev_ptr(a) && prev_dev_ptr(a) == prev_dev_ptr(b), forwards);
  }
}

void TestMemReuse::check_dynamic_forwarding(CompNode a_node, CompNode b_node) {
  graph = new_graph();
  const auto host = random_tensor({8, 4}, 1, a_node);
  const SymbolVar x = no_fwd(*graph, host);
  const SymbolVar x0 = x.reshape({2, 16}).rename("x0");
  const SymbolVar x1 = x0.reshape({4, 8});
  const SymbolVar x2 = x1.reshape({32});
  for (const SymbolVar var : {x, x0, x1, x2}) EXPECT_TRUE(cg::is_static_var_storage(var.node()));
  HostTensorND y0, y1;
  const auto func = graph->compile({copy_to(x2 + 1, y0), copy_to(opr::Copy::make(x1, b_node) + 2, y1)});
  func->execute();

  ASSERT_NE(prev_dev_ptr(x), nullptr);
  for (const SymbolVar var : {x, x0, x1, x2}) {
    EXPECT_FALSE(cg::is_static_var_storage(var.node()));
    EXPECT_EQ(prev_dev_ptr(var), prev_dev_ptr(x));
  }
  EXPECT_EQ(values_of(y0), mapped(*host, [](float value) { return value + 1; }));
  EXPECT_EQ(values_of(y1), mapped(*host, [](float value) { return value + 2; }));
}

TEST_P(TestMemReuse, RtDynamicMemFwdSubgraph) {
  check_dynamic_forwarding(CompNode::load("cpu0"), CompNode::load("cpu1"));
}

TEST_P(TestMemReuse, RtDynamicMemFwdSubgraphOnOpenCl) {
  SKIP_WITHOUT_OPENCL();
  check_dynamic_forwarding(opencl_node(), opencl_node().change_stream(1));
  check_dynamic_forwarding(opencl_node(), CompNode::load("cpu1"));
}

class Adopt final : public CustomOperator {
 public:
  explicit Adopt(DeviceTensorND tensor) : tensor_(std::move(tensor)) {}
  std::string_view name() const override { return "adopt"; }
  VarTypes infer(InferContext&) const override {
    return {{tensor_.dtype(), {tensor_.shape(0), tensor_.shape(1)}}};
  }
  VarFlag output_flags(size_t) const override { return VarFlag::NO_SYS_MEM_ALLOC; }
  void execute(KernelContext& context) const override { context.reset_dev_tensor_from_tensor(0, tensor_); }

 private:
  DeviceTensorND tensor_;
};

TEST_P(TestMemReuse, FwdNoSysMemAlloc) {
  const auto host = random_tensor({8, 4});
  DeviceTensorND callers;
  callers.copy_from(*host);
  const SymbolVar x = graph->insert_opr(std::make_shared<Adopt>(callers), {}, callers.comp_node())->output(0);
  const SymbolVar y = x.reshape({4, 8});
  const SymbolVar z = y + 1;
  HostTensorND result;
  const auto func = graph->compile({copy_to(z, result)});
  func->execute();

  EXPECT_EQ(prev_dev_ptr(x), callers.raw_ptr());
  EXPECT_EQ(prev_dev_ptr(y), callers.raw_ptr());
  EXPECT_NE(prev_dev_ptr(z), callers.raw_ptr());
  EXPECT_EQ(values_of(callers), values_of(*host));
  EXPECT_EQ(values_of(result), mapped(*host, [](float value) { return value + 1; }));
}

}  // namespace
}  // namespace inlay::test
