#include <chrono>
#include <future>

#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

TEST(TestStreams, NamesAndNumbersAgree) {
  const CompNode first = CompNode::load("cpu0");
  const CompNode second = CompNode::load("xpu0:1");
  EXPECT_NE(first, second);
  EXPECT_EQ(second.to_string(), "cpu0:1");
  EXPECT_EQ(CompNode::load("cpu0:0"), first);
  EXPECT_EQ(CompNode::load("cpux:1"), second);
  EXPECT_EQ(first.change_stream(1), second);
  EXPECT_EQ(second.change_stream(0), first);
  EXPECT_EQ(second.change_stream(2), CompNode::load("cpu0:2"));
  const CompNode copying = first.change_stream(CompNode::Stream::COPY);
  EXPECT_EQ(CompNode::load(copying.to_string()), copying);
  for (const std::string name : {"cpu0:", "cpu0:x", "cpu0:1:2", "gpu99:1", "cpu0:99999999999"}) {
    expect_error([&] { CompNode::load(name); }, {name});
  }
  expect_error([] { CompNode().change_stream(1); }, {"not valid"});
}

TEST(TestStreams, EachHasItsOwnQueue) {
  const CompNode first = CompNode::load("cpu0");
  std::promise<void> second_ran;
  std::future_status status{};
  first.device().enqueue([&] { status = second_ran.get_future().wait_for(std::chrono::seconds(30)); });
  first.change_stream(1).device().enqueue([&] { second_ran.set_value(); });
  first.change_stream(1).sync();
  first.sync();
  EXPECT_EQ(status, std::future_status::ready);
}

TEST(TestStreams, ShareTheirDevicesMemory) {
  const CompNode first = CompNode::load("sim0");
  DeviceTensorND tensor(first);
  const std::byte* const address = tensor.copy_from(*counting({3})).sync().raw_ptr();
  EXPECT_EQ(tensor.comp_node(first.change_stream(1)).raw_ptr(), address);
  EXPECT_EQ(values_of(tensor), (Floats{0, 1, 2}));
}

TEST(TestStreams, AnOperatorReadsOtherStreamsOfItsDevice) {
  for (const char* name : {"xpu0", "sim0"}) {
    const CompNode first = CompNode::load(name);
    const auto graph = make_graph();
    const auto host = counting({4});
    const SymbolVar x = opr::Host2DeviceCopy::make_no_fwd(*graph, host, first);
    const SymbolVar late = opr::Sleep::make(x, 0.01) * x;
    const SymbolVar doubled = opr::add(x, x, first.change_stream(1));
    const SymbolVar sum = opr::add(late, doubled, first.change_stream(2));
    HostTensorND result;
    const auto func = graph->compile({copy_to(sum, result)});
    for (const float corner : {0.F, 5.F}) {
      host->ptr<float>()[0] = corner;
      func->execute().wait();
      EXPECT_EQ(values_of(result), (Floats{corner * corner + 2 * corner, 3, 8, 15}));
    }
    EXPECT_EQ(sum.node()->comp_node(), first.change_stream(2));
    EXPECT_FALSE(cg::is_static_var_storage(x.node()));
  }
}

TEST(TestStreams, ACopyBetweenStreamsStaysOnTheDevice) {
  static const auto kSimulator = std::make_shared<Simulator>();
  static const CompNode kFirst = CompNode::add("two_streams", kSimulator);
  const auto graph = make_graph();
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, counting({4}), kFirst);
  const size_t before = kSimulator->traffic().bytes_to_host;
  graph->compile({{opr::Copy::make(x + 1, CompNode::load("two_streams:1")), {}}})->execute().wait();
  EXPECT_EQ(kSimulator->traffic().bytes_to_host, before);
}

}  // namespace
}  // namespace inlay::test
