// Attributes and operands keep their precision, and intermediates neither overflow nor lose the result.

#include "onnx/single_node.h"

namespace inlay::test {
namespace {

class Precision : public SingleNodeTest {
 protected:
  static std::string alpha(float value) { return float_attribute("alpha", value); }
};

TEST_F(Precision, AnIntegerExponentStaysOdd) {
  EXPECT_TRUE(is(run_node("Pow", 15, {f16({2}, {-1, -1}), i64({2}, {2049, 70001})}), f16({2}, {-1, -1})));
  EXPECT_TRUE(is(run_node("Pow", 15, {f32({1}, {-1}), i32({1}, {16777217})}), f32({1}, {-1})));
}

TEST_F(Precision, BFloat16KeepsSumsExponentsAndBounds) {
  const auto bf16 = [](const Reals& values) { return typed(dtype::BFloat16(), {values.size()}, values); };
  EXPECT_TRUE(is(run_node("Sum", 13, {bf16({256}), bf16({1}), bf16({1})}), bf16({258})));
  EXPECT_TRUE(is(run_node("Pow", 15, {bf16({-1}), i64({1}, {257})}), bf16({-1})));
  EXPECT_TRUE(is(run_node("Clip", 13, {bf16({kInf, -kInf})}), bf16({0x1.fep127, -0x1.fep127})));
}

TEST_F(Precision, Float16ActivationsTakeFloat32Attributes) {
  const HostTensorND far = f16({2}, {-40000, 2});
  EXPECT_TRUE(is(run_node("LeakyRelu", 16, {far}, alpha(1e-7F)), f16({2}, {-0.004, 2})));
  const HostTensorND near = f16({2}, {-0x1p-14, 2});
  EXPECT_TRUE(is(run_node("LeakyRelu", 16, {near}, alpha(0x1p20F)), f16({2}, {-64, 2})));
  EXPECT_TRUE(is(run_node("Elu", 6, {near}, alpha(0x1p20F)), f16({2}, {-64, 2})));
  EXPECT_TRUE(is(run_node("Celu", 12, {near}, alpha(0x1p20F)), near));
  EXPECT_TRUE(is(run_node("Selu", 6, {f16({1}, {-30})}, alpha(1e6F) + float_attribute("gamma", 1e-5F)),
                 f16({1}, {-10})));
  EXPECT_TRUE(is(run_node("HardSigmoid", 6, {f16({1}, {40000})}, alpha(1e-7F) + float_attribute("beta", 0)),
                 f16({1}, {0.004})));
  EXPECT_TRUE(is(run_node("Swish", 24, {f16({2}, {0, 1})}, alpha(1e6F)), f16({2}, {0, 1})));
  EXPECT_TRUE(is(run_node("ThresholdedRelu", 10, {f16({1}, {1})}, alpha(0.9999F)), f16({1}, {1})));
}

TEST_F(Precision, ASlopeTouchesOnlyNegativeElements) {
  const Reals slopes{kInf, -kInf, kNan, 3, 0};
  const Reals expected{-kInf, kInf, kNan, -3e-3, 0, 0, 0, 0, 0, 0, 2, 2, 2, 2, 2};
  for (const auto make : {f32, f16, f64}) {
    EXPECT_TRUE(
        is(run_node("PRelu", 16, {make({3, 1}, {-1e-3, 0, 2}), make({5}, slopes)}), make({3, 5}, expected)));
  }
  const HostTensorND x = f32({3}, {-1, 0, 2});
  const std::string infinite = alpha(std::numeric_limits<float>::infinity());
  EXPECT_TRUE(is(run_node("LeakyRelu", 16, {x}, infinite), f32({3}, {-kInf, 0, 2})));
  EXPECT_TRUE(is(run_node("Elu", 6, {x}, infinite), f32({3}, {-kInf, 0, 2})));
}

TEST_F(Precision, AFloat16GemmRoundsOnce) {
  const auto one = [](double value) { return f16({1, 1}, {value}); };
  EXPECT_TRUE(is(run_node("Gemm", 13, {one(200), one(200)}, alpha(1e-7F)), one(0.004)));
  EXPECT_TRUE(is(run_node("Gemm", 13, {one(256), one(256)}, alpha(0x1p-8F)), one(256)));
  EXPECT_TRUE(is(run_node("Gemm", 13, {one(256), one(256), one(-65504)}), one(32)));
  EXPECT_TRUE(
      is(run_node("Gemm", 13, {one(0), one(0), one(40000)}, float_attribute("beta", 1e-7F)), one(0.004)));
}

TEST_F(Precision, AnIntegerGemmTakesAnyFactor) {
  const auto one = [](double value) { return i32({1, 1}, {value}); };
  EXPECT_TRUE(is(run_node("Gemm", 13, {one(65536), one(65536)}, alpha(0.25F)), one(0x1p30)));
  EXPECT_TRUE(is(run_node("Gemm", 13, {one(3), one(1), one(1)}, alpha(0.5F) + float_attribute("beta", 0.5F)),
                 one(2)));
  const auto natural = [](double value) { return typed(dtype::Uint32(), {1, 1}, {value}); };
  EXPECT_TRUE(is(run_node("Gemm", 13, {natural(2), natural(3), natural(10)}, alpha(-1)), natural(4)));
}

TEST_F(Precision, Float16PartialSumsStayWide) {
  const HostTensorND large = f16({1}, {60000});
  EXPECT_TRUE(is(run_node("Mean", 13, {large, large}), large));
  EXPECT_TRUE(is(run_node("Sum", 13, {large, large, f16({1}, {-60000})}), large));
  EXPECT_TRUE(is(run_node("ReduceSumSquare", 18, {f16({4096}, Reals(4096, 0x1p-13))}), f16({1}, {0x1p-14})));
  const HostTensorND small = f16({1}, {0x1p-10});
  const auto equation = [](const char* text) { return string_attribute("equation", text); };
  EXPECT_TRUE(is(run_node("Einsum", 12, {large, f16({1}, {1024}), small}, equation("i,i,i->i")), large));
  EXPECT_TRUE(
      is(run_node("Einsum", 12, {f16({2}, {40960, 40960}), small}, equation("i,j->j")), f16({1}, {80})));
}

TEST_F(Precision, Float16AttentionKeepsItsScoresWide) {
  const HostTensorND values = f16({1, 1, 2, 1}, {1, 3});
  const auto attend = [&](double query, const Reals& keys, const std::string& attributes) {
    return run_node("Attention", 23, {f16({1, 1, 1, 1}, {query}), f16({1, 1, 2, 1}, keys), values},
                    attributes);
  };
  EXPECT_TRUE(is(attend(300, {300, 400}, ""), f16({1, 1, 1, 1}, {3})));
  const HostTensorND by_one = f16({1, 1, 1, 1}, {1 + 2 / (1 + std::exp(-1))});
  EXPECT_TRUE(is(attend(10000, {0, 10000}, float_attribute("scale", 1e-8F)), by_one));
  EXPECT_TRUE(is(attend(1, {0, 1}, float_attribute("softcap", 1e6F)), by_one));
}

TEST_F(Precision, AFloat16RotationRoundsOnce) {
  // The first member is (1 + 2^-10)^2 - (1 + 2^-9), of which a rounded square leaves nothing.
  const HostTensorND rotated = run_node(
      "RotaryEmbedding", 23,
      {f16({1, 1, 1, 2}, {1 + 0x1p-10, 1 + 0x1p-9}), f16({1, 1, 1}, {1 + 0x1p-10}), f16({1, 1, 1}, {1})});
  EXPECT_TRUE(is(rotated, f16({1, 1, 1, 2}, {0x1p-20, 2 + 0x1p-8})));
}

TEST_F(Precision, BatchNormalizationTakesWiderStatistics) {
  const HostTensorND one = f32({1}, {1});
  EXPECT_TRUE(is(
      run_node("BatchNormalization", 15, {f32({1, 1}, {1e8}), one, one, f64({1}, {1e8 - 0.5}), f64({1}, {1})},
               float_attribute("epsilon", 0)),
      f32({1, 1}, {1.5})));
}

TEST_F(Precision, ARangeMaySpanAllInt64) {
  constexpr int64_t kQuarter = int64_t{1} << 62;
  const auto range = [&](int64_t start, int64_t limit, int64_t step) {
    return run_node("Range", 11, {i64({}, {start}), i64({}, {limit}), i64({}, {step})});
  };
  EXPECT_TRUE(is(range(-kQuarter, kQuarter, kQuarter), i64({2}, {-kQuarter, 0})));
  EXPECT_TRUE(is(range(INT64_MIN, INT64_MAX, kQuarter), i64({4}, {INT64_MIN, -kQuarter, 0, kQuarter})));
  EXPECT_TRUE(is(range(INT64_MAX, INT64_MIN, INT64_MIN), i64({2}, {INT64_MAX, -1})));
  EXPECT_TRUE(is(range(INT64_MAX, INT64_MIN, 1), i64({0}, {})));
  EXPECT_EQ(values_of<int64_t>(range(INT64_MIN, INT64_MAX, kQuarter / 64)).back(),
            INT64_MAX - kQuarter / 64 + 1);
  expect_error([&] { range(INT64_MIN, INT64_MAX, 1); }, {"too many elements"});
}

TEST_F(Precision, TheMeanOfInt64DoesNotOverflow) {
  const HostTensorND x = i64({4, 2}, {INT64_MAX, INT64_MAX - 1, INT64_MIN, INT64_MIN + 1, -4, 1, 4, -1});
  EXPECT_TRUE(is(run_node("ReduceMean", 13, {x}, ints_attribute("axes", {1})),
                 i64({4, 1}, {INT64_MAX - 1, INT64_MIN + 1, -1, 1})));
}

}  // namespace
}  // namespace inlay::test
