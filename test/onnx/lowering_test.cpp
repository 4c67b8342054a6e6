// Definitions that ONNX's own cases, which are of the newest opsets, leave out.

#include "onnx/fixture.h"

namespace inlay::test {
namespace {

class Lowering : public OnnxTest {
 protected:
  /// Expects `nodes` to turn "x", which counts from 0 and has open extents, into "y".
  void expect_result(int opset, const std::string& nodes, const TensorShape& input_shape,
                     const TensorShape& shape, const Floats& values) {
    const HostTensorND input(CompNode::default_cpu(), input_shape);
    for (size_t i = 0; i < input_shape.total_nr_elems(); ++i) input.ptr<float>()[i] = static_cast<float>(i);
    LoadedModel loaded =
        load(graph_input("x", Strings(input_shape.ndim, "")) + graph_output("y") + nodes, opset);
    EXPECT_EQ(onnx::compare(loaded.run({input})[0], tensor_of(shape, values)).mismatch, "") << nodes;
  }

  static std::string unary(const std::string& op, const std::string& attributes) {
    return node(op, {"x"}, {"y"}, attributes);
  }
  static std::string floats(const std::string& name, size_t count, const std::string& values) {
    return "initializer { name: '" + name + "' data_type: 1 dims: " + std::to_string(count) +
           " float_data: [" + values + "] } ";
  }
};

TEST_F(Lowering, TakesOperandsThatWereAttributes) {
  expect_result(9, unary("Clip", float_attribute("max", 1)), {3}, {3}, {0, 1, 1});
  expect_result(9, unary("Pad", ints_attribute("pads", {1, -1}) + float_attribute("value", 7)), {3}, {3},
                {7, 0, 1});
  expect_result(9,
                unary("Slice", ints_attribute("starts", {1}) + ints_attribute("ends", {99}) +
                                   ints_attribute("axes", {1})),
                {2, 2}, {2, 1}, {1, 3});
  expect_result(11, node("Split", {"x"}, {"", "y"}, ints_attribute("split", {1, 2})), {3}, {2}, {1, 2});
  expect_result(9, node("TopK", {"x"}, {"y", "i"}, int_attribute("k", 2)), {3}, {2}, {2, 1});
  expect_result(11, unary("Squeeze", ints_attribute("axes", {-1})), {2, 1}, {2}, {0, 1});
  expect_result(11, unary("Unsqueeze", ints_attribute("axes", {0})), {2}, {1, 2}, {0, 1});
  expect_result(12, unary("ReduceSum", ints_attribute("axes", {0})), {2, 2}, {1, 2}, {2, 4});
  expect_result(17, unary("ReduceMean", ints_attribute("axes", {1}) + int_attribute("keepdims", 0)), {2, 2},
                {2}, {0.5, 2.5});
}

TEST_F(Lowering, JoinsTheLaterAxesOfAnOldSoftmax) {
  expect_result(11, unary("Hardmax", ""), {1, 2, 2}, {1, 2, 2}, {0, 0, 0, 1});
  expect_result(13, unary("Hardmax", int_attribute("axis", 1)), {1, 2, 2}, {1, 2, 2}, {0, 0, 1, 1});
  expect_result(11, unary("Softmax", ""), {1, 2, 2}, {1, 2, 2},
                {0.0320586F, 0.0871443F, 0.2368828F, 0.6439143F});
  expect_error([&] { load(x_to_y_ + unary("Softmax", int_attribute("axis", 1)), 11); }, {"axis 1"});
}

TEST_F(Lowering, ResizesFromTheCornerBeforeOpset11) {
  const std::string linear = string_attribute("mode", "linear");
  expect_result(9, floats("s", 1, "2") + node("Upsample", {"x", "s"}, {"y"}, linear), {2}, {4},
                {0, 0.5, 1, 1});
  expect_result(7, unary("Upsample", "attribute { name: 'scales' type: FLOATS floats: 3 }"), {2}, {6},
                {0, 0, 0, 1, 1, 1});
  expect_result(10, floats("s", 1, "0.6") + node("Resize", {"x", "s"}, {"y"}), {4}, {2}, {0, 2});
}

TEST_F(Lowering, GivesAnOldDropoutsMaskTheInputsDtype) {
  expect_result(9, node("Dropout", {"x"}, {"kept", "y"}, float_attribute("ratio", 0.5)), {2}, {2}, {1, 1});
}

TEST_F(Lowering, ScalesWholeGroupsInOpset18) {
  expect_result(18,
                floats("s", 1, "2") + floats("b", 1, "10") +
                    node("GroupNormalization", {"x", "s", "b"}, {"y"}, int_attribute("num_groups", 1)),
                {1, 2, 1}, {1, 2, 1}, {8, 12});
}

TEST_F(Lowering, SplitsByAListOfAnyLength) {
  Strings outputs(100, "");
  outputs[70] = "y";
  std::vector<int64_t> sizes(100, 1);
  sizes[3] = sizes[70] = 2;
  expect_result(11, node("Split", {"x"}, outputs, ints_attribute("split", sizes)), {102}, {2}, {71, 72});
  expect_result(18, node("Split", {"x"}, outputs, int_attribute("num_outputs", 100)), {199}, {2}, {140, 141});
  const auto refuse = [&](const Strings& parts) {
    expect_refused(graph_input("x", {"101"}) + graph_output("y") +
                       node("Split", {"x"}, outputs, ints_attribute("split", sizes)),
                   parts, 11);
  };
  refuse({"the sum of the sizes", "102 and 101"});
  sizes[3] = 3;
  sizes[4] = -1;
  refuse({"the size of each part", "-1"});
}

TEST_F(Lowering, SqueezesWithoutAxesOnlyWhileTheRankHolds) {
  LoadedModel loaded = load(graph_input("x", {"n", "1"}) + graph_output("y") + unary("Squeeze", ""));
  EXPECT_EQ(loaded.run({tensor_of({2, 1}, Floats{1, 2})})[0].shape(), TensorShape{2});
  expect_error<Unsupported>([&] { loaded.run({tensor_of({1, 1}, Floats{1})}); }, {"Squeeze without axes"});
}

}  // namespace
}  // namespace inlay::test
