#include <functional>
#include <tuple>

#include "inlay/core/elements.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/pad.h"
#include "inlay/opr/pooling.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/reduce.h"
#include "rewrite_check.h"

namespace inlay::test {
namespace {

using opr::TypeCvt;

/// All scales are powers of 2, so that float32 is exact too, and the fused graph must give the same codes.
class FuseQuantized : public RewriteTest {
 protected:
  SymbolVar rounded(SymbolVar x, float scale, float zero = 120) {
    return opr::dequantize(opr::quantize(x, number(scale), number(zero), dtype::Uint8()), number(scale),
                           number(zero));
  }

  /// With a scale and perhaps a zero point for each position on `axis`.
  SymbolVar weights(const TensorShape& shape, size_t axis, bool is_symmetric = true) {
    TensorShape along = shape;
    for (size_t other = 0; other < shape.ndim; ++other) along[other] = other == axis ? shape[axis] : 1;
    Floats scales;
    Floats zeros;
    for (size_t i = 0; i < shape[axis]; ++i) {
      scales.push_back(i % 2 == 0 ? 0x1p-8F : 0x1p-9F);
      zeros.push_back(is_symmetric ? 0 : static_cast<float>(i % 7) - 3);
    }
    const auto fixed = [&](const Floats& values) {
      return opr::ImmutableTensor::make(*graph_, tensor_of(along, values));
    };
    return opr::dequantize(TypeCvt::make(constant(shape) * 1270.F, dtype::Int8()), fixed(scales),
                           fixed(zeros));
  }

  SymbolVar bias(size_t count) {
    return opr::dequantize(TypeCvt::make(constant({count}) * 900.F, dtype::Int8()), number(0x1p-7F),
                           number(0));
  }

  SymbolVar conv(SymbolVar x, size_t channels, size_t groups = 1) {
    const auto inputs = static_cast<size_t>(x.type().shape[1].value()) / groups;
    return opr::conv(x, weights({channels, inputs, 3, 3}, 0), bias(channels),
                     {{.pads_begin = {1, 1}, .pads_end = {1, 1}}, static_cast<int64_t>(groups)});
  }

  /// Expects these kernels, and that the arena holds no image in floats but the result.
  void expect_steps(SymbolVar result, const std::string& kernels, size_t float_tensors = 0) {
    compare({result});
    std::string found;
    for (const PlanSummary::Step& step : plan_.steps) {
      if (step.bytes != 0 && step.op != "input" && step.op != "output")
        found += (found.empty() ? "" : " ") + step.op;
    }
    EXPECT_EQ(found, kernels);
    size_t wide = 0;
    for (const PlanSummary::Chunk& chunk : plan_.arenas.at(0).chunks) {
      for (const PlanSummary::Var& var : chunk.vars)
        wide += !var.type.starts_with("uint8") && var.name != result.node()->name();
    }
    EXPECT_EQ(wide, float_tensors);
  }

  SymbolVar x_ = rounded(floats({2, 8, 9, 10}), 0x1p-7F);
};

TEST_F(FuseQuantized, AResidualBlockIsOneStepForEachConvolution) {
  const SymbolVar hidden = rounded(opr::relu(conv(x_, 8, 8)), 0x1p-6F, 0);
  const SymbolVar sum = rounded(rounded(conv(hidden, 8), 0x1p-5F) + x_, 0x1p-5F);
  expect_steps(opr::max_pool(sum, {{2, 2}}), "quantize conv conv max_pool dequantize");
}

TEST_F(FuseQuantized, OnlyOneOfTwoBranchesTakesTheirSum) {
  const SymbolVar left = conv(x_, 5);
  const SymbolVar right = conv(x_, 5);
  const SymbolVar sum = rounded(rounded(left, 0x1p-5F) + rounded(right, 0x1p-6F), 0x1p-5F);
  expect_steps(opr::max_pool(sum, {{2, 2}}), "quantize conv conv max_pool dequantize");
}

TEST_F(FuseQuantized, PoolsAndPaddingsWorkOnCodes) {
  const SymbolVar padded = rounded(opr::Padding::make(x_, {.front = {0, 0, 1, 2}}), 0x1p-7F);
  const SymbolVar largest = rounded(opr::max_pool(rounded(conv(padded, 4), 0x1p-5F), {{2, 2}}), 0x1p-5F);
  const SymbolVar mean = rounded(opr::average_pool(largest, {{2, 2}}), 0x1p-6F, 100);
  expect_steps(opr::max_pool(mean, {{2, 2}}), "quantize conv max_pool average_pool max_pool dequantize");
}

TEST_F(FuseQuantized, AConcatsPartsAreMadeInItsCodes) {
  const SymbolVar joined =
      opr::Concat::make({rounded(conv(x_, 4), 0x1p-5F), rounded(conv(x_, 6), 0x1p-4F)}, 1);
  compare({rounded(joined, 0x1p-4F)});
  EXPECT_EQ(count("conv"), 2);
  EXPECT_EQ(count("quantize") + count("elementwise"), 1);
}

TEST_F(FuseQuantized, AClassifierTakesTheMeanOfCodes) {
  const SymbolVar mean =
      rounded(opr::global_average_pool(interval(interval(x_, 2, 0, 8), 3, 0, 8)), 0x1p-9F).reshape({2, 8});
  compare({rounded(opr::matmul(mean, shuffle(weights({7, 8}, 0, false), {1, 0})) + bias(7), 0x1p-6F)});
  EXPECT_EQ(count("dequantize"), 0);
  EXPECT_EQ(count("matmul"), 1);
}

TEST_F(FuseQuantized, BothFactorsMayBeActivations) {
  const SymbolVar keys = rounded(floats({2, 8, 5, 10}), 0x1p-7F, 131);
  compare({opr::matmul(x_, shuffle(keys, {0, 1, 3, 2}))});
  EXPECT_EQ(count("dequantize"), 0);
}

TEST_F(FuseQuantized, ATransposedConvolutionIsAnIntegerOneToo) {
  compare({opr::conv_transpose(x_, weights({8, 5, 2, 3}, 1, false), bias(5), {{.strides = {3, 2}}})});
  EXPECT_EQ(count("dequantize"), 0);
}

TEST_F(FuseQuantized, WhatIsNoIntegerProductStaysAFloatOne) {
  const SymbolVar codes = opr::quantize(floats({3, 10}), number(0x1p-7F), number(120), dtype::Uint8());
  // Scales along the sum, a zero point that is no code, and a negative scale under a maximum.
  compare({opr::matmul(x_, weights({10, 4}, 0))});
  EXPECT_EQ(count("dequantize") + count("elementwise"), 1);
  compare({opr::matmul(opr::dequantize(codes, number(0.5), number(120.5)), weights({10, 4}, 1))});
  EXPECT_EQ(count("dequantize") + count("elementwise"), 1);
  compare({opr::max_pool(opr::dequantize(codes.reshape({1, 3, 10}), number(-0.5), number(3)), {{2}})});
}

TEST_F(FuseQuantized, ScalesAreNotJoinedIntoOneThatOverflows) {
  const auto product = [&](float data_scale, float weight_scale) {
    const SymbolVar zeros = input(*graph_, tensor_of<uint8_t>({1, 2}, {9, 9}));
    const SymbolVar codes = opr::ImmutableTensor::make(*graph_, tensor_of<int8_t>({2, 2}, {1, 2, 3, 4}));
    return opr::matmul(opr::dequantize(zeros, number(data_scale), number(9)),
                       opr::dequantize(codes, number(weight_scale), number(0)));
  };
  for (const SymbolVar zeros : {product(1, 10), product(1e30F, 1e30F)}) {
    HostTensorND result;
    graph_->compile({copy_to(opr::quantize(zeros, number(1.2e-38F), number(7), dtype::Uint8()), result)})
        ->run();
    EXPECT_EQ(values_of<uint8_t>(result), (std::vector<uint8_t>{7, 7}));
  }
}

/// Spellings of weights in fewer bits.
class EncodedConstants : public RewriteTest {
 protected:
  SymbolVar stored(const TensorShape& shape, DType dtype, float scale) {
    HostTensorND tensor({}, shape, dtype);
    const Floats values = values_of(*random_tensor(shape, 7));
    for (size_t i = 0; i < values.size(); ++i)
      store_real(tensor.raw_ptr() + i * dtype.size(), dtype, values[i] * scale);
    return opr::ImmutableTensor::make(*graph_, tensor);
  }
  static SymbolVar as_float(SymbolVar x) { return TypeCvt::make(x, dtype::Float32()); }

  /// Expects the results of the same weights as an input, and that they are held in about `bytes`.
  void expect_held_in(SymbolVar weights, size_t bytes, const std::function<SymbolVar(SymbolVar)>& use) {
    HostTensorND plain;
    HostTensorND expected;
    HostTensorND actual;
    graph_->compile({copy_to(weights, plain)})->run();
    graph_->compile({copy_to(use(input(*graph_, plain)), expected)})->run();
    plan_ = graph_->compile({copy_to(use(weights), actual)})->run().summary();
    const Floats wanted = values_of(expected);
    const Floats found = values_of(actual);
    ASSERT_EQ(found.size(), wanted.size());
    for (size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], wanted[i], tolerance_) << i;
    EXPECT_GE(plan_.weight_bytes, bytes);
    EXPECT_LE(plan_.weight_bytes, bytes + bytes / 4);
    EXPECT_LT(plan_.arenas.at(0).bytes, kCount);
  }

  static constexpr size_t kSide = 256;
  static constexpr size_t kCount = kSide * kSide;
  float tolerance_ = 1e-4F;
  SymbolVar codes_ = stored({kSide, kSide}, dtype::Int8(), 127);
  SymbolVar by_column_ = stored({kSide}, dtype::Float32(), 0.001F);
  SymbolVar by_row_ = by_column_.reshape({kSide, 1});
  SymbolVar zero_ = stored({kSide}, dtype::Int8(), 20);
};

TEST_F(EncodedConstants, EverySpellingStaysSmallForEveryReader) {
  const SymbolVar x = floats({3, kSide});
  const SymbolVar image = floats({1, 64, 3, 3});
  const SymbolVar rows = input(*graph_, tensor_of<int32_t>({3}, {5, -1, 200}));
  const auto as_int32 = [](SymbolVar y) { return TypeCvt::make(y, dtype::Int32()); };
  const std::pair<SymbolVar, size_t> spellings[] = {
      {as_float(stored({kSide, kSide}, dtype::Float16(), 0.1F)), 2},
      {as_float(stored({kSide, kSide}, dtype::BFloat16(), 0.1F)) * 0.5F, 2},
      {opr::dequantize(codes_, number(0.001F), number(3)), 1},
      {opr::dequantize(codes_, by_row_, number(0)), 1},
      {by_row_ * as_float(codes_) * 2.F, 1},
      {as_float(codes_) / 1000.F + by_row_, 1},
      {(as_float(codes_) + 1.5F) * 0.001F - 0.01F, 1},
      {(as_float(codes_.reshape({kSide, 4, 64})) * stored({kSide, 4, 1}, dtype::Float32(), 0.001F))
           .reshape({kSide, kSide}),
       1}};
  for (const auto& [weights, bytes] : spellings) {
    SCOPED_TRACE(weights.node()->name());
    expect_held_in(weights, bytes * kCount, [&](SymbolVar w) { return opr::matmul(x, shuffle(w, {1, 0})); });
    expect_held_in(weights, bytes * kCount,
                   [&](SymbolVar w) { return opr::conv(image, w.reshape({kSide, 64, 2, 2}), {}, {}); });
    expect_held_in(weights, bytes * kCount, [&](SymbolVar w) { return opr::gather(w, rows, 0); });
    // A table that is also the last layer is held once.
    expect_held_in(weights, bytes * kCount,
                   [&](SymbolVar w) { return opr::matmul(opr::gather(w, rows, 0), shuffle(w, {1, 0})); });
  }
  const SymbolVar by_columns = as_float(as_int32(codes_) - as_int32(zero_)) * by_column_;
  expect_held_in(by_columns, kCount, [&](SymbolVar w) { return opr::matmul(x, w); });
  expect_held_in(by_columns, kCount, [&](SymbolVar w) { return opr::gather(w, rows, 0); });
  expect_held_in(spellings[0].first, 2 * kCount, [&](SymbolVar w) { return opr::gather(w, rows, 1); });
  expect_held_in(spellings[2].first, kCount, [&](SymbolVar w) { return opr::gather(w, rows, 1); });
}

TEST_F(EncodedConstants, EveryGatherWidensOnlyWhatItPicks) {
  tolerance_ = 0;
  const auto indices = [&](const TensorShape& shape) {
    std::vector<int32_t> values;
    for (size_t i = 0; i < shape.total_nr_elems(); ++i)
      values.push_back(static_cast<int32_t>(i * 7 % 31) - 15);
    return input(*graph_, tensor_of<int32_t>(shape, values));
  };
  const SymbolVar cube = stored({64, 80, 48}, dtype::Int8(), 127);
  const size_t count = cube.shape().total_nr_elems();
  for (const TensorShape& along : {TensorShape{64, 1, 1}, {80, 1}, {48}, {64, 80, 1}}) {
    SCOPED_TRACE(along.to_string());
    const SymbolVar table = opr::dequantize(cube, stored(along, dtype::Float32(), 0.01F), number(3)) + 0.5F;
    for (const int axis : {0, 1, 2})
      expect_held_in(table, count, [&](SymbolVar w) { return opr::gather(w, indices({2, 1}), axis); });
    for (const size_t depth : {1U, 2U, 3U})
      expect_held_in(table, count, [&](SymbolVar w) { return opr::gather_nd(w, indices({3, depth}), 0); });
    expect_held_in(table, count, [&](SymbolVar w) { return opr::gather_elements(w, indices({2, 3, 4}), 1); });
  }
  const SymbolVar in_blocks =
      (as_float(codes_.reshape({32, 2, 32, 32})) * stored({32, 2, 1, 32}, dtype::Float32(), 0.01F))
          .reshape({32, 64, 32});
  for (const int axis : {0, 2})
    expect_held_in(in_blocks, kCount, [&](SymbolVar w) { return opr::gather(w, indices({2}), axis); });
}

TEST_F(EncodedConstants, WeightsMayBeTheLeftFactor) {
  const SymbolVar scaled = opr::dequantize(codes_, by_row_, number(3));
  const SymbolVar halves = as_float(stored({kSide, kSide}, dtype::Float16(), 0.1F));
  for (const TensorShape& shape : {TensorShape{kSide}, {kSide, 1}, {kSide, 5}, {2, kSide, 3}}) {
    SCOPED_TRACE(shape.to_string());
    const SymbolVar x = floats(shape);
    expect_held_in(scaled, kCount, [&](SymbolVar w) { return opr::relu(opr::matmul(w, x)); });
    expect_held_in(halves, 2 * kCount, [&](SymbolVar w) { return opr::matmul(shuffle(w, {1, 0}), x); });
    expect_held_in(scaled, kCount, [&](SymbolVar w) { return opr::matmul(w.reshape({2, 128, kSide}), x); });
  }
}

TEST_F(EncodedConstants, ScalingInFloat16BeforeACastKeepsThem) {
  const SymbolVar scales = stored({kSide, 1}, dtype::Float16(), 0.001F);
  const SymbolVar weights = as_float(TypeCvt::make(codes_, dtype::Float16()) * scales);
  const SymbolVar rounded =
      as_float(TypeCvt::make(opr::dequantize(codes_, scales, number(0)), dtype::Float16()));
  const SymbolVar rows = input(*graph_, tensor_of<int32_t>({3}, {5, -1, 200}));
  // A gather rounds each weight to float16, and a product does not.
  tolerance_ = 0;
  expect_held_in(rounded, kCount, [&](SymbolVar w) { return opr::gather(w, rows, 0); });
  tolerance_ = 1e-3F;
  expect_held_in(weights, kCount,
                 [&](SymbolVar w) { return opr::matmul(opr::gather(w, rows, 0), shuffle(w, {1, 0})); });
}

TEST_F(EncodedConstants, AConcatJoinsTheirEncodings) {
  const SymbolVar x = floats({3, kSide});
  const SymbolVar wide_x = floats({3, 2 * kSide});
  const SymbolVar by_column = opr::dequantize(codes_, by_column_, zero_);
  const SymbolVar by_tensor = as_float(shuffle(codes_, {1, 0})) * 0.002F + 0.01F;
  const SymbolVar by_block =
      (as_float(codes_.reshape({4, 64, kSide})) * stored({4, 1, kSide}, dtype::Float32(), 0.001F))
          .reshape({kSide, kSide});
  const SymbolVar halves = as_float(stored({kSide, kSide}, dtype::Float16(), 0.1F));
  const std::tuple<SymbolVar, SymbolVar, size_t> pairs[] = {{by_column, by_tensor, 2},
                                                            {by_tensor, by_block, 2},
                                                            {by_block, by_column, 2},
                                                            {halves, halves * 2.F, 4}};
  for (const auto& [first, second, bytes] : pairs) {
    expect_held_in(opr::Concat::make({first, second}, 1), bytes * kCount,
                   [&](SymbolVar w) { return opr::matmul(x, w); });
    expect_held_in(opr::Concat::make({first, second}, 0), bytes * kCount,
                   [&](SymbolVar w) { return opr::matmul(wide_x, w); });
  }
}

TEST_F(EncodedConstants, FactorsThatWouldOverflowAreAppliedInTurn) {
  const SymbolVar x = floats({3, kSide}) * 1e-36F;
  const SymbolVar tiny = as_float(stored({kSide, kSide}, dtype::Float16(), 1e-4F));
  for (const SymbolVar weights : {tiny / 1e-39F, tiny * 1e20F * 1e19F})
    expect_held_in(weights, 4 * kCount, [&](SymbolVar w) { return opr::matmul(x, w); });
}

using HalfFusions = RewriteTest;

TEST_F(HalfFusions, ATransformerLayerHasTheStepsThatItHasInFloat32) {
  const auto steps_in = [&](DType dtype, bool widens_softmax) {
    const auto cast = [&](SymbolVar y) { return TypeCvt::make(y, dtype); };
    const auto layer = [&](SymbolVar y, size_t inputs, size_t outputs) {
      return opr::matmul(y, cast(constant({inputs, outputs}))) + cast(constant({outputs}));
    };
    const SymbolVar x = opr::Input::make(*graph_, dtype, {2, 24, 64});
    const SymbolVar scores =
        opr::matmul(layer(x, 64, 64), shuffle(layer(x, 64, 64), {0, 2, 1})) * cast(number(0.125));
    const SymbolVar weights =
        cast(opr::softmax(widens_softmax ? TypeCvt::make(scores, dtype::Float32()) : scores, -1));
    const SymbolVar mixed = opr::matmul(weights, layer(x, 64, 64));
    HostTensorND result;
    const SymbolVar y = layer(opr::relu(layer(mixed, 64, 256)), 256, 64) + mixed;
    plan_ = graph_->compile({copy_to(y, result)})->summary();
    std::vector<std::string> steps;
    for (const PlanSummary::Step& step : plan_.steps) {
      if (step.bytes != 0) steps.push_back(step.op);
    }
    return std::pair(steps, plan_.arenas.at(0).bytes);
  };
  const auto [steps, bytes] = steps_in(dtype::Float32(), false);
  EXPECT_EQ(count("attention"), 1);
  EXPECT_EQ(steps_in(dtype::Float16(), false), std::pair(steps, bytes / 2));
  EXPECT_EQ(steps_in(dtype::BFloat16(), true), std::pair(steps, bytes / 2));
}

}  // namespace
}  // namespace inlay::test
