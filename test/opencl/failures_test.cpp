#include "opencl/network.h"

namespace inlay::test {
namespace {

class OpenClFailures : public WatchedDriver {
 protected:
  void expect_the_cpu_to_work() {
    const auto graph = make_graph();
    EXPECT_EQ(values_of(compute(input(*graph, *counting({3})) + 1)), (Floats{1, 2, 3}));
  }

  Perceptron network;
};

TEST_F(OpenClFailures, NoDriverOffersADevice) {
  opencl::Api api = opencl::Api::system();
  api.get_platform_ids = [](auto...) -> cl_int { return CL_INVALID_PLATFORM; };
  expect_error<Unsupported>([&] { opencl::open_device(api, 0); }, {"no OpenCL device", "pocl-opencl-icd"});
  expect_error([] { CompNode::load("opencl99"); }, {"'opencl99'", "the OpenCL devices are opencl0"});
  expect_error([] { CompNode::load("gpu99"); }, {"'gpu99'"});
}

TEST_F(OpenClFailures, AKernelDoesNotBuild) {
  Session session = network.compile(open());
  calls().spoils_sources = true;
  expect_error<DeviceError>([&] { run_on(session, Perceptron::feed(2)); },
                            {"failed to build", "no_such_name"});
  expect_the_cpu_to_work();
  calls().spoils_sources = false;
  network.expect_right(session, 2);
}

TEST_F(OpenClFailures, AnAllocationIsRefused) {
  Session session = network.compile(open());
  calls().refuses_buffers = true;
  expect_error<NotEnoughMemory>([&] { run_on(session, Perceptron::feed(2)); }, {"watched", "no room"});
  expect_the_cpu_to_work();
  calls().refuses_buffers = false;
  network.expect_right(session, 2);
}

TEST_F(OpenClFailures, TheDeviceIsLost) {
  for (const size_t limit : {size_t{1} << 30, size_t{200'000}}) {
    network.options().device_memory_limit = limit;
    Session session = network.compile(open());
    network.expect_right(session, 2);
    calls().is_lost = true;
    for (int run = 0; run < 2; ++run)
      expect_error<DeviceError>([&] { session.run(); }, {"opencl", "is lost"});
    expect_the_cpu_to_work();
    calls().is_lost = false;
  }
}

TEST_F(OpenClFailures, TheChildOfAForkIsRefused) {
  Session session = network.compile(opencl_node());
  network.expect_right(session, 2);
  const auto run_in_child = [&] {
    expect_error<Unsupported>([&] { session.run(); }, {"forked"});
    expect_the_cpu_to_work();
    std::_Exit(HasFailure() ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(run_in_child(), testing::ExitedWithCode(0), "");
}

TEST_F(OpenClFailures, ABadIndexIsReportedWithItsStep) {
  const auto graph = make_graph();
  graph->options().default_comp_node = opencl_node();
  const SymbolVar indices = opr::Input::make(*graph, dtype::Int64(), {2});
  const SymbolVar table = opr::ImmutableTensor::make(*graph, counting({4})->comp_node({}));
  Session session =
      graph->compile_session({{"at", indices}}, {{"y", opr::gather(table, indices, 0, "picked") + 1}});
  expect_error([&] { run_on(session, {{"at", tensor_of<int64_t>({2}, {1, 4})}}); },
               {"'picked'", "index 4 is outside axis 0"});
  run_on(session, {{"at", tensor_of<int64_t>({2}, {1, -1})}});
  EXPECT_EQ(values_of(session.output("y")), (Floats{2, 4}));
}

TEST_F(OpenClFailures, WhatItLacksRunsOnTheHostAndIsListed) {
  const auto graph = make_graph();
  graph->options().default_comp_node = opencl_node();
  const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {3});
  const SymbolVar wide = opr::TypeCvt::make(opr::softmax(x, 0), dtype::Float64());
  const SymbolVar y = opr::softmax(opr::TypeCvt::make(wide * 3, dtype::Float32()), 0);
  Session session = graph->compile_session({{"x", x}}, {{"y", y}});
  run_on(session, {{"x", tensor_of<float>({3}, {5, 5, 5})}});
  EXPECT_NEAR(values_of(session.output("y"))[1], 1.0 / 3, 1e-6);
  const PlanSummary plan = session.summary();
  size_t copied = 0;
  for (const PlanSummary::HostStep& entry : plan.host_steps) copied += entry.copied_bytes;
  EXPECT_EQ(copied, 2 * 3 * sizeof(float));
  EXPECT_NE(report::to_text(plan).find("On the host: "), std::string::npos);
}

}  // namespace
}  // namespace inlay::test
