// Tiling changes no result beyond rounding: every plan that a budget can choose, against the plain one.

#include <cmath>

#include "inlay/core/error.h"
#include "support/graphs.h"
#include "support/test_scale.h"
#include "tiling/random_network.h"

namespace inlay::test {
namespace {

using Results = std::vector<Floats>;

/// How a network is compiled, beyond its budget.
enum class Variant { kFixed, kBounded, kUnfused, kCallbacks, kThreads, kSimulator };

class Trial {
 public:
  Trial(uint32_t seed, Variant variant) : variant_(variant), network_(*graph_, seed) {
    GraphOptions& options = graph_->options();
    options.poison_dead_memory = true;
    options.enable_fusion = variant != Variant::kUnfused;
    options.threads = variant == Variant::kThreads ? 2 : 1;
    if (variant == Variant::kSimulator) options.default_comp_node = CompNode::load("sim0");
    const TensorShape& size = network_.size();
    sizes_.push_back(size);
    (variant == Variant::kBounded ? options.max_dims : options.fixed_dims) = {
        {"batch", size.extent(0)}, {"height", size.extent(2)}, {"width", size.extent(3)}};
    if (variant != Variant::kBounded) return;
    sizes_.push_back({1, size[1], size[2] - 1, size[3]});
    sizes_.push_back({size[0], size[1], size[2] / 2, size[3] - 1});
    sizes_.push_back({1, size[1], 1 + seed % 3, size[3]});
  }

  /// Returns how many plans had loops.
  size_t check_all_budgets() {
    graph_->options().sweep = true;
    const std::unique_ptr<AsyncExecutable> plain = compile();
    std::vector<std::optional<Results>> expected;
    for (const TensorShape& size : sizes_) expected.push_back(run(*plain, size));
    EXPECT_TRUE(expected[0]);
    graph_->options().sweep = false;

    size_t with_loops = 0;
    for (const PlanSummary::TradeOff& offer : plain->summary().sweep) {
      if (offer.loops + offer.recomputed == 0) continue;
      SCOPED_TRACE("budget " + std::to_string(offer.arena_bytes));
      graph_->options().memory_budget = offer.arena_bytes;
      const std::unique_ptr<AsyncExecutable> tiled = compile();
      for (size_t i = 0; i < sizes_.size(); ++i) {
        if (expected[i]) expect_close(run(*tiled, sizes_[i]).value(), *expected[i]);
      }
      EXPECT_LE(tiled->arena_bytes(), offer.arena_bytes);
      with_loops += offer.loops > 0 ? 1 : 0;
    }
    return with_loops;
  }

 private:
  std::unique_ptr<AsyncExecutable> compile() {
    fetched_.resize(network_.outputs().size());
    if (variant_ != Variant::kCallbacks) return graph_->compile({}, {.outputs = network_.outputs()});
    ComputingGraph::OutputSpec outputs;
    for (size_t i = 0; i < fetched_.size(); ++i)
      outputs.push_back(copy_to(network_.outputs()[i], fetched_[i]));
    return graph_->compile(outputs);
  }

  /// Absent if the size does not suit the network.
  std::optional<Results> run(AsyncExecutable& func, const TensorShape& size) {
    const bool is_bound = variant_ != Variant::kCallbacks;
    try {
      func.bind_input(network_.input(), *random_tensor(size));
      for (size_t i = 0; is_bound && i < fetched_.size(); ++i)
        func.bind_output(network_.outputs()[i],
                         HostTensorND({}, func.output_shape(network_.outputs()[i]).value()));
      func.run();
    } catch (const InvalidArgument& error) {
      EXPECT_NE(size, network_.size()) << error.what();
      return std::nullopt;
    }
    Results results;
    for (size_t i = 0; i < fetched_.size(); ++i)
      results.push_back(values_of(is_bound ? func.output(network_.outputs()[i]) : fetched_[i]));
    return results;
  }

  static void expect_close(const Results& actual, const Results& expected) {
    for (size_t output = 0; output < expected.size(); ++output) {
      ASSERT_EQ(actual[output].size(), expected[output].size());
      float largest = 1;
      for (const float value : expected[output])
        largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
      for (size_t i = 0; i < expected[output].size(); ++i) {
        const float wanted = expected[output][i];
        const float found = actual[output][i];
        if (found == wanted || (std::isnan(found) && std::isnan(wanted))) continue;
        ASSERT_NEAR(found, wanted, 2e-5 * largest) << "element " << i << " of output " << output;
      }
    }
  }

  Variant variant_;
  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  RandomNetwork network_;
  std::vector<TensorShape> sizes_;
  std::vector<HostTensorND> fetched_;
};

void check_networks(Variant variant, uint32_t usual_count) {
  const uint32_t count = scaled_count(usual_count);
  size_t with_loops = 0;
  for (uint32_t index = 0; index < count && !testing::Test::HasFailure(); ++index) {
    const uint32_t seed = index * 10 + static_cast<uint32_t>(variant);
    SCOPED_TRACE("seed " + std::to_string(seed));
    with_loops += Trial(seed, variant).check_all_budgets();
  }
  EXPECT_GT(with_loops, 2 * count);
}

TEST(Tiling, ChangesNoResult) { check_networks(Variant::kFixed, 6); }
TEST(Tiling, ServesSmallerSizesWithinBounds) { check_networks(Variant::kBounded, 3); }

TEST(SlowTiling, ChangesNoResult) { check_networks(Variant::kFixed, 60); }
TEST(SlowTiling, ServesSmallerSizesWithinBounds) { check_networks(Variant::kBounded, 20); }
TEST(SlowTiling, ChangesNoResultWithoutFusion) { check_networks(Variant::kUnfused, 20); }
TEST(SlowTiling, FeedsCallbacks) { check_networks(Variant::kCallbacks, 20); }
TEST(SlowTiling, ChangesNoResultOnTwoThreads) { check_networks(Variant::kThreads, 20); }
TEST(SlowTiling, ChangesNoResultOnTheSimulator) { check_networks(Variant::kSimulator, 10); }

}  // namespace
}  // namespace inlay::test
