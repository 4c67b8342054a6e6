// Devices other than the host, and errors in the middle of a queued run.

#include <cstring>
#include <future>

#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

CompNode add_device(std::shared_ptr<Device> device) {
  static int count = 0;
  return CompNode::add("device" + std::to_string(count++), std::move(device));
}

std::string steps_of(AsyncExecutable& func) {
  std::string text;
  for (const PlanSummary::Step& step : func.summary().steps)
    text += step.op + (step.comp_node.is_host() ? " " : "* ");
  return text;
}

// Keeps every byte inverted, so that nothing works without its copies. Its one kernel is "negate".
class InvertingDevice final : public Device {
 public:
  InvertingDevice() : Device({.alignment = 16, .padding = 4}) {}

  void* allocate(size_t bytes, size_t alignment) override {
    return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  }
  void release(void* address) override { std::free(address); }
  void copy_to_device(void* address, const void* host, size_t bytes) override {
    invert(address, host, bytes);
  }
  void copy_to_host(void* host, const void* address, size_t bytes) override { invert(host, address, bytes); }
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request, const Backend&) override {
    return request.op->name() == "negate" ? std::make_unique<FlipSigns>() : nullptr;
  }

 private:
  struct FlipSigns final : Kernel {
    void run(KernelContext& context) const override {
      for (size_t i = 0; i < context.output(0).shape(0); ++i) {
        uint32_t bits = 0;
        std::memcpy(&bits, context.input(0).ptr<float>({i}), sizeof bits);
        bits ^= 0x8000'0000;
        std::memcpy(context.output(0).ptr<float>({i}), &bits, sizeof bits);
      }
    }
  };

  static void invert(void* to, const void* from, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i)
      static_cast<std::byte*>(to)[i] = ~static_cast<const std::byte*>(from)[i];
  }
};

TEST(Devices, UsersDeviceRunsWhatItCanAndTheHostTheRest) {
  const auto graph = make_graph();
  const CompNode device = add_device(std::make_shared<InvertingDevice>());
  const auto host = counting({4});
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, host, device);
  const SymbolVar y = interval(-(-x * 2 + 1), 0, 3, 0, -1);
  const auto func = graph->compile({}, {.outputs = {y}});
  func->bind_output(y, HostTensorND({}, {3}));
  EXPECT_EQ(values_of(func->run().output(y)), (Floats{5, 3, 1}));
  EXPECT_EQ(steps_of(*func),
            "input transfer* negate* transfer elementwise transfer* negate* subtensor* transfer output ");
  EXPECT_TRUE(func->summary().dynamic_tensors.empty());
  // Two chunks at a time, of 16 and 12 bytes, each with its padding and rounded up to the alignment.
  EXPECT_EQ(func->update_static_alloc_plan_and_get_size().at(device), 32u + 16u);

  const SymbolVar places = opr::nonzero(x);
  EXPECT_EQ(values_of<int64_t>(compute(places)), (std::vector<int64_t>{1, 2, 3}));
}

TEST(Devices, SimulatorCopiesOnlyInputsAndOutputs) {
  const auto simulator = std::make_shared<Simulator>();
  const auto graph = make_graph();
  graph->options().default_comp_node = add_device(simulator);
  const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("n"), 2});
  const SymbolVar y =
      opr::Reduce::make(opr::Concat::make({x, x * x}, 1).reshape({-1}), opr::Reduce::Mode::SUM, 0);
  graph->options().max_dims["n"] = 8;
  const auto func = graph->compile({}, {.outputs = {y}});
  func->bind_input(x, *counting({2, 2}));
  func->bind_output(y, HostTensorND({}, {1}));
  EXPECT_EQ(values_of(func->run().output(y)), Floats{20});
  EXPECT_EQ(simulator->traffic().bytes_to_device, 16u);
  EXPECT_EQ(simulator->traffic().bytes_to_host, 4u);
}

TEST(Devices, SimulatorsMissingKernelIsNotHiddenByFusion) {
  const auto graph = make_graph();
  const CompNode device =
      add_device(std::make_shared<Simulator>(SimulatorOptions{.missing_operators = {"exp"}}));
  const SymbolVar x = opr::SharedDeviceTensor::make(*graph, tensor_of<float>({2}, {1, 1}), device);
  HostTensorND result;
  const auto func = graph->compile({copy_to(opr::exp(x * 2 - 2) + x, result)});
  func->run();
  EXPECT_EQ(values_of(result), (Floats{2, 2}));
  EXPECT_EQ(steps_of(*func), "shared_tensor* elementwise* transfer exp transfer* add* output* ");
}

TEST(Devices, PlanOverCapacityIsRefusedWithTheBytesNeeded) {
  const auto compile_within = [](size_t capacity) {
    const auto graph = make_graph();
    graph->options().default_comp_node =
        add_device(std::make_shared<Simulator>(SimulatorOptions{.capacity = capacity}));
    const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {256});
    const auto func = graph->compile({{x + opr::ImmutableTensor::make(*graph, *counting({256})), {}}});
    func->bind_input(x, *counting({256}));
    func->run();
  };
  expect_error<NotEnoughMemory>([&] { compile_within(2047); }, {"needs 2048 bytes", "has 2047"});
  EXPECT_NO_THROW(compile_within(2048));
}

TEST(DevicesDeathTest, SimulatorsAddressesFaultOnTheHost) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  DeviceTensorND tensor(CompNode::load("sim1"));
  tensor.copy_from(*counting({4})).sync();
  EXPECT_EQ(values_of(tensor), (Floats{0, 1, 2, 3}));
  EXPECT_DEATH(*static_cast<volatile float*>(tensor.ptr<float>()) = 1, "");
}

// A run over three queues with dynamic tensors, in which the place named by `failing` throws.
class Failures : public testing::TestWithParam<std::string> {
 protected:
  Failures() {
    const SymbolVar x = opr::Copy::make(no_fwd(*graph, counting({2})), CompNode::load("cpu1"));
    const ExternFunction copy = [this](auto inputs, auto outputs) {
      maybe_throw("kernel");
      outputs[0]->copy_from(*inputs[0]);
    };
    const SymbolVar middle = opr::ExternCall::make(copy, {opr::Sleep::make(x, 0.01)}, {x.type()})[0];
    const SymbolVar y = opr::Copy::make(middle, CompNode::load("sim0")) + 1;
    func = graph->compile({{x, [this](DeviceTensorND&) { maybe_throw("callback"); }},
                           {y, [this](DeviceTensorND& value) { result.copy_from(value); }}});
    throw_on<event::StaticMemAlloc>("StaticMemAlloc");
    throw_on<event::CompSeqExecBeforeStart>("CompSeqExecBeforeStart");
    throw_on<event::OprExecFinished>("OprExecFinished");
    throw_on<event::AfterKernel>("AfterKernel");
    throw_on<event::CompSeqExecFinished>("CompSeqExecFinished");
  }

  void maybe_throw(const std::string& place) const {
    if (is_armed && place == GetParam()) throw std::domain_error(place);
  }

  template <class Event>
  void throw_on(const char* place) {
    graph->event().register_receiver_permanent<Event>([this, place](const Event&) { maybe_throw(place); });
  }

  std::atomic<bool> is_armed = true;
  HostTensorND result;
  std::shared_ptr<ComputingGraph> graph = make_graph();
  std::unique_ptr<AsyncExecutable> func;
};

INSTANTIATE_TEST_SUITE_P(, Failures,
                         testing::Values("kernel", "callback", "StaticMemAlloc", "CompSeqExecBeforeStart",
                                         "OprExecFinished", "AfterKernel", "CompSeqExecFinished"),
                         [](const auto& info) { return info.param; });

TEST_P(Failures, ReachTheCallerAndTheNextRunWorks) {
  expect_error<std::domain_error>([&] { func->execute().wait(); }, {GetParam()});
  is_armed = false;
  func->execute().wait();
  EXPECT_EQ(values_of(result), (Floats{1, 2}));
}

TEST(Lifetime, GraphAndExecutableMayGoWhileARunIsQueued) {
  auto graph = make_graph();
  const std::weak_ptr<ComputingGraph> watcher = graph;
  std::promise<void> gate;
  CompNode::load("cpu1").device().enqueue([opened = gate.get_future().share()] { opened.wait(); });
  HostTensorND result;
  auto func = graph->compile({{opr::Copy::make(no_fwd(*graph, counting({2})) + 1, CompNode::load("cpu1")),
                               [&](DeviceTensorND& value) { result.copy_from(value); }}});
  func->execute();
  graph.reset();
  gate.set_value();
  func.reset();
  EXPECT_TRUE(watcher.expired());
  EXPECT_EQ(values_of(result), (Floats{1, 2}));
}

TEST(Lifetime, CallbackCannotReenterItsExecutable) {
  const auto graph = make_graph();
  std::unique_ptr<AsyncExecutable> func;
  func = graph->compile({{no_fwd(*graph, counting({2})), [&](DeviceTensorND&) { func->wait(); }}});
  expect_error([&] { func->execute(); }, {"its own executable"});
}

}  // namespace
}  // namespace inlay::test
