// Sums of millions of equal terms, whose rounding errors all have one sign.

#include <algorithm>
#include <cmath>

#include "inlay/opr/blas.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/pooling.h"
#include "inlay/opr/reduce.h"
#include "kernel_check.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

constexpr double kTolerance = 2e-5;
constexpr size_t kLength = 4 << 20;
constexpr float kTerm = 0.1F;

HostTensorND filled(const TensorShape& shape, float value) {
  HostTensorND tensor(CompNode(), shape);
  std::fill_n(tensor.ptr<float>(), shape.total_nr_elems(), value);
  return tensor;
}

class SlowLongSums : public testing::Test {
 protected:
  SymbolVar variable(const TensorShape& shape, float value = kTerm) {
    return input(*graph_, filled(shape, value));
  }
  SymbolVar constant(const TensorShape& shape, float value = kTerm) {
    return opr::ImmutableTensor::make(*graph_, filled(shape, value));
  }

  static void expect_all(SymbolVar result, double exact) {
    const Floats values = values_of(compute(result));
    const auto [least, most] = std::ranges::minmax(values);
    EXPECT_NEAR(least, exact, kTolerance * exact);
    EXPECT_NEAR(most, exact, kTolerance * exact);
  }

  std::shared_ptr<ComputingGraph> graph_ = make_graph();
};

TEST_F(SlowLongSums, InMatrixProducts) {
  for (const size_t length : {size_t{5000}, size_t{33'000}, kLength}) {
    const double exact = double{kTerm} * kTerm * static_cast<double>(length);
    for (const size_t rows : {1, 7}) {
      expect_all(opr::matmul(variable({rows, length}), variable({length, 2})), exact);
      expect_all(opr::matmul(variable({rows, length}), constant({length, 2})) + 1, exact + 1);
    }
  }
}

TEST_F(SlowLongSums, InConvolutions) {
  const double product = double{kTerm} * kTerm;
  expect_all(opr::conv(variable({1, 1, 2048, 2049}), variable({1, 1, 2048, 2048})), product * kLength);
  expect_all(opr::conv(variable({1, 2, 1 << 20}), constant({2, 1, 1 << 20}), {}, {.groups = 2}),
             product * (1 << 20));
  expect_all(opr::conv(variable({1, 1 << 15, 8, 8}), constant({16, 1 << 15, 3, 3})), product * (9 << 15));
}

TEST_F(SlowLongSums, InPools) {
  expect_all(opr::average_pool(variable({1, 1, kLength + 1}), {.kernel = {kLength}}), kTerm);
  expect_all(opr::average_pool(variable({1, 2, 256, 4096}), {.kernel = {256, 4096}}), kTerm);
  expect_all(opr::average_pool(variable({1, 1, 2048, 2048}), {.kernel = {2048, 2048}}), kTerm);
  expect_all(opr::global_average_pool(variable({1, 1, 2048, 2048})), kTerm);
}

TEST_F(SlowLongSums, InNorms) {
  expect_all(opr::rms_norm(variable({kLength}), {}, {.epsilon = 0}), 1);
  expect_all(opr::softmax(variable({kLength}), 0), 1.0 / kLength);
  // Every window holds all the channels.
  constexpr int64_t kChannels = 10'000;
  expect_all(opr::LRN::make(variable({1, kChannels, 1, 1}),
                            {.size = 2 * kChannels, .alpha = 2, .beta = 1, .bias = 0}),
             1 / double{kTerm});
}

TEST_F(SlowLongSums, InAttention) {
  // Scores that rise all the way, so that what was summed earlier is scaled again and again.
  HostTensorND keys(CompNode(), {1, kLength});
  HostTensorND values(CompNode(), {kLength, 1});
  double total = 0;
  double weighted = 0;
  for (size_t i = 0; i < kLength; ++i) {
    const size_t level = i / 4096;
    const double weight = std::exp(double{keys.ptr<float>()[i] = static_cast<float>(level) / 512});
    total += weight;
    weighted += weight * (values.ptr<float>()[i] = i < kLength / 2 ? kTerm : 3 * kTerm);
  }
  for (const size_t queries : {2, 8}) {
    const auto attend = [&](SymbolVar k, SymbolVar v) {
      const SymbolVar y = opr::matmul(opr::softmax(opr::matmul(variable({queries, 1}, 1), k), 1), v);
      EXPECT_EQ(graph_->compile({{y, {}}})->arena_bytes(), 64U);
      return y;
    };
    expect_all(attend(input(*graph_, keys), input(*graph_, values)), weighted / total);
    expect_all(attend(variable({1, kLength}), variable({kLength, 1})), kTerm);
  }
}

TEST(LongSums, HaveTheSameBitsHoweverTheirOperandsLie) {
  for (const int64_t length : {1100, 33'300}) {
    const Tensors operands{noise({7, length}, 1), noise({length, 3}, 2)};
    const std::vector<double> a = to_reals(operands[0]);
    const std::vector<double> b = to_reals(operands[1]);
    std::vector<double> sums(21);
    for_each_index({7, 3, length}, [&](const Index& i) {
      sums[i[0] * 3 + i[1]] += a[i[0] * length + i[2]] * b[i[2] * 3 + i[1]];
    });
    const auto multiply = [](const SymbolVarArray& vars) { return opr::matmul(vars[0], vars[1]); };
    expect_output({operator_of(operands, multiply), operands, 1}, from_reals({7, 3}, sums), 2e-4);
  }
}

TEST(LongSums, KeepAnInfinity) {
  const auto graph = make_graph();
  const HostTensorND terms = filled({1, 1, 70'000}, 1);
  terms.ptr<float>()[3] = INFINITY;
  const SymbolVar x = input(*graph, terms);
  EXPECT_EQ(values_of(compute(opr::matmul(x, input(*graph, filled({70'000}, 1))))), Floats{INFINITY});
  EXPECT_EQ(values_of(compute(opr::average_pool(x, {.kernel = {70'000}}))), Floats{INFINITY});
}

TEST(LongSums, GiveTheMeansOfLargePaddedWindows) {
  const HostTensorND x = noise({1, 17, 2, 700}, 1);
  const std::vector<double> values = to_reals(x);
  std::vector<double> means;
  for_each_index({17, 9}, [&](const Index& at) {
    const int64_t first = std::max<int64_t>(at[1] * 20 - 30, 0);
    const int64_t end = std::min<int64_t>(at[1] * 20 + 570, 700);
    double sum = 0;
    for_each_index({2, end - first},
                   [&](const Index& i) { sum += values[(at[0] * 2 + i[0]) * 700 + first + i[1]]; });
    means.push_back(sum / static_cast<double>(2 * (end - first)));
  });
  const auto pool = [](const SymbolVarArray& vars) {
    return opr::average_pool(vars[0],
                             {{2, 600}, {.strides = {1, 20}, .pads_begin = {0, 30}, .pads_end = {0, 30}}});
  };
  expect_output({operator_of({x}, pool), {x}}, from_reals({1, 17, 1, 9}, means), 1e-6);
}

}  // namespace
}  // namespace inlay::test
