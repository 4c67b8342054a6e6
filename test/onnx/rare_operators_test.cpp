// What ONNX's own cases of the detection operators and the rarer ones leave out.

#include "onnx/single_node.h"

namespace inlay::test {
namespace {

class RareOperators : public SingleNodeTest {
 protected:
  void expect_invalid(const std::string& op, const Tensors& inputs, const Strings& parts,
                      const std::string& attributes = "") {
    expect_error<InvalidArgument>([&] { run_node(op, 27, inputs, attributes); }, parts);
  }
};

TEST_F(RareOperators, ComputeOnHalvesInFloat32) {
  EXPECT_TRUE(is(run_node("GlobalLpPool", 22, {f16({1, 1, 2}, {300, 400})}), f16({1, 1, 1}, {500})));
  EXPECT_TRUE(is(run_node("Det", 22, {f16({2, 2}, {300, 299, 301, 300})}), f16({}, {1})));
  EXPECT_TRUE(is(run_node("MeanVarianceNormalization", 13, {f16({2, 1, 1, 1}, {0, 2000})}),
                 f16({2, 1, 1, 1}, {-1, 1})));
  const HostTensorND image = f16({1, 1, 2, 2}, {1, 2, 3, 4});
  const HostTensorND mean = f16({1, 1, 1, 1}, {2.5});
  EXPECT_TRUE(is(run_node("GridSample", 22, {image, f16({1, 1, 1, 2}, {0, 0})}), mean));
  EXPECT_TRUE(is(run_node("RoiAlign", 22, {image, f16({1, 4}, {0, 0, 2, 2}), i64({1}, {0})}), mean));
  EXPECT_TRUE(is(run_node("DeformConv", 22, {image, f16({1, 1, 1, 1}, {1}), f16({1, 2, 1, 1}, {0.5, 0.5})},
                          ints_attribute("strides", {2, 2})),
                 mean));
}

TEST_F(RareOperators, TakeEmptyTensors) {
  EXPECT_TRUE(is(run_node("NonMaxSuppression", 11, {ones({1, 0, 4}), ones({1, 2, 0}), i64({1}, {5})}),
                 i64({0, 3}, {})));
  EXPECT_TRUE(is(run_node("NonMaxSuppression", 11, {ones({1, 3, 4}), ones({1, 2, 3})}), i64({0, 3}, {})));
  EXPECT_TRUE(
      is(run_node("RoiAlign", 16, {ones({1, 2, 3, 3}), ones({0, 4}), i64({0}, {})}), ones({0, 2, 1, 1})));
  EXPECT_TRUE(is(run_node("Unique", 11, {ones({0})}), ones({0})));
  EXPECT_TRUE(is(run_node("Unique", 11, {ones({3, 0})}, int_attribute("axis", 0)), ones({1, 0})));
  EXPECT_TRUE(is(run_node("Det", 11, {ones({0, 0})}), ones({})));
}

TEST_F(RareOperators, UniqueTellsLargeIntegersApart) {
  EXPECT_TRUE(is(run_node("Unique", 11, {i64({4}, {INT64_MAX, INT64_MIN, INT64_MAX - 1, INT64_MAX})}),
                 i64({3}, {INT64_MIN, INT64_MAX - 1, INT64_MAX})));
}

TEST_F(RareOperators, LpPoolSumsAWindowThatOverhangs) {
  const std::string window =
      ints_attribute("kernel_shape", {2}) + ints_attribute("strides", {2}) + int_attribute("ceil_mode", 1);
  EXPECT_TRUE(is(run_node("LpPool", 18, {f32({1, 1, 3}, {3, 4, -7})}, window), f32({1, 1, 2}, {5, 7})));
}

TEST_F(RareOperators, MaxUnpoolPutsMaximaBackIntoAnOddShape) {
  const std::string window = ints_attribute("kernel_shape", {2}) + ints_attribute("strides", {2});
  LoadedModel model = load(graph_input("x", {"1", "2", "n"}) + graph_output("y") +
                           node("MaxPool", {"x"}, {"m", "i"}, window) + node("Shape", {"x"}, {"s"}) +
                           node("MaxUnpool", {"m", "i", "s"}, {"y"}, window));
  EXPECT_TRUE(is(model.run({f32({1, 2, 3}, {1, 2, 9, 4, 3, 9})})[0], f32({1, 2, 3}, {0, 2, 0, 4, 0, 0})));
}

TEST_F(RareOperators, RefuseIndicesThatAGatherWouldCountFromTheEnd) {
  expect_invalid("NegativeLogLikelihoodLoss", {ones({1, 3}), i64({1}, {-1})}, {"outside"});
  expect_invalid("TensorScatter", {ones({1, 4, 2}), ones({1, 1, 2}), i64({1}, {-1})}, {"outside"});
  expect_invalid("MaxUnpool", {ones({1, 1, 1}), i64({1, 1, 1}, {-1})}, {"outside"},
                 ints_attribute("kernel_shape", {2}));
}

TEST_F(RareOperators, NameTheOperandThatIsWrong) {
  const HostTensorND image = ones({1, 1, 2, 2});
  expect_invalid("RoiAlign", {image, ones({1, 4}), i64({1}, {1})}, {"batch index 1"});
  expect_invalid("RoiAlign", {image, f32({1, 4}, {0, 0, kInf, 1}), i64({1}, {0})}, {"not finite"});
  expect_invalid("GridSample", {image, ones({1, 1, 1, 3})}, {"coordinates"});
  expect_invalid("GridSample", {ones({1, 1, 0, 2}), ones({1, 1, 1, 2})}, {"sampled axis"});
  expect_invalid("DeformConv", {image, image, ones({1, 2, 1, 1})}, {"the offsets"});
  expect_invalid("NonMaxSuppression", {ones({1, 2, 4}), ones({1, 1, 3})}, {"the boxes"});
  expect_invalid("NonMaxSuppression", {ones({1, 2, 4}), ones({1, 1, 2}), i64({1}, {1}), f32({1}, {2})},
                 {"IoU"});
  expect_invalid("Col2Im", {ones({1, 2, 4}), i64({1}, {4}), i64({1}, {2})}, {"the columns"});
  expect_invalid("TensorScatter", {ones({2, 4, 2}), ones({1, 1, 2})}, {"the update"});
  expect_invalid("TensorScatter", {ones({1, 4, 2}), ones({1, 2, 2}), i64({1}, {3})}, {"index 4"});
  expect_invalid("NegativeLogLikelihoodLoss", {ones({2, 3}), i64({1}, {0})}, {"the targets"});
  expect_invalid("NegativeLogLikelihoodLoss", {ones({1, 3}), i64({1}, {0}), ones({4})}, {"the weights"});
  expect_invalid("Det", {ones({2, 3})}, {"the rows and the columns"});
  expect_invalid("BitCast", {image}, {"differ in width"}, int_attribute("to", kInt64));
}

}  // namespace
}  // namespace inlay::test
