// What the operators that select, reduce and resample say of their results before any run.

#include "inlay/opr/attention.h"
#include "inlay/opr/contraction.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/pad.h"
#include "inlay/opr/ranking.h"
#include "inlay/opr/rearrange.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/resize.h"
#include "support/tensors.h"

namespace inlay::test {
namespace {

using opr::Padding;
using opr::Reduce;
using opr::Resize;

class Inference : public testing::Test {
 protected:
  SymbolVar var(const Dims& shape, DType dtype = {}) { return opr::Input::make(graph_, dtype, shape); }
  SymbolVar indices(const Dims& shape) { return var(shape, dtype::Int64()); }
  SymbolVar list(const Dims& values) { return opr::integers(graph_, values); }
  SymbolVar reals(const std::vector<float>& values) {
    return opr::ImmutableTensor::make(graph_, tensor_of({values.size()}, values));
  }

  static std::string shape(SymbolVar x) { return to_string(x.type().shape); }
  static std::string values(SymbolVar x) { return x.type().values ? to_string(*x.type().values) : "none"; }
  static std::string text(const Dims& dims) { return to_string(dims); }

  const Dim n_ = Dim::symbol("n");
  const Dim m_ = Dim::symbol("m");
  const Dim unknown_ = Dim::unknown();
  Graph graph_;
};

TEST_F(Inference, ShapeArithmeticStaysSymbolic) {
  const SymbolVar x = var({n_, 3, m_});
  const SymbolVar extents = x.symshape();
  EXPECT_EQ(values(opr::gather(extents, list({-1, 0}), 0)), text({m_, n_}));
  EXPECT_EQ(values(opr::gather_elements(extents, list({2}), 0)), text({m_}));
  EXPECT_EQ(values(opr::size(x)), text({3 * n_ * m_}));
  EXPECT_EQ(values(Reduce::make(extents, Reduce::Mode::SUM, 0)), text({n_ + m_ + 3}));
  EXPECT_EQ(values(opr::range(list({n_}), list({n_ + 5}), list({2}))), text({n_, n_ + 2, n_ + 4}));
  EXPECT_EQ(shape(opr::range(list({m_}), list({m_ + n_}), list({1}))), text({n_}));
  EXPECT_EQ(values(opr::split(extents, 0, list({1, 2}))[1]), text({3, m_}));
}

TEST_F(Inference, AKnownScalarIndexGivesAView) {
  const SymbolVar row = opr::gather(var({n_, 3, m_}), list({2}).reshape(TensorShape()), 1);
  EXPECT_EQ(shape(row), text({n_, m_}));
  EXPECT_EQ(row.node()->owner_opr()->op()->name(), "subtensor");
}

TEST_F(Inference, ExtentsStaySymbolic) {
  const SymbolVar image = var({n_, 8, 2 * m_, 6});
  EXPECT_EQ(shape(opr::global_average_pool(image)), text({n_, 8, 1, 1}));
  EXPECT_EQ(shape(opr::flatten(image, -2)), text({8 * n_, 12 * m_}));
  EXPECT_EQ(shape(opr::tile(image, list({2, 1, n_, 1}))), text({2 * n_, 8, 2 * m_ * n_, 6}));
  EXPECT_EQ(shape(opr::depth_to_space(image, 2)), text({n_, 2, 4 * m_, 12}));
  EXPECT_EQ(shape(opr::space_to_depth(image, 2)), text({n_, 32, m_, 3}));
  EXPECT_EQ(shape(opr::split_evenly(image, 2, 2)[1]), text({n_, 8, m_, 6}));
  EXPECT_EQ(shape(Padding::make(image, {{1}, {0, 0, 3, -1}})), text({n_ + 1, 8, 2 * m_ + 3, 5}));
  EXPECT_EQ(shape(Resize::make(image, {.scales = reals({3, 1, 0.5, 1.5})}, {})), text({3 * n_, 8, m_, 9}));
  EXPECT_EQ(shape(opr::one_hot(indices({n_, 2}), list({m_}), reals({0, 1}), 1)), text({n_, m_, 2}));
  EXPECT_EQ(shape(opr::einsum("bhij,bhkj->bikh", {image, image})), text({n_, 2 * m_, 2 * m_, 8}));
  EXPECT_EQ(shape(opr::GroupNorm::make(image, var({8}), var({8}), {.groups = 4})), shape(image));
}

TEST_F(Inference, AttentionKeepsItsLengthsSymbolic) {
  const SymbolVar past = var({1, 2, m_, 4});
  const auto result = opr::Attention::make(
      {var({1, n_, 24}), var({1, n_, 8}), var({1, n_, 8}), var({n_, m_ + n_}), past, past},
      {.query_heads = 6, .key_heads = 2, .is_causal = true});
  EXPECT_EQ(shape(result.output), text({1, n_, 24}));
  EXPECT_EQ(shape(result.present_key), text({1, 2, m_ + n_, 4}));
  EXPECT_EQ(shape(result.probabilities), text({1, 6, n_, m_ + n_}));
}

TEST_F(Inference, OperandsOfTheRunLeaveOnlyExtentsOpen) {
  const SymbolVar x = var({4, 5, 6});
  EXPECT_EQ(shape(Reduce::make(x, indices({2}), {.keep_dims = false})), text({unknown_}));
  EXPECT_EQ(shape(opr::TopK::make(x, indices({1}), {}).indices), text({4, 5, unknown_}));
  EXPECT_EQ(shape(Padding::make(x, indices({2}), Padding::Mode::EDGE, {}, list({1}))),
            text({4, unknown_, 6}));
  EXPECT_EQ(shape(Resize::make(x, {.scales = var({1})}, {.axes = {0}})), text({unknown_, 5, 6}));
  EXPECT_EQ(shape(opr::nonzero(x)), text({3, unknown_}));
}

TEST_F(Inference, ResizeKeepsTheAspectRatio) {
  const auto resized = [&](Resize::Aspect aspect) {
    return shape(Resize::make(var({3, 10, 25}), {.sizes = list({5, 5})}, {.aspect = aspect, .axes = {1, 2}}));
  };
  EXPECT_EQ(resized(Resize::Aspect::kNotLarger), text({3, 2, 5}));
  EXPECT_EQ(resized(Resize::Aspect::kNotSmaller), text({3, 5, 13}));
  EXPECT_EQ(shape(Resize::make(var({10}), {.scales = reals({0.7F})}, {})), text({7}));
}

TEST_F(Inference, RefusesBadAxesAndTypes) {
  const SymbolVar x = var({2, 3});
  expect_error([&] { opr::softmax(x, 2); }, {"softmax", "(2, 3)", "no axis 2"});
  expect_error([&] { opr::softmax(indices({2}), 0); }, {"softmax", "floats"});
  expect_error([&] { Reduce::make(x, list({1, -1}), {}); }, {"reduce_sum", "axis 1 is given twice"});
  expect_error([&] { Reduce::make(var({2}, dtype::Bool()), {}, {}); }, {"reduce_sum", "bools"});
  expect_error([&] { opr::Cumsum::make(x, list({2}), {}); }, {"cumsum", "no axis 2"});
  expect_error([&] { opr::gather(x, x, 0); }, {"gather", "indices must be integers"});
  expect_error([&] { opr::argmax(var({2, 0}), {.axis = 1}); }, {"argmax", "at least 1"});
  expect_error([&] { opr::lp_normalization(x, 0, 3); }, {"p must be 1 or 2"});
}

TEST_F(Inference, RefusesShapesThatDoNotFit) {
  const SymbolVar x = var({2, 3});
  expect_error([&] { opr::TopK::make(x, list({4}), {}); }, {"top_k", "at least 4, but is 3"});
  expect_error([&] { opr::split(x, 1, list({1, 1})); }, {"split", "2 and 3"});
  expect_error([&] { opr::split(x, 1, list({4, -1})); }, {"split", "-1"});
  expect_error([&] { opr::tile(x, list({2})); }, {"tile", "each axis"});
  expect_error([&] { opr::depth_to_space(var({1, 6, 2, 2}), 2); }, {"depth_to_space", "multiple of 4"});
  expect_error([&] { opr::layer_norm(var({2, 1}), var({3}), {}, {}); }, {"layer_norm", "3 and 1"});
  expect_error([&] { opr::BatchNorm::make(x, {var({3}), var({1}), var({3}), var({3})}); }, {"each channel"});
  expect_error([&] { opr::gather_nd(x, indices({1, 3})); }, {"gather_nd", "need 3 axes"});
  expect_error([&] { opr::gather_elements(x, indices({3, 1}), 1); }, {"gather_elements", "axis 0"});
  expect_error([&] { opr::scatter_nd(x, indices({1, 1}), var({1, 2})); }, {"scatter_nd", "2 and 3"});
  expect_error([&] { opr::gather(x.symshape(), list({2}), 0); }, {"gather", "index 2"});
}

TEST_F(Inference, RefusesBadOperands) {
  const SymbolVar x = var({2, 3});
  expect_error([&] { Padding::make(x, list({1, 1}), Padding::Mode::CONSTANT); }, {"pad", "need 4 pads"});
  expect_error([&] { Padding::make(x, {.front = {-3}}); }, {"pad", "-1"});
  expect_error([&] { Padding::make(var({0}), {.back = {1}, .mode = Padding::Mode::WRAP}); },
               {"pad", "repeat"});
  expect_error([&] { Resize::make(x, {}, {}); }, {"resize", "either scales or sizes"});
  expect_error([&] { Resize::make(x, {.scales = reals({1, 0})}, {}); }, {"resize", "positive"});
  expect_error([&] { Resize::make(x, {.sizes = list({4})}, {}); }, {"resize", "1 and 2"});
  expect_error([&] { Resize::make(var({0}), {.sizes = list({4})}, {}); }, {"resize", "sampled axis"});
  expect_error([&] { opr::range(list({0}), list({3}), list({0})); }, {"range", "step is 0"});
  expect_error([&] { opr::einsum("ij,jk->ik", {x}); }, {"einsum 'ij,jk->ik'", "2 operands"});
  expect_error([&] { opr::einsum("ijk", {x}); }, {"'ijk' does not fit", "(2, 3)"});
  expect_error([&] { opr::einsum("ij->k", {x}); }, {"label 'k'"});
  expect_error([&] { opr::einsum("ij,jk", {x, x}); }, {"einsum", "2 and 3"});
}

}  // namespace
}  // namespace inlay::test
