// Rules and defaults that differ between the opsets of one operator.

#include <cfloat>

#include "onnx/single_node.h"

namespace inlay::test {
namespace {

class OpsetRules : public SingleNodeTest {
 protected:
  static std::string broadcast_from(int axis) {
    return int_attribute("broadcast", 1) + int_attribute("axis", axis);
  }
};

TEST_F(OpsetRules, ClipDefaultsToTheFiniteNumbers) {
  const Reals far{-kInf, kInf};
  EXPECT_TRUE(is(run_node("Clip", 13, {f32({2}, far), f32({}, {0})}), f32({2}, {0, FLT_MAX})));
  EXPECT_TRUE(is(run_node("Clip", 11, {f16({2}, far)}), f16({2}, {-65504, 65504})));
  EXPECT_TRUE(is(run_node("Clip", 13, {f64({2}, far)}), f64({2}, {-DBL_MAX, DBL_MAX})));
  EXPECT_TRUE(is(run_node("Clip", 13, {i64({1}, {INT64_MAX})}), i64({1}, {INT64_MAX})));
  // Attributes are float32, whatever the input is.
  EXPECT_TRUE(is(run_node("Clip", 6, {f64({2}, far)}), f64({2}, {-FLT_MAX, FLT_MAX})));
}

TEST_F(OpsetRules, AnAttentionMaskBroadcastsOverKeysInOpset23Alone) {
  const auto attend = [&](int opset, const HostTensorND& mask) {
    return run_node("Attention", opset,
                    {ones({1, 1, 1, 2}), ones({1, 1, 3, 2}), f32({1, 1, 3, 1}, {1, 2, 3}), mask});
  };
  EXPECT_TRUE(is(attend(23, bools({1, 1}, {1})), f32({1, 1, 1, 1}, {2})));
  EXPECT_TRUE(is(attend(24, bools({1, 1}, {1})), f32({1, 1, 1, 1}, {1})));
  EXPECT_TRUE(is(attend(24, f32({}, {5})), f32({1, 1, 1, 1}, {2})));
  expect_error([&] { attend(23, bools({1, 2}, {1, 1})); }, {"Attention", "broadcast"});
}

TEST_F(OpsetRules, OldArithmeticBroadcastsFromAnAxis) {
  const HostTensorND x = f32({2, 2}, {1, 2, 3, 4});
  const HostTensorND pair = f32({2}, {1, 2});
  EXPECT_TRUE(is(run_node("Add", 6, {x, pair}, broadcast_from(0)), f32({2, 2}, {2, 3, 5, 6})));
  EXPECT_TRUE(is(run_node("Sub", 6, {x, pair}, int_attribute("broadcast", 1)), f32({2, 2}, {0, 0, 2, 2})));
  EXPECT_TRUE(is(run_node("Mul", 6, {x, f32({1, 1}, {2})}, broadcast_from(1)), f32({2, 2}, {2, 4, 6, 8})));
  EXPECT_TRUE(is(run_node("Div", 6, {x, x}), ones({2, 2})));
  EXPECT_TRUE(is(run_node("Pow", 6, {x, pair}, broadcast_from(0)), f32({2, 2}, {1, 2, 9, 16})));
  expect_error([&] { run_node("Add", 6, {x, x}, broadcast_from(1)); }, {"'axis'", "does not fit"});
  expect_error([&] { run_node("Add", 7, {x, pair}, broadcast_from(0)); }, {"no attribute 'broadcast'"});
}

TEST_F(OpsetRules, OldComparisonsAndLogicBroadcastFromAnAxis) {
  const auto apply = [&](const char* op, const auto& make) {
    return run_node(op, 6, {make({2, 2}, {0, 1, 0, 1}), make({2}, {0, 1})}, broadcast_from(0));
  };
  EXPECT_TRUE(is(apply("Greater", f32), bools({2, 2}, {0, 1, 0, 0})));
  EXPECT_TRUE(is(apply("Less", f32), bools({2, 2}, {0, 0, 1, 0})));
  EXPECT_TRUE(is(apply("Equal", i32), bools({2, 2}, {1, 0, 0, 1})));
  EXPECT_TRUE(is(apply("And", bools), bools({2, 2}, {0, 0, 0, 1})));
  EXPECT_TRUE(is(apply("Or", bools), bools({2, 2}, {0, 1, 1, 1})));
  EXPECT_TRUE(is(apply("Xor", bools), bools({2, 2}, {0, 1, 1, 0})));
}

TEST_F(OpsetRules, AnOldSlopeFollowsTheChannels) {
  const Tensors inputs{f32({1, 2, 2}, {-1, -1, -1, -1}), f32({2}, {2, 3})};
  EXPECT_TRUE(is(run_node("PRelu", 6, inputs), f32({1, 2, 2}, {-2, -2, -3, -3})));
  EXPECT_TRUE(is(run_node("PRelu", 7, inputs), f32({1, 2, 2}, {-2, -3, -2, -3})));
}

TEST_F(OpsetRules, AnOldGemmBroadcastsItsAddend) {
  EXPECT_TRUE(
      is(run_node("Gemm", 6, {ones({2, 3}), ones({3, 2}), f32({2}, {1, 2})}, int_attribute("broadcast", 1)),
         f32({2, 2}, {4, 5, 4, 5})));
}

TEST_F(OpsetRules, AnOldBatchNormalizationMayWeighEachElement) {
  const HostTensorND x = f32({1, 1, 2}, {3, 5});
  const std::string exact = float_attribute("epsilon", 0);
  EXPECT_TRUE(is(run_node("BatchNormalization", 6, {x, f32({1}, {4}), ones({1}), ones({1}), f32({1}, {4})},
                          exact + int_attribute("is_test", 1)),
                 f32({1, 1, 2}, {5, 9})));
  const HostTensorND each = ones({1, 2});
  EXPECT_TRUE(is(run_node("BatchNormalization", 7, {x, f32({1, 2}, {2, 3}), each, each, each},
                          exact + int_attribute("spatial", 0)),
                 f32({1, 1, 2}, {5, 13})));
}

TEST_F(OpsetRules, AnOldDropoutTrainsUnlessItIsATest) {
  EXPECT_TRUE(is(run_node("Dropout", 6, {ones({2})}, int_attribute("is_test", 1)), ones({2})));
  expect_error<Unsupported>([&] { run_node("Dropout", 6, {ones({2})}); }, {"training mode"});
}

TEST_F(OpsetRules, AnOldUpsampleHasAScaleForEachImageAxis) {
  EXPECT_TRUE(is(run_node("Upsample", 6, {f32({1, 1, 1, 2}, {1, 2})},
                          float_attribute("height_scale", 1) + float_attribute("width_scale", 2)),
                 f32({1, 1, 1, 4}, {1, 1, 2, 2})));
}

TEST_F(OpsetRules, AResizedExtentIsTheFloorOfTheFloat32Product) {
  constexpr size_t kMost = 130;
  for (const char* scale : {"2.1", "0.7", "1.3", "0.9", "1.5", "1.2345678"}) {
    const std::string graph = graph_input("x", {"n"}) + graph_output("y") +
                              "initializer { name: 's' data_type: 1 dims: 1 float_data: " + scale + " } " +
                              node("Resize", {"x", "", "s"}, {"r"}) + node("Neg", {"r"}, {"y"});
    LoadedModel replanned = load(graph);
    LoadedModel bounded = load(graph);
    bounded.options().max_dims = {{"n", kMost}};
    for (size_t n = 0; n <= kMost; ++n) {
      const TensorShape expected{static_cast<size_t>(static_cast<float>(n) * std::stof(scale))};
      EXPECT_EQ(bounded.run({ones({n})})[0].shape(), expected) << n << " by " << scale;
      if (n % 30 != 0) continue;
      EXPECT_EQ(replanned.run({ones({n})})[0].shape(), expected) << n << " by " << scale;
    }
    EXPECT_TRUE(bounded.compile().summary().dynamic_tensors.empty()) << scale;
  }
}

}  // namespace
}  // namespace inlay::test
