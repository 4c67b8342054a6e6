// ONNX Runtime's normalisations, activations and products.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "onnx/quantized_node.h"

namespace inlay::test {
namespace {

class FusedLayers : public QuantizedNodeTest {
 protected:
  static constexpr size_t kWidth = 4;

  static Operand reals(const std::vector<size_t>& shape, int most = 8) {
    return random_operand(kFloat, shape, -8, most, 0.25);
  }

  static Operand tabulated(const std::vector<size_t>& shape, const std::function<double(size_t)>& element) {
    Operand y = reals(shape);
    for (size_t i = 0; i < y.values.size(); ++i) y.values[i] = element(i);
    return y;
  }

  /// Element `i`, normalised with those of its group and scaled by `gamma_` along the last axis.
  double normalized(
      const Operand& x, size_t i, bool centers,
      const std::function<size_t(size_t)>& group = [](size_t k) { return k / kWidth; }) const {
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (size_t k = 0; k < x.values.size(); ++k) {
      if (group(k) != group(i)) continue;
      count += 1;
      sum += x.values[k];
      squares += x.values[k] * x.values[k];
    }
    const double mean = centers ? sum / count : 0;
    return (x.values[i] - mean) / std::sqrt(squares / count - mean * mean + 0.5) * gamma_.values[i % kWidth];
  }

  Operand layer_norm(const Operand& x) const {
    return tabulated(x.shape, [&](size_t i) { return normalized(x, i, true) + beta_.values[i % kWidth]; });
  }
  Operand rms_norm(const Operand& x) const {
    return tabulated(x.shape, [&](size_t i) { return normalized(x, i, false); });
  }

  void expect_close(const std::string& op, const Operands& operands, const std::string& fields,
                    const Operand& y) {
    expect_result(op, operands, kMicrosoft + fields, y, 1e-5);
  }

  /// The output that `fields` names "z".
  void expect_later_output(const std::string& op, const Operands& operands, const std::string& fields,
                           const Operand& z) {
    LoadedModel model = load(graph_of(op, operands, kMicrosoft + fields, 1) + graph_output("z"));
    EXPECT_EQ(onnx::compare(model.run({operands[0].tensor()}).at(1), z.tensor(), {}).mismatch, "");
  }

  const std::string epsilon_ = float_attribute("epsilon", 0.5);
  const Operand x_ = reals({2, 3, kWidth});
  const Operand gamma_ = reals({kWidth});
  const Operand beta_ = reals({kWidth}, 7);
  const Operand bias_ = reals({kWidth}, 6);
};

TEST_F(FusedLayers, NormalizesSums) {
  const Operand skip = reals({3, kWidth});
  const Operand sum = tabulated(x_.shape, [&](size_t i) {
    return x_.values[i] + skip.values[i % skip.values.size()] + bias_.values[i % kWidth];
  });
  expect_close("SkipLayerNormalization", {x_, skip, gamma_, beta_, bias_}, epsilon_, layer_norm(sum));
  expect_close("SkipSimplifiedLayerNormalization", {x_, skip, gamma_, bias_}, epsilon_, rms_norm(sum));
  expect_later_output("SkipSimplifiedLayerNormalization", {x_, skip, gamma_, bias_}, "output: ['', '', 'z'] ",
                      sum);
  expect_result("SimplifiedLayerNormalization", {x_, gamma_}, epsilon_, rms_norm(x_), 1e-5);
  expect_shape_refused("SkipLayerNormalization", {x_, skip, gamma_}, kMicrosoft, 2, {1}, "(4)");
}

TEST_F(FusedLayers, LayerNormalizationIsTakenBeforeItsOwnOpset) {
  LoadedModel model = load(graph_of("LayerNormalization", {x_, gamma_, beta_}, epsilon_, 1), 11);
  EXPECT_EQ(onnx::compare(model.run({x_.tensor()}).at(0), layer_norm(x_).tensor(), {}).mismatch, "");
}

TEST_F(FusedLayers, EmbedsTokensAndCountsThem) {
  const Operand ids = random_operand(kInt32, {2, 3}, 0, 6);
  const Operand segments = random_operand(kInt32, {2, 3}, 0, 1);
  const Operand words = reals({7, kWidth});
  const Operand places = reals({5, kWidth});
  const Operand kinds = reals({2, kWidth});
  const Operand sum = tabulated(x_.shape, [&](size_t i) {
    const auto row = [&](const Operand& indices) {
      return static_cast<size_t>(indices.values[i / kWidth]) * kWidth;
    };
    return words.values[row(ids) + i % kWidth] + places.values[i % (3 * kWidth)] +
           kinds.values[row(segments) + i % kWidth];
  });
  const Operands operands{ids,   segments, words, places,
                          kinds, gamma_,   beta_, {kInt32, {2, 3}, {1, 1, 1, 1, 0, 0}}};
  expect_close("EmbedLayerNormalization", operands, epsilon_, layer_norm(sum));
  expect_later_output("EmbedLayerNormalization", operands, "output: 'z' ", {kInt32, {2}, {3, 1}});
}

TEST_F(FusedLayers, GroupNormTakesChannelsLastOrFirst) {
  const Operand x = reals({1, 2, 3, kWidth});
  const Operand y = tabulated(x.shape, [&](size_t i) {
    const double value =
        normalized(x, i, true, [](size_t k) { return k % kWidth / 2; }) + beta_.values[i % kWidth];
    return value / (1 + std::exp(-value));
  });
  const std::string fields = epsilon_ + int_attribute("groups", 2) + int_attribute("activation", 1);
  expect_close("GroupNorm", {x, gamma_, beta_}, fields, y);
  const auto planar = [](const Operand& image) {
    return tabulated({1, kWidth, 2, 3}, [&](size_t i) { return image.values[i % 6 * kWidth + i / 6]; });
  };
  expect_close("GroupNorm", {planar(x), gamma_, beta_}, fields + int_attribute("channels_last", 0),
               planar(y));
}

TEST_F(FusedLayers, AppliesEachGelu) {
  const auto of = [&](double (*function)(double), double bias) {
    return tabulated(x_.shape,
                     [&](size_t i) { return function(x_.values[i] + bias * bias_.values[i % kWidth]); });
  };
  const auto exact = [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; };
  const auto fast = [](double x) {
    return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  };
  expect_close("Gelu", {x_}, "", of(exact, 0));
  expect_close("BiasGelu", {x_, bias_}, "", of(exact, 1));
  expect_close("FastGelu", {x_, bias_}, "", of(fast, 1));
  expect_close("QuickGelu", {x_}, "", of([](double x) { return x / (1 + std::exp(-1.702 * x)); }, 0));
}

TEST_F(FusedLayers, MatMulTransposesAndScales) {
  // A is (rows, batch, depth), and B (batch, columns, depth).
  const Operand b = reals({3, 5, kWidth});
  const Operand y = tabulated({3, 2, 5}, [&](size_t i) {
    double sum = 0;
    for (size_t k = 0; k < kWidth; ++k)
      sum += x_.values[(i / 5 % 2 * 3 + i / 10) * kWidth + k] * b.values[(i / 10 * 5 + i % 5) * kWidth + k];
    return sum / 4;
  });
  expect_close("FusedMatMul", {x_, b},
               int_attribute("transBatchA", 1) + int_attribute("transB", 1) + float_attribute("alpha", 0.25),
               y);
}

TEST_F(FusedLayers, ConvAddsBeforeItsActivation) {
  const Operand x = reals({1, 1, 2, 3});
  const Operand z = reals(x.shape, 7);
  const Operands operands{x, {kFloat, {1, 1, 1, 1}, {2}}, {kFloat, {1}, {0.5}}, z};
  const std::string clip = string_attribute("activation", "Clip");
  expect_close(
      "FusedConv", operands, clip + "attribute { name: 'activation_params' type: FLOATS floats: [-1, 3] } ",
      tabulated(x.shape,
                [&](size_t i) { return std::clamp(2 * x.values[i] + 0.5 + z.values[i], -1.0, 3.0); }));
  expect_node_refused("FusedConv", operands, kMicrosoft + clip, {"activation_params"});
  expect_node_refused<Unsupported>("FusedConv", operands, kMicrosoft + string_attribute("activation", "Elu"),
                                   {"'Elu'"});
}

}  // namespace
}  // namespace inlay::test
