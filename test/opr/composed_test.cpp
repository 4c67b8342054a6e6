// The values of operators that are made of others.

#include <cmath>
#include <limits>

#include "inlay/opr/activation.h"
#include "inlay/opr/attention.h"
#include "inlay/opr/contraction.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/ranking.h"
#include "inlay/opr/rearrange.h"
#include "inlay/opr/reduce.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

using opr::Reduce;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

class Composed : public testing::Test {
 protected:
  template <class T = float>
  SymbolVar var(const TensorShape& shape, const std::vector<T>& values) {
    return input(*graph_, tensor_of<T>(shape, values));
  }
  SymbolVar numbered(const TensorShape& shape) { return input(*graph_, *counting(shape)); }
  SymbolVar list(const Dims& values) { return opr::integers(*graph_, values); }

  static testing::AssertionResult gives(SymbolVar result, const TensorShape& shape, const Floats& expected) {
    const HostTensorND tensor = compute(opr::TypeCvt::make(result, dtype::Float32()));
    const Floats actual = values_of(tensor);
    const auto is_near = [](float a, float b) {
      return a == b || std::abs(a - b) < 1e-5 * (1 + std::abs(b));
    };
    if (tensor.shape() == shape && std::ranges::equal(actual, expected, is_near))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << tensor.shape().to_string() << testing::PrintToString(actual);
  }

  std::shared_ptr<ComputingGraph> graph_ = make_graph();
};

TEST_F(Composed, Activations) {
  const SymbolVar x = var({3}, {-2, 0, 3});
  const float curve = std::expm1(-2.F);
  EXPECT_TRUE(gives(opr::leaky_relu(x, 0.25), {3}, {-0.5, 0, 3}));
  EXPECT_TRUE(gives(opr::leaky_relu(x, 3), {3}, {-6, 0, 3}));
  EXPECT_TRUE(gives(opr::prelu(var<int32_t>({2}, {-2, 3}), var<int32_t>({}, {5})), {2}, {-10, 3}));
  EXPECT_TRUE(gives(opr::selu(x, 2, 3), {3}, {6 * curve, 0, 9}));
  EXPECT_TRUE(gives(opr::celu(x * 2, 2), {3}, {2 * curve, 0, 6}));
  EXPECT_TRUE(gives(opr::hard_sigmoid(x), {3}, {0.1F, 0.5, 1}));
  EXPECT_TRUE(gives(opr::softsign(x), {3}, {-2.F / 3, 0, 0.75}));
  EXPECT_TRUE(gives(opr::swish(x, 0), {3}, {-1, 0, 1.5}));
  EXPECT_TRUE(gives(opr::mish(var({1}, {std::log(2.F)})), {1}, {0.8F * std::log(2.F)}));
  EXPECT_TRUE(gives(opr::thresholded_relu(x, -1), {3}, {0, 0, 3}));
  const SymbolVar far = var({3}, {-kInfinity, 1, kInfinity});
  EXPECT_TRUE(gives(opr::is_inf(far, false, true), {3}, {1, 0, 0}));
  EXPECT_TRUE(gives(opr::is_inf(far, false, false), {3}, {0, 0, 0}));
}

TEST_F(Composed, Reductions) {
  using enum Reduce::Mode;
  const SymbolVar x = var({1, 2}, {3, -4});
  EXPECT_TRUE(gives(Reduce::make(x, L1, 1), {1, 1}, {7}));
  EXPECT_TRUE(gives(Reduce::make(x, {}, {L2, false}), {}, {5}));
  EXPECT_TRUE(gives(Reduce::make(x, list({}), {SUM_SQR}), {1, 2}, {9, 16}));
  EXPECT_TRUE(gives(Reduce::make(x * -1, LOG_SUM, 1), {1, 1}, {0}));
  const SymbolVar extreme = var({2, 2}, {1000, 1000, -kInfinity, -kInfinity});
  EXPECT_TRUE(
      gives(Reduce::make(extreme, list({1}), {LOG_SUM_EXP, false}), {2}, {1000 + std::log(2.F), -kInfinity}));
  EXPECT_TRUE(gives(opr::global_max_pool(numbered({1, 2, 3})), {1, 2, 1}, {2, 5}));
  EXPECT_TRUE(gives(opr::hardmax(var({2, 2}, {1, 5, 2, 5}), 0), {2, 2}, {0, 1, 1, 0}));
}

TEST_F(Composed, Normalisations) {
  const SymbolVar x = var({1, 2, 2}, {1, 3, 10, 20});
  const SymbolVar scale = var({2}, {2, 3});
  const SymbolVar bias = var({2}, {0, 1});
  EXPECT_TRUE(gives(opr::instance_norm(x, scale, bias, 0), {1, 2, 2}, {-2, 2, -2, 4}));
  EXPECT_TRUE(gives(opr::GroupNorm::make(var({1, 2, 2}, {0, 2, 2, 0}), scale, bias, {1, 0}), {1, 2, 2},
                    {-2, 2, 4, -2}));
  EXPECT_TRUE(gives(opr::layer_norm_statistics(x, {.epsilon = 0}).inverse_deviation, {1, 2, 1}, {1, 0.2F}));
  EXPECT_TRUE(gives(opr::lp_normalization(var({2, 2}, {3, 4, 0, 0}), 1, 2), {2, 2}, {0.6F, 0.8F, 0, 0}));

  const opr::BatchNorm::Weights weights{scale, bias, var({2}, {1, 10}), var({2}, {4, 100})};
  EXPECT_TRUE(gives(opr::BatchNorm::make(x, weights, 0), {1, 2, 2}, {0, 2, 1, 4}));
  const auto training = opr::BatchNorm::make_training(x, weights, 0, 0.75);
  EXPECT_TRUE(gives(training.output, {1, 2, 2}, {-2, 2, -2, 4}));
  EXPECT_TRUE(gives(training.running_mean, {2}, {1.25, 11.25}));
  EXPECT_TRUE(gives(training.running_variance, {2}, {3.25, 81.25}));
}

TEST_F(Composed, Rearrangements) {
  EXPECT_TRUE(gives(opr::tile(numbered({2, 1}), list({2, 2})), {4, 2}, {0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_TRUE(gives(opr::tile(numbered({1, 1, 1, 1, 1, 1, 2}), list({2, 1, 1, 1, 1, 1, 2})),
                    {2, 1, 1, 1, 1, 1, 4}, {0, 1, 0, 1, 0, 1, 0, 1}));
  EXPECT_TRUE(gives(opr::split_evenly(numbered({7}), 0, 3)[2], {1}, {6}));
  EXPECT_TRUE(gives(opr::split(numbered({5}), 0, var<int64_t>({2}, {2, 3}))[1], {3}, {2, 3, 4}));
  EXPECT_TRUE(gives(opr::split(numbered({70}), 0, list(Dims(70, 1)))[68], {1}, {68}));
  const SymbolVar deep = numbered({1, 8, 1, 1});
  EXPECT_TRUE(gives(opr::depth_to_space(deep, 2), {1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7}));
  for (const auto order : {opr::BlockOrder::kBlockFirst, opr::BlockOrder::kChannelFirst}) {
    EXPECT_TRUE(gives(opr::space_to_depth(opr::depth_to_space(deep, 2, order), 2, order), {1, 8, 1, 1},
                      {0, 1, 2, 3, 4, 5, 6, 7}));
  }
}

TEST_F(Composed, Patterns) {
  const SymbolVar x = numbered({2, 3});
  EXPECT_TRUE(gives(opr::eye_like(x, dtype::Int8(), 1), {2, 3}, {0, 1, 0, 0, 0, 1}));
  EXPECT_TRUE(gives(opr::trilu(x, {}, true), {2, 3}, {0, 1, 2, 0, 4, 5}));
  EXPECT_TRUE(gives(opr::trilu(x, var<int64_t>({}, {-1}), false), {2, 3}, {0, 0, 0, 3, 0, 0}));
  EXPECT_TRUE(gives(opr::trilu(x, var<int64_t>({}, {INT64_MAX}), false), {2, 3}, {0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(gives(opr::trilu(x, var<int64_t>({}, {INT64_MIN}), false), {2, 3}, {0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(
      gives(opr::one_hot(var({3}, {-1, 0, 2}), list({2}), var({2}, {5, 9}), 0), {2, 3}, {5, 9, 5, 9, 5, 5}));
  EXPECT_TRUE(gives(opr::constant_of_shape(list({2}), var({1}, {4})), {2}, {4, 4}));
}

TEST_F(Composed, SelectionsThatDependOnData) {
  const SymbolVar flags = opr::TypeCvt::make(var({2}, {0, 1}), dtype::Bool());
  EXPECT_TRUE(
      gives(opr::nonzero(opr::Dimshuffle::make(var({2, 2}, {0, 1, 2, -0.F}), {1, 0})), {2, 2}, {0, 1, 1, 0}));
  EXPECT_TRUE(gives(opr::nonzero(var({1}, {0})), {1, 0}, {}));
  EXPECT_TRUE(gives(opr::compress(numbered({2, 3}), flags, 1), {2, 1}, {1, 4}));
  EXPECT_TRUE(gives(opr::compress(numbered({2, 3}), flags, {}), {1}, {1}));
}

TEST_F(Composed, Contractions) {
  const SymbolVar a = numbered({2, 2});
  const SymbolVar b = numbered({2, 3});
  EXPECT_TRUE(
      gives(opr::Gemm::make(b, a, var({2}, {1, 2}), {2, 10, true}), {3, 2}, {22, 38, 26, 46, 30, 54}));
  EXPECT_TRUE(gives(opr::einsum("ij,jk", {a, b}), {2, 3}, {3, 4, 5, 9, 14, 19}));
  EXPECT_TRUE(gives(opr::einsum("ji", {b}), {3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(gives(opr::einsum("ii", {a}), {}, {3}));
  EXPECT_TRUE(gives(opr::einsum("...i, ...i -> ...", {b, numbered({3})}), {2}, {5, 14}));
  EXPECT_TRUE(gives(opr::einsum("ii,jk->ij", {a, b}), {2, 2}, {0, 0, 9, 36}));
  EXPECT_TRUE(gives(opr::einsum("ij,jk,lk->li", {a, b, b}), {2, 2}, {14, 52, 50, 178}));
}

// With equal keys, attention averages the values that a query sees.
TEST_F(Composed, AttentionSeesWhatItsMasksAllow) {
  const SymbolVar zeros = var({1, 1, 3, 1}, {0, 0, 0});
  const SymbolVar values = var({1, 1, 3, 1}, {3, 9, 30});
  const auto output = [&](opr::Attention::Inputs inputs, const opr::Attention::Param& param) {
    inputs.query = inputs.key = zeros;
    inputs.value = values;
    return opr::Attention::make(inputs, param).output.flatten();
  };
  EXPECT_TRUE(gives(output({}, {.is_causal = true}), {3}, {3, 6, 14}));
  EXPECT_TRUE(gives(output({}, {.left_window = 0, .right_window = 1}), {3}, {6, 19.5, 30}));
  EXPECT_TRUE(
      gives(output({.past_key = zeros, .past_value = zeros}, {.is_causal = true}), {3}, {0.75, 2.4F, 7}));
  EXPECT_TRUE(gives(output({.key_lengths = list({2})}, {.is_causal = true}), {3}, {0, 3, 6}));
  const SymbolVar allowed = opr::TypeCvt::make(var({3, 2}, {0, 0, 0, 1, 1, 1}), dtype::Bool());
  EXPECT_TRUE(gives(output({.mask = allowed}, {}), {3}, {0, 9, 6}));
}

TEST_F(Composed, QueryHeadsShareKeyHeads) {
  const float lean = std::log(3.F);
  const auto result = opr::Attention::make(
      {var({1, 1, 4}, {0, lean, 0, -lean}), var({1, 2, 2}, {0, 0, 1, 1}), var({1, 2, 2}, {0, 40, 4, 80})},
      {.query_heads = 4, .key_heads = 2});
  EXPECT_TRUE(gives(result.output, {1, 1, 4}, {2, 3, 60, 50}));
}

TEST_F(Composed, RotaryEmbeddingTurnsPairs) {
  const SymbolVar x = var({1, 1, 5}, {1, 2, 3, 4, 5});
  const SymbolVar cos = var({2, 2}, {1, 1, 0, -1});
  const SymbolVar sin = var({2, 2}, {0, 0, 1, 0});
  const SymbolVar at = var<int64_t>({1, 1}, {1});
  EXPECT_TRUE(
      gives(opr::RotaryEmbedding::make(x, cos, sin, at, {1, 4, false}), {1, 1, 5}, {-3, -2, 1, -4, 5}));
  EXPECT_TRUE(
      gives(opr::RotaryEmbedding::make(x, cos, sin, at, {1, 4, true}), {1, 1, 5}, {-2, 1, -3, -4, 5}));
}

TEST_F(Composed, FollowAnInputWhoseShapeChanges) {
  const std::shared_ptr<HostTensorND> host = counting({1, 1});
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph_, host);
  HostTensorND result;
  const auto func = graph_->compile({copy_to(opr::trilu(opr::tile(x + 1, list({2, 1})), {}, false), result)});
  func->run();
  EXPECT_EQ(values_of(result), (Floats{1, 1}));
  host->copy_from(*counting({1, 3}));
  func->run();
  EXPECT_EQ(values_of(result), (Floats{1, 0, 0, 1, 2, 0}));
}

}  // namespace
}  // namespace inlay::test
