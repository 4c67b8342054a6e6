// A bound must not defeat a budget.

#include "inlay/inlay.h"
#include "support/graphs.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"
#include "tiling/every_budget.h"

namespace inlay::test {
namespace {

class BoundedPyramid : public testing::Test {
 protected:
  enum class Upsampling { kByScale, kToSize };

  SymbolVar convolve(SymbolVar from, size_t channels, int64_t stride) {
    const auto from_channels = static_cast<size_t>(from.type().shape[1].value());
    const SymbolVar weight =
        opr::ImmutableTensor::make(*graph, *random_tensor({channels, from_channels, 3, 3}, ++seed_));
    return opr::conv(from, weight, {},
                     {.window = {.strides = {stride, stride}, .pads_begin = {1, 1}, .pads_end = {1, 1}}});
  }

  SymbolVar upsample(SymbolVar small, SymbolVar like, Upsampling how) {
    if (how == Upsampling::kToSize)
      return opr::Resize::make(small, {.sizes = opr::integers(*graph, like.type().shape)}, {});
    const SymbolVar scales = opr::ImmutableTensor::make(*graph, tensor_of({4}, Floats{1, 1, 2, 2}));
    return opr::Resize::make(small, {.scales = scales}, {});
  }

  /// A feature pyramid, which adds each level to the upsampled one below it.
  void build(Upsampling how) {
    SymbolVarArray levels{convolve(x, 16, 1)};
    for (int level = 0; level < 3; ++level) levels.push_back(convolve(levels.back(), 16, 2));
    y = levels.back();
    for (size_t level = 3; level-- > 0;) y = levels[level] + upsample(y, levels[level], how);
    y = convolve(y, 1, 1);
    graph->options().max_dims = {{"h", 256}, {"w", 64}};
  }

  void state_rules() { graph->options().min_dims = graph->options().dim_multiples = {{"h", 8}, {"w", 8}}; }

  size_t least_budget(bool is_fixed) {
    const GraphOptions before = graph->options();
    if (is_fixed) graph->options().fixed_dims = before.max_dims;
    graph->options().sweep = true;
    const size_t least = graph->compile({}, {.outputs = {y}})->summary().sweep.back().arena_bytes;
    graph->options() = before;
    return least;
  }

  void expect_right_results(const std::vector<std::pair<int64_t, int64_t>>& sizes) {
    Subject subject{{x}, {y}};
    for (const auto& [h, w] : sizes) subject.sizes.push_back({{"h", h}, {"w", w}});
    const Coverage coverage = check_every_budget(*graph, subject);
    EXPECT_GT(coverage.with_loops, 0U);
    EXPECT_EQ(coverage.skipped_sizes, 0U);
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {1, 2, Dim::symbol("h"), Dim::symbol("w")});
  SymbolVar y;

 private:
  uint32_t seed_ = 0;
};

TEST_F(BoundedPyramid, NeedsAsLittleAsAtItsBoundsOnceTheRulesAreStated) {
  build(Upsampling::kByScale);
  state_rules();
  EXPECT_EQ(least_budget(false), least_budget(true));
  expect_right_results({{256, 64}, {8, 8}, {104, 24}});
}

TEST_F(BoundedPyramid, IsTiledWithoutRulesAlthoughItsLevelsMayBroadcast) {
  build(Upsampling::kByScale);
  // The largest level alone takes 1 MiB.
  EXPECT_LE(least_budget(false), 160U << 10);
  // At an extent of 1, each level is repeated to the size of the upsampled one.
  expect_right_results({{256, 64}, {1, 64}, {64, 1}, {1, 1}, {8, 8}, {104, 24}});
}

TEST_F(BoundedPyramid, AMultipleFixesTheRatioOfAResizeToASize) {
  build(Upsampling::kToSize);
  EXPECT_GT(least_budget(false), least_budget(true) * 2);
  state_rules();
  EXPECT_EQ(least_budget(false), least_budget(true));
  expect_right_results({{256, 64}, {8, 8}, {104, 24}});
}

TEST_F(BoundedPyramid, LeastValuesRuleOutABroadcastBetweenTwoDims) {
  const SymbolVar other = opr::Input::make(*graph, dtype::Float32(), {1, 1, Dim::symbol("rows"), 1});
  y = opr::global_max_pool(convolve(x, 4, 1) * other);
  graph->options().fixed_dims = {{"w", 1}};
  graph->options().max_dims = {{"h", 1 << 16}, {"rows", 1 << 16}};
  const size_t without = least_budget(false);
  graph->options().min_dims = {{"h", 2}, {"rows", 2}};
  EXPECT_LT(least_budget(false), without / 4);
  const Subject subject{
      {x, other}, {y}, {{{"h", 1 << 16}, {"rows", 1 << 16}, {"w", 1}}, {{"h", 2}, {"rows", 2}, {"w", 1}}}};
  EXPECT_GT(check_every_budget(*graph, subject).with_loops, 0U);
}

TEST_F(BoundedPyramid, SavesItsLeastPlanWithAndWithoutRules) {
  build(Upsampling::kByScale);
  const ScratchFolder folder;
  for (const size_t height : {1, 40}) {
    graph->options().memory_budget.reset();
    if (height > 1) state_rules();
    graph->options().memory_budget = least_budget(false);
    Session planned = graph->compile_session({{"x", x}}, {{"y", y}});
    planned.save(folder.path(std::to_string(height)));
    Session loaded = Session::load(folder.path(std::to_string(height)), {.threads = 1});
    EXPECT_EQ(loaded.schedule_text(), planned.schedule_text());
    expect_same_bits(planned, loaded, {{"x", *random_tensor({1, 2, height, 16})}});
  }
}

}  // namespace
}  // namespace inlay::test
