#include "inlay/opr/blas.h"
#include "rewrite_check.h"

namespace inlay::test {
namespace {

constexpr size_t kRows = 16;
constexpr size_t kWidth = 80;
constexpr size_t kRowBytes = kRows * sizeof(float);

class SplitHiddenLayers : public RewriteTest {
 protected:
  SymbolVar x_ = floats({2, kRows / 2, kWidth});
};

TEST_F(SplitHiddenLayers, HoldsOnePartAtATime) {
  expect_products({dense(opr::relu(dense(x_, 256)), kWidth) + x_}, 4);
  EXPECT_EQ(plan_.arena_bytes, (128 + kWidth) * kRowBytes);
  expect_products({dense(opr::tanh(dense(x_, 601)) * floats({kRows / 2, 1}), 7)}, 8);
}

TEST_F(SplitHiddenLayers, SumsOverTheResidual) {
  const SymbolVar residual = opr::exp(floats({2, kRows / 2, kWidth}));
  expect_products({residual + dense(opr::relu(dense(x_, 256)), kWidth)}, 4);
  EXPECT_EQ(plan_.arena_bytes, (128 + kWidth) * kRowBytes);
}

TEST_F(SplitHiddenLayers, Gated) {
  const SymbolVar gate = dense(x_, 256);
  expect_products({dense(gate * opr::sigmoid(gate) * dense(x_, 256), kWidth)}, 6);
  EXPECT_EQ(plan_.arena_bytes, (128 + kWidth) * kRowBytes);
}

TEST_F(SplitHiddenLayers, BetweenReshapes) {
  const auto flat_dense = [&](SymbolVar x, size_t width) {
    return dense(x.reshape({kRows, -1}), width).reshape({2, kRows / 2, width});
  };
  expect_products({flat_dense(opr::tanh(flat_dense(x_, 256)), kWidth) + x_}, 4);
}

TEST_F(SplitHiddenLayers, TwoBranchesOfOneSum) {
  expect_products({dense(opr::relu(dense(x_, 256)), kWidth) + dense(opr::tanh(dense(x_, 256)), kWidth)}, 8);
}

TEST_F(SplitHiddenLayers, LeavesNearMissesAlone) {
  const SymbolVar hidden = opr::relu(dense(x_, 256));
  expect_products({dense(hidden, kWidth), hidden}, 2);
  expect_products({dense(hidden, 128)}, 2);
  expect_products({dense(hidden * floats({256}), kWidth)}, 2);
  expect_products({opr::matmul(hidden, floats({256, 2}))}, 2);
  expect_products({dense(hidden + dense(hidden, 256), kWidth)}, 3);
}

}  // namespace
}  // namespace inlay::test
