#include "onnx/single_node.h"

namespace inlay::test {
namespace {

using EmptyResults = SingleNodeTest;

TEST_F(EmptyResults, ComeFromSearchingAnEmptyAxis) {
  for (const int opset : {11, 13}) EXPECT_TRUE(is(run_node("Hardmax", opset, {ones({2, 0})}), ones({2, 0})));
  EXPECT_TRUE(is(run_node("ArgMax", 13, {ones({0, 0})}), i64({1, 0}, {})));
  expect_error([&] { run_node("ArgMax", 13, {ones({0, 2})}); }, {"searched axis"});
}

TEST_F(EmptyResults, NeedNoElementToRepeat) {
  const HostTensorND pads = i64({4}, {0, 1, 0, 1});
  const std::string edge = string_attribute("mode", "edge");
  EXPECT_TRUE(is(run_node("Pad", 18, {ones({0, 0}), pads}, edge), ones({0, 2})));
  expect_error([&] { run_node("Pad", 18, {ones({1, 0}), pads}, edge); }, {"repeat"});
  EXPECT_TRUE(
      is(run_node("Resize", 11, {ones({0, 0}), ones({0}), ones({0}), i64({2}, {0, 3})}), ones({0, 3})));
}

TEST_F(EmptyResults, ComeFromAWindowThatIsLargerThanItsInput) {
  const HostTensorND x = ones({1, 1, 2, 4});
  for (const int64_t taps : {3, 4, 9}) {
    const std::string kernel = ints_attribute("kernel_shape", {taps, 2});
    const HostTensorND none = ones({1, 1, 0, 3});
    EXPECT_TRUE(is(run_node("Conv", 11, {x, ones({1, 1, static_cast<size_t>(taps), 2})}), none));
    EXPECT_TRUE(is(run_node("MaxPool", 12, {x}, kernel), none));
    EXPECT_TRUE(is(run_node("AveragePool", 11, {x}, kernel + int_attribute("ceil_mode", 1)), none));
  }
}

TEST_F(EmptyResults, ComeFromSmallInputsOfABoundedPlan) {
  LoadedModel model = load(graph_input("x", {"1", "1", "n"}) + graph_output("y") +
                           "initializer { name: 'w' data_type: 1 dims: [1, 1, 3] float_data: [1, 1, 1] } " +
                           node("Conv", {"x", "w"}, {"c"}) +
                           node("MaxPool", {"c"}, {"y"}, ints_attribute("kernel_shape", {4})));
  model.options().max_dims = {{"n", 8}};
  for (size_t n = 0; n <= 8; ++n) {
    const size_t count = std::max<size_t>(n, 5) - 5;
    EXPECT_TRUE(is(model.run({ones({1, 1, n})})[0], f32({1, 1, count}, Reals(count, 3)))) << n;
  }
}

}  // namespace
}  // namespace inlay::test
