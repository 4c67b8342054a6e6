// Tiling changes no result beyond rounding: every plan that a budget can choose, against the plain one.

#include <gtest/gtest.h>

#include "support/opencl.h"
#include "support/test_scale.h"
#include "tiling/every_budget.h"
#include "tiling/random_network.h"

namespace inlay::test {
namespace {

/// How a network is compiled, beyond its budget.
enum class Variant { kFixed, kBounded, kUnfused, kCallbacks, kThreads, kSimulator, kOpenCl };

Coverage check_network(uint32_t seed, Variant variant) {
  const std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  const RandomNetwork network(*graph, seed);
  const int64_t batch = network.size().extent(0);
  const int64_t height = network.size().extent(2);
  const int64_t width = network.size().extent(3);
  Subject subject{
      {network.input()}, network.outputs(), {{{"batch", batch}, {"height", height}, {"width", width}}}};
  subject.uses_callbacks = variant == Variant::kCallbacks;
  GraphOptions& options = graph->options();
  options.enable_fusion = variant != Variant::kUnfused;
  options.threads = variant == Variant::kThreads ? 2 : 1;
  if (variant == Variant::kSimulator) options.default_comp_node = CompNode::load("sim0");
  if (variant == Variant::kOpenCl) options.default_comp_node = opencl_node();
  (variant == Variant::kBounded ? options.max_dims : options.fixed_dims) = subject.sizes[0];
  if (variant == Variant::kBounded) {
    subject.sizes.push_back({{"batch", 1}, {"height", height - 1}, {"width", width}});
    subject.sizes.push_back({{"batch", batch}, {"height", height / 2}, {"width", width - 1}});
    subject.sizes.push_back({{"batch", 1}, {"height", 1 + seed % 3}, {"width", width}});
  }
  return check_every_budget(*graph, subject);
}

void check_networks(Variant variant, uint32_t usual_count) {
  const uint32_t count = scaled_count(usual_count);
  Coverage coverage;
  for (uint32_t index = 0; index < count && !testing::Test::HasFailure(); ++index) {
    const uint32_t seed = index * 10 + static_cast<uint32_t>(variant);
    SCOPED_TRACE("seed " + std::to_string(seed));
    coverage += check_network(seed, variant);
  }
  EXPECT_GT(coverage.with_loops, 2 * count);
  coverage.expect_few_skipped(0.15, 0.25);
}

TEST(Tiling, ChangesNoResult) { check_networks(Variant::kFixed, 6); }
TEST(Tiling, ServesSmallerSizesWithinBounds) { check_networks(Variant::kBounded, 3); }

TEST(SlowTiling, ChangesNoResult) { check_networks(Variant::kFixed, 60); }
TEST(SlowTiling, ServesSmallerSizesWithinBounds) { check_networks(Variant::kBounded, 20); }
TEST(SlowTiling, ChangesNoResultWithoutFusion) { check_networks(Variant::kUnfused, 20); }
TEST(SlowTiling, FeedsCallbacks) { check_networks(Variant::kCallbacks, 20); }
TEST(SlowTiling, ChangesNoResultOnTwoThreads) { check_networks(Variant::kThreads, 20); }
TEST(SlowTiling, ChangesNoResultOnTheSimulator) { check_networks(Variant::kSimulator, 10); }

TEST(SlowTiling, ChangesNoResultOnOpenCl) {
  SKIP_WITHOUT_NAMED_OPENCL();
  check_networks(Variant::kOpenCl, 10);
}

}  // namespace
}  // namespace inlay::test
