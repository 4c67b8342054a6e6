#include "inlay/opr/activation.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/pooling.h"
#include "inlay/opr/ranking.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

using Mode = opr::Elemwise::Mode;
using Tail = std::function<SymbolVar(SymbolVar)>;

SymbolVar is_positive(SymbolVar x) { return opr::Elemwise::make({x.make_scalar(0.F), x}, Mode::LT); }

/// A convolution of whole numbers, whose exact results are whole too.
class DirectSums : public testing::Test {
 protected:
  SymbolVar convolve(SymbolVar x) {
    return opr::conv(x, opr::ImmutableTensor::make(*graph_, whole_numbers({16, 16, 3, 3})));
  }

  /// Whether the convolution is exact when `tail` reads it.
  bool is_exact_before(const Tail& tail) {
    HostTensorND sums;
    const SymbolVar y = convolve(input(*graph_, whole_numbers({1, 16, 10, 10})));
    graph_->compile({copy_to(y, sums), {tail(y), {}}})->run();
    return std::ranges::all_of(values_of(sums), [](float sum) { return sum == std::round(sum); });
  }

  static HostTensorND whole_numbers(const TensorShape& shape) {
    return tensor_of(shape, mapped(*random_tensor(shape), [](float x) { return std::round(2 * x); }));
  }

  std::shared_ptr<ComputingGraph> graph_ = make_graph();
};

TEST_F(DirectSums, ComeBeforeWhatComparesOrRounds) {
  EXPECT_TRUE(is_exact_before(is_positive));
  for (const Mode mode : {Mode::FLOOR, Mode::CEIL, Mode::ROUND, Mode::SIGN})
    EXPECT_TRUE(is_exact_before([&](SymbolVar y) { return opr::Elemwise::make({y / 2}, mode); }));
  EXPECT_TRUE(is_exact_before([](SymbolVar y) { return opr::TypeCvt::make(opr::relu(y), dtype::Int32()); }));
  EXPECT_TRUE(is_exact_before([](SymbolVar y) { return opr::argmax(y, {.axis = 1}); }));
  EXPECT_TRUE(is_exact_before([](SymbolVar y) { return opr::thresholded_relu(y, 1); }));
  EXPECT_TRUE(is_exact_before([](SymbolVar y) { return opr::where(is_positive(y), y, y - 1); }));
  EXPECT_TRUE(is_exact_before([](SymbolVar y) {
    return is_positive(opr::max_pool(opr::Concat::make({y, -y}, 1), {.kernel = {2, 2}}).flatten());
  }));
}

TEST_F(DirectSums, LeaveWinogradsMethodToOtherLayers) {
  EXPECT_FALSE(is_exact_before(opr::relu));
  EXPECT_FALSE(is_exact_before([](SymbolVar y) { return y.symshape(); }));
  EXPECT_FALSE(is_exact_before([](SymbolVar y) { return opr::prelu(y, y.make_scalar(2.F)); }));
  EXPECT_FALSE(is_exact_before([](SymbolVar y) { return opr::where(is_positive(y), y, y * 0.1F); }));
  EXPECT_FALSE(is_exact_before([&](SymbolVar y) { return is_positive(convolve(opr::relu(y))); }));
}

TEST_F(DirectSums, AreAnOption) {
  graph_->options().enable_winograd = false;
  EXPECT_TRUE(is_exact_before(opr::relu));
}

TEST_F(DirectSums, ServeFoldedConstantsToo) {
  const SymbolVar y = convolve(opr::ImmutableTensor::make(*graph_, whole_numbers({1, 16, 10, 10})));
  EXPECT_EQ(values_of(compute(y - opr::Elemwise::make({y}, Mode::FLOOR))), Floats(1024, 0));
}

}  // namespace
}  // namespace inlay::test
