#include <limits>

#include "inlay/opr/convolution.h"
#include "inlay/opr/pad.h"
#include "inlay/opr/pooling.h"
#include "rewrite_check.h"

namespace inlay::test {
namespace {

using opr::average_pool;
using opr::max_pool;
using opr::Padding;
using opr::Window;

constexpr float kLeast = -std::numeric_limits<float>::infinity();

class FoldPadding : public RewriteTest {
 protected:
  SymbolVar padded(float value, int64_t front = 1, int64_t back = 2) const {
    return Padding::make(x_, {.front = {0, 0, front, 0}, .back = {0, 0, back, 1}, .value = value});
  }
  SymbolVar conv(SymbolVar x, const Window& window = {}) {
    return opr::conv(x, floats({4, 3, 3, 3}), {}, {window});
  }

  void expect_pads(const SymbolVarArray& outputs, size_t pads) {
    compare(outputs);
    EXPECT_EQ(count("pad"), pads);
  }

  SymbolVar x_ = floats({2, 3, 8, 7});
  const Window own_pads_{.strides = {2, 1}, .pads_begin = {1, 1}, .pads_end = {0, 1}};
};

TEST_F(FoldPadding, IntoEachKindOfReader) {
  expect_pads({conv(padded(0))}, 0);
  expect_pads({opr::relu(conv(padded(0, 4, 5), own_pads_))}, 0);
  expect_pads({max_pool(padded(kLeast), {{3, 3}, own_pads_})}, 0);
  expect_pads({average_pool(padded(0), {{2, 2}})}, 0);
  expect_pads({average_pool(padded(0, 3, 3), {{2, 2}, own_pads_}, true)}, 0);
  expect_pads({conv(padded(0)), average_pool(padded(0), {{3, 3}})}, 0);
}

TEST_F(FoldPadding, NegativeAmountsBecomeAView) {
  expect_pads({average_pool(padded(0, -1, 1), {{1, 1}, {.strides = {2, 2}}})}, 0);
  expect_pads({conv(padded(0, 2, -3), own_pads_)}, 0);
}

TEST_F(FoldPadding, PoolsThatRoundUp) {
  for (int64_t back = 0; back < 4; ++back) {
    const opr::PoolParam pool{{3, 3}, {.strides = {3, 2}}, true};
    compare({max_pool(padded(kLeast, 1, back), pool), average_pool(padded(0, 1, back), pool)});
    EXPECT_EQ(count("pad"), back == 0 ? 0u : 2u);
  }
}

TEST_F(FoldPadding, LeavesNearMissesAlone) {
  expect_pads({conv(padded(1))}, 1);
  expect_pads({conv(padded(0), {.padding = Window::Padding::kSameUpper})}, 1);
  expect_pads({conv(Padding::make(x_, {.front = {1, 0, 1, 1}}))}, 1);
  expect_pads({conv(Padding::make(x_, {.front = {0, 0, 1, 1}, .mode = Padding::Mode::REFLECT}))}, 1);
  expect_pads({opr::conv(padded(0), padded(0), {}, {})}, 1);
  expect_pads({opr::conv_transpose(padded(0), floats({3, 2, 2, 2}), {}, {})}, 1);
  expect_pads({max_pool(padded(0), {{3, 3}})}, 1);
  expect_pads({max_pool(padded(kLeast), {{2, 2}})}, 1);
  expect_pads({max_pool_with_indices(padded(kLeast), opr::PoolParam{{3, 3}}).first}, 1);
  expect_pads({average_pool(padded(0), {{3, 3}, own_pads_})}, 1);
  expect_pads({conv(padded(0)), padded(0)}, 1);
  graph_->options().fusion.padding = false;
  expect_pads({conv(padded(0))}, 1);
}

}  // namespace
}  // namespace inlay::test
