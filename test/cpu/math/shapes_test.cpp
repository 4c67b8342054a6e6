#include <gtest/gtest.h>

#include "inlay/opr/blas.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/pooling.h"
#include "support/tensors.h"

namespace inlay::test {
namespace {

using Floats = std::vector<float>;

class MathOperators : public testing::Test {
 protected:
  SymbolVar var(const Dims& shape, DType dtype = {}) { return opr::Input::make(*graph_, dtype, shape); }
  SymbolVar data(const TensorShape& shape, const Floats& values) {
    return input(*graph_, tensor_of(shape, values));
  }

  const std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  const Dim n_ = Dim::symbol("n");
};

TEST_F(MathOperators, EqualExtentsAreEqualInForm) {
  const SymbolVar x = var({1, 4, n_});
  const opr::Window halving{.strides = {2}, .pads_begin = {1}, .pads_end = {1}};
  const Dims half{1, 4, ceil_div(n_, 2)};
  EXPECT_EQ(opr::conv(x, var({4, 4, 3}), {}, {halving}).type().shape, half);
  EXPECT_EQ(opr::conv(x, var({4, 4, 1}), {}, {{.strides = {2}}}).type().shape, half);
  EXPECT_EQ(opr::max_pool(x, {{3}, halving}).type().shape, half);
  EXPECT_EQ(opr::max_pool(x, {{2}, {.strides = {2}}, true}).type().shape, half);
  EXPECT_EQ(
      opr::average_pool(x, {{5}, {.strides = {2}, .padding = opr::Window::Padding::kSameUpper}}).type().shape,
      half);
  EXPECT_EQ(opr::conv_transpose(x, var({4, 3, 2}), {}, {{.strides = {2}}}).type().shape,
            (Dims{1, 3, 2 * n_}));
  EXPECT_EQ(opr::matmul(var({n_, 1, 2, 3}), var({5, 3, n_})).type().shape, (Dims{n_, 5, 2, n_}));
}

TEST_F(MathOperators, AWindowThatIsLargerThanItsInputGivesNoResult) {
  EXPECT_EQ(opr::conv(var({1, 4, 5, 5}), var({6, 4, 6, 3})).type().shape, (Dims{1, 6, 0, 3}));
  EXPECT_EQ(opr::max_pool(var({1, 1, 4}), {{9}}).type().shape, (Dims{1, 1, 0}));
}

TEST_F(MathOperators, BadConvolutionsAreRefused) {
  const SymbolVar x = var({1, 4, 5, 5});
  const SymbolVar filter = var({6, 4, 3, 3});
  expect_error([&] { opr::conv(x, var({6, 3, 3, 3})); },
               {"conv", "(1, 4, 5, 5)", "(6, 3, 3, 3)", "channels"});
  expect_error([&] { opr::conv(x, var({6, 4, 3})); }, {"rank"});
  expect_error([&] { opr::conv(x, var({6, 4, 0, 3})); }, {"taps"});
  expect_error([&] { opr::conv(x, var({6, 4, 3, 3}, dtype::Float64())); }, {"float64"});
  expect_error([&] { opr::conv(x, filter, var({5})); }, {"bias"});
  expect_error([&] { opr::conv(x, var({5, 2, 3, 3}), {}, {.groups = 2}); }, {"groups"});
  expect_error([&] { opr::conv(x, filter, {}, {.groups = 0}); }, {"group"});
  expect_error([&] { opr::conv(x, filter, {}, {{.strides = {1, 0}}}); }, {"strides", "(1, 0)"});
  expect_error([&] { opr::conv(x, filter, {}, {{.dilations = {1}}}); }, {"dilations", "2 spatial axes"});
  expect_error([&] { opr::conv(x, filter, {}, {{.pads_end = {-1, 0}}}); }, {"pads"});
  expect_error([&] { opr::conv_transpose(x, filter); }, {"conv_transpose", "channels"});
  expect_error([&] { opr::Convolution::make(x, filter, {.sparse = opr::Convolution::Param::Sparse::GROUP}); },
               {"rank 5"});
  expect_error<Unsupported>([&] { opr::conv(var({1, 1, 2, 2, 2, 2}), var({1, 1, 1, 1, 1, 1})); },
                            {"4 spatial axes"});
}

TEST_F(MathOperators, BadProductsAndPoolsAreRefused) {
  expect_error([&] { opr::matmul(var({2, 3}), var({4, 5})); }, {"matmul", "(2, 3)", "(4, 5)", "inner"});
  expect_error([&] { opr::matmul(var({2, 1, 3}), var({3, 3, 1})); }, {"(2, 1, 3)", "(3, 3, 1)"});
  expect_error([&] { opr::matmul(var({}), var({1})); }, {"one axis"});
  expect_error([&] { opr::matmul(var({1}, dtype::Bool()), var({1}, dtype::Bool())); }, {"bool"});
  expect_error([&] { opr::Dot::make(var({1, 2}), var({2})); }, {"dot", "rank 1"});
  expect_error([&] { opr::max_pool(var({4, 4}), {{2}}); }, {"spatial"});
  expect_error([&] { opr::max_pool(var({1, 1, 4}), {}); }, {"kernel"});
  expect_error([&] { opr::max_pool(var({1, 1, n_, n_}), {{1 << 20, 1 << 20}}); }, {"too large"});
  expect_error([&] { opr::average_pool(var({1, 1, 4}, dtype::Int32()), {{2}}); }, {"int32"});
}

TEST_F(MathOperators, MegEngineConvolutionFlipsAndGroups) {
  using Param = opr::Convolution::Param;
  const SymbolVar x = data({1, 2, 1, 3}, {1, 2, 3, 4, 5, 6});
  const SymbolVar filter = data({2, 1, 1, 1, 2}, {1, 10, 2, 0});
  Param param{.sparse = Param::Sparse::GROUP};
  EXPECT_EQ(values_of(compute(opr::Convolution::make(x, filter, param, {.workspace_limit = 0}))),
            (Floats{21, 32, 8, 10}));
  param.mode = Param::Mode::CONVOLUTION;
  param.pad_w = 1;
  param.stride_w = 2;
  EXPECT_EQ(values_of(compute(opr::Convolution::make(x, filter, param))), (Floats{1, 23, 8, 12}));
}

TEST_F(MathOperators, MegEngineProductsAndPools) {
  const SymbolVar m = data({2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(values_of(compute(opr::MatrixMul::make(m, m, {.transposeA = true}))), (Floats{10, 14, 14, 20}));
  EXPECT_EQ(values_of(compute(opr::MatrixMul::make(m, m, {.transposeB = true}))), (Floats{5, 11, 11, 25}));
  const SymbolVar dot = opr::Dot::make(m.flatten(), m.flatten());
  EXPECT_EQ(dot.shape(), TensorShape{1});
  EXPECT_EQ(values_of(compute(dot)), Floats{30});

  using enum opr::Pooling::Param::Mode;
  const SymbolVar image = m.reshape({1, 1, 2, 2});
  EXPECT_EQ(values_of(compute(opr::Pooling::make(image))), Floats{4});
  EXPECT_EQ(values_of(compute(opr::Pooling::make(image, {AVERAGE, 1}))), (Floats{0.75, 1.75}));
  EXPECT_EQ(values_of(compute(opr::Pooling::make(image, {AVERAGE_COUNT_EXCLUDE_PADDING, 1}))),
            (Floats{1.5, 3.5}));
}

}  // namespace
}  // namespace inlay::test
