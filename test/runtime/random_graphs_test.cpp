// Reuse never changes a result: random graphs, bit for bit against plans that share nothing.

#include <cstring>

#include "inlay/inlay.h"
#include "runtime/random_graph.h"
#include "support/graphs.h"
#include "support/opencl.h"
#include "support/test_scale.h"

namespace inlay::test {
namespace {

using Settings = RandomGraph::Settings;

Settings sharing_nothing(bool fuses) {
  Settings settings;
  settings.options.seq_opt = {false, false, false, false};
  settings.options.enable_fusion = fuses;
  return settings;
}

Settings with_junk(bool fuses) {
  Settings settings;
  settings.options.poison_dead_memory = true;
  settings.options.enable_fusion = fuses;
  return settings;
}

RandomGraph::Results run_once(RandomGraph& graph, size_t n, size_t m, uint32_t variant = 0) {
  graph.start(n, m, variant);
  return graph.finish();
}

TEST(RandomGraphs, ReuseChangesNoBit) {
  size_t reused_bytes = 0;
  size_t plain_bytes = 0;
  for (uint32_t seed = 0; seed < scaled_count(150); ++seed) {
    SCOPED_TRACE(seed);
    const bool fuses = seed % 2 == 0;
    const size_t n = 1 + seed % 4;
    RandomGraph reference(seed, sharing_nothing(fuses));
    const RandomGraph::Results expected = run_once(reference, n, 3);

    std::vector<Settings> variants(4, with_junk(fuses));
    variants[1].uses_callers_buffers = true;
    variants[2].options.allocator = Allocator::kIntervalColouring;
    variants[2].options.alignment = 4;
    variants[2].options.poison_dead_memory = false;
    (seed % 3 == 0 ? variants[3].options.force_dynamic_alloc
                   : variants[3].options.force_output_dynamic_alloc) = true;
    variants[3].uses_callers_buffers = true;
    for (const Settings& settings : variants) {
      RandomGraph graph(seed, settings);
      run_once(graph, n, 3, 7);
      ASSERT_EQ(run_once(graph, n, 3), expected);
      if (&settings == variants.data()) reused_bytes += graph.executable().arena_bytes();
    }
    plain_bytes += reference.executable().arena_bytes();
  }
  EXPECT_LT(2 * reused_bytes, plain_bytes);
}

TEST(RandomGraphs, OneBoundedPlanServesEverySize) {
  for (uint32_t seed = 0; seed < scaled_count(60); ++seed) {
    SCOPED_TRACE(seed);
    Settings settings = with_junk(false);
    settings.options.max_dims = {{"n", RandomGraph::kMaxDim}, {"m", RandomGraph::kMaxDim}};
    settings.uses_callers_buffers = seed % 2 == 0;
    RandomGraph bounded(seed, settings);
    RandomGraph reference(seed, sharing_nothing(false));
    for (const auto& [n, m] : {std::pair<size_t, size_t>{4, 4}, {1, 1}, {2, 3}, {4, 1}, {0, 2}, {3, 4}}) {
      ASSERT_EQ(run_once(bounded, n, m), run_once(reference, n, m)) << n << " " << m;
    }
    EXPECT_EQ(bounded.executable().plan_count(), 1u);
  }
}

std::vector<CompNode> delayed_simulators() {
  static const std::vector<CompNode> kNodes = [] {
    std::vector<CompNode> nodes = {CompNode::load("cpu1")};
    for (const uint32_t seed : {1, 2}) {
      const SimulatorOptions options{.max_delay = std::chrono::microseconds(200), .seed = seed};
      nodes.push_back(CompNode::add("delayed" + std::to_string(seed), std::make_shared<Simulator>(options)));
    }
    return nodes;
  }();
  return kNodes;
}

// Two runs back to back, of which the second is compared.
bool matches_one_node(uint32_t seed, const std::vector<CompNode>& comp_nodes, bool is_static,
                      CompNode one = CompNode::default_cpu()) {
  Settings settings = with_junk(false);
  settings.comp_nodes = comp_nodes;
  settings.sleeps = true;
  settings.uses_callers_buffers = seed % 3 == 0;
  settings.options.static_across_comp_nodes = is_static;
  RandomGraph spread(seed, settings);
  spread.start(3, 4, 7);
  const RandomGraph::Results got = run_once(spread, 3, 4);
  EXPECT_TRUE(!is_static || spread.executable().summary().dynamic_tensors.empty());
  Settings plain = sharing_nothing(false);
  plain.comp_nodes = {one};
  RandomGraph reference(seed, plain);
  return got == run_once(reference, 3, 4);
}

TEST(RandomGraphs, ThreeQueuesGiveWhatOneGives) {
  const std::vector<CompNode> cpus = {CompNode::load("cpu0"), CompNode::load("cpu1"), CompNode::load("cpu2")};
  for (uint32_t seed = 0; seed < scaled_count(60); ++seed) {
    for (const bool is_static : {false, true}) {
      ASSERT_TRUE(matches_one_node(seed, seed % 2 == 0 ? cpus : delayed_simulators(), is_static))
          << seed << " " << is_static;
    }
  }
}

TEST(SlowRandomGraphs, ThreeOpenClQueuesGiveWhatOneGives) {
  SKIP_WITHOUT_NAMED_OPENCL();
  const CompNode device = opencl_node();
  for (uint32_t seed = 0; seed < scaled_count(40); ++seed) {
    for (const bool is_static : {false, true}) {
      ASSERT_TRUE(matches_one_node(seed, {device, device.change_stream(1), device.change_stream(2)},
                                   is_static, device))
          << seed << " " << is_static;
    }
  }
}

// The CPU rounds in other ways than the device, so the reference has the same placement.
TEST(SlowRandomGraphs, ReuseChangesNoBitAcrossOpenClAndTheHost) {
  SKIP_WITHOUT_NAMED_OPENCL();
  for (uint32_t seed = 0; seed < scaled_count(40); ++seed) {
    Settings plain = sharing_nothing(false);
    Settings sharing = with_junk(false);
    plain.comp_nodes =
        sharing.comp_nodes = {opencl_node(), CompNode::load("cpu1"), opencl_node().change_stream(1)};
    plain.sleeps = sharing.sleeps = true;
    sharing.options.static_across_comp_nodes = seed % 2 == 0;
    RandomGraph reference(seed, plain);
    RandomGraph spread(seed, sharing);
    spread.start(3, 4, 7);
    ASSERT_EQ(run_once(spread, 3, 4), run_once(reference, 3, 4)) << seed;
  }
}

// A CPU queue whose first event does not wait.
class ForgetfulDevice final : public Device {
 public:
  ForgetfulDevice() : Device({.host_memory = true}) {}
  void* allocate(size_t bytes, size_t alignment) override { return cpu().allocate(bytes, alignment); }
  void release(void* address) override { cpu().release(address); }
  void copy_to_device(void* address, const void* host, size_t bytes) override {
    std::memcpy(address, host, bytes);
  }
  void copy_to_host(void* host, const void* address, size_t bytes) override {
    std::memcpy(host, address, bytes);
  }
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request, const Backend& backend) override {
    return backend.make_kernel(request);
  }
  std::unique_ptr<DeviceEvent> make_event() override {
    return std::exchange(has_forgotten_, true) ? Device::make_event() : std::make_unique<NoEvent>();
  }

 private:
  struct NoEvent final : DeviceEvent {
    void record() override {}
    void host_wait() override {}
  };
  static Device& cpu() { return CompNode::default_cpu().device(); }

  bool has_forgotten_ = false;
};

TEST(RandomGraphs, RemovingOneWaitShowsInTheResults) {
#if defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "this test makes a data race on purpose";
#endif
  bool has_differed = false;
  for (uint32_t seed = 0; seed < 300 && !has_differed; ++seed) {
    const CompNode forgetful =
        CompNode::add("forgetful" + std::to_string(seed), std::make_shared<ForgetfulDevice>());
    has_differed = !matches_one_node(seed, {CompNode::load("cpu0"), CompNode::load("cpu1"), forgetful}, true);
  }
  EXPECT_TRUE(has_differed);
}

}  // namespace
}  // namespace inlay::test
