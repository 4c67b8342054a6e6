#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "inlay/core/elements.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/product_op.h"
#include "plain_products.h"

namespace inlay::test {
namespace {

using opr::Formula;
using enum opr::Elemwise::Mode;
using Padding = opr::Window::Padding;

constexpr Ending kEndings[] = {Ending::kNone, Ending::kResidualAndClip, Ending::kScaleShiftAndRelu,
                               Ending::kResidualAndSilu};

Formula formula_for(Ending ending, DType dtype) {
  Formula formula;
  const uint8_t sums = formula.input(0, dtype);
  const uint8_t operand = formula.input(1, dtype);
  const auto constant = [&](float value) { return formula.cast(formula.constant(value), dtype); };
  if (ending == Ending::kScaleShiftAndRelu) {
    const uint8_t scaled = formula.apply(MUL, std::array{sums, operand});
    formula.apply(RELU, std::array{formula.apply(SUB, std::array{scaled, constant(0.25)})});
    return formula;
  }
  const uint8_t total = formula.apply(ADD, std::array{operand, sums});
  if (ending == Ending::kResidualAndSilu) {
    formula.apply(MUL, std::array{total, formula.apply(SIGMOID, std::array{total})});
  } else {
    const uint8_t raised = formula.apply(MAX, std::array{total, constant(-1)});
    formula.apply(MIN, std::array{raised, constant(6)});
  }
  return formula;
}

double apply_ending(Ending ending, double sum, double operand) {
  if (ending == Ending::kScaleShiftAndRelu) return std::max(sum * operand - 0.25, 0.0);
  const double total = sum + operand;
  return ending == Ending::kResidualAndClip ? std::clamp(total, -1.0, 6.0) : total / (1 + std::exp(-total));
}

// `scale_shape` is that of an operand with one value for each column of results.
void expect_sums(KernelCase kernel, Sums sums, Ending ending, const Index& scale_shape) {
  const DType dtype = kernel.inputs[0].dtype();
  kernel.weights = 1;
  if (ending != Ending::kNone) {
    const Index shape = ending == Ending::kScaleShiftAndRelu ? scale_shape : sums.shape;
    if (shape == sums.shape) kernel.overwritten = kernel.inputs.size();
    kernel.op = as<opr::EpilogueHost>(kernel.op)->with_epilogue(formula_for(ending, dtype));
    kernel.inputs.push_back(noise(shape, 9, dtype));
    const std::vector<double> operand = to_reals(kernel.inputs.back());
    double* sum = sums.values.data();
    for_each_index(sums.shape, [&](const Index& index) {
      *sum = apply_ending(ending, *sum, operand[flatten(index, shape)]);
      ++sum;
    });
  }
  HostTensorND expected = from_reals(sums.shape, sums.values, dtype);
  if (dtype.is_integer())
    expected = make_integer_tensor(Index(sums.values.begin(), sums.values.end()), expected.shape(), dtype);
  expect_output(kernel, expected, is_computed_in_float32(dtype) ? 1e-4 : 1e-12,
                dtype == dtype::Float16()    ? 1e-3
                : dtype == dtype::BFloat16() ? 8e-3
                                             : 0);
}

void expect_matmul(const Index& a_shape, const Index& b_shape, const Index& shape, Ending ending = {},
                   DType dtype = {}) {
  SCOPED_TRACE(testing::PrintToString(std::vector{a_shape, b_shape}));
  const Tensors inputs{noise(a_shape, 1, dtype), noise(b_shape, 2, dtype)};
  const auto build = [](const SymbolVarArray& vars) { return opr::matmul(vars[0], vars[1]); };
  expect_sums({operator_of(inputs, build), inputs}, multiply_plainly(inputs, shape), ending,
              shape.empty() ? shape : Index{shape.back()});
}

TEST(MatMulKernel, EveryRemainderOfRowsAndColumns) {
  for (int64_t i = 1; i <= 41; ++i) {
    const int64_t rows = i % 13 + 1;
    expect_matmul({rows, i % 5 + 1}, {i % 5 + 1, i}, {rows, i}, kEndings[i % 4]);
  }
}

TEST(MatMulKernel, LongSumsGoOnAcrossChunksOverAResidual) {
  expect_matmul({7, 1100}, {1100, 75}, {7, 75}, Ending::kResidualAndClip);
  expect_matmul({230, 520}, {520, 19}, {230, 19}, Ending::kResidualAndSilu);
}

TEST(MatMulKernel, OneOrTwoRowsReadSeveralPanelsAtOnce) {
  expect_matmul({1, 530}, {530, 203}, {1, 203}, Ending::kResidualAndClip);
  expect_matmul({2, 33}, {33, 2101}, {2, 2101}, Ending::kResidualAndSilu);
}

TEST(MatMulKernel, WideAndTallResultsAreCutIntoBlocks) {
  expect_matmul({3, 9}, {9, 2100}, {3, 2100}, Ending::kScaleShiftAndRelu);
  expect_matmul({401, 97}, {97, 72}, {401, 72}, Ending::kResidualAndClip);
}

TEST(MatMulKernel, BatchesBroadcastAndVectorsLoseTheirAxis) {
  for (const Ending ending : {Ending::kNone, Ending::kResidualAndClip}) {
    expect_matmul({2, 3, 4, 5}, {5, 17}, {2, 3, 4, 17}, ending);
    expect_matmul({2, 1, 4, 5}, {3, 5, 17}, {2, 3, 4, 17}, ending);
    expect_matmul({4, 5}, {2, 1, 3, 5, 9}, {2, 1, 3, 4, 9}, ending);
    expect_matmul({5}, {2, 5, 33}, {2, 33}, ending);
    expect_matmul({2, 7, 5}, {5}, {2, 7}, ending);
    expect_matmul({600}, {600}, {}, ending);
    expect_matmul({2, 3, 0}, {2, 0, 20}, {2, 3, 20}, ending);
  }
}

TEST(MatMulKernel, HalvesAreSummedInFloat32AndRoundedOnce) {
  for (const DType dtype : {DTypeEnum::Float16, DTypeEnum::BFloat16}) {
    for (int64_t i = 1; i <= 23; ++i) {
      const int64_t rows = i % 14 + 1;
      expect_matmul({rows, 7 * i}, {7 * i, 5 * i}, {rows, 5 * i}, kEndings[i % 4], dtype);
    }
    expect_matmul({1, 1100}, {1100, 113}, {1, 113}, Ending::kResidualAndClip, dtype);
    expect_matmul({2, 1, 4, 5}, {3, 5, 17}, {2, 3, 4, 17}, Ending::kScaleShiftAndRelu, dtype);
    expect_matmul({2, 3, 0}, {2, 0, 20}, {2, 3, 20}, Ending::kResidualAndClip, dtype);
  }
  expect_matmul({139, 270}, {270, 141}, {139, 141}, Ending::kResidualAndSilu, dtype::Float16());
}

TEST(MatMulKernel, OtherDtypes) {
  using enum DTypeEnum;
  for (const DType dtype : {Float64, Float16, Int8, Uint16, Int32, Int64}) {
    expect_matmul({2, 1, 4, 5}, {3, 5, 7}, {2, 3, 4, 7}, {}, dtype);
  }
}

// `given` is the window that the builder gets, if that only implies the pads.
void expect_conv(const Conv& conv, const std::optional<opr::Window>& given = {},
                 const Index& output_shape = {}) {
  const opr::Window& window = conv.window;
  SCOPED_TRACE(testing::PrintToString(
      std::vector{conv.x, conv.taps, window.strides, window.dilations, window.pads_begin, window.pads_end,
                  Index{conv.groups, conv.inputs_in_group, conv.outputs_in_group}}));
  const Tensors inputs = conv.inputs();
  const OperatorPtr op = operator_of(inputs, [&](const SymbolVarArray& vars) {
    const SymbolVar bias = conv.has_bias ? vars[2] : SymbolVar();
    if (!conv.transposed) return opr::conv(vars[0], vars[1], bias, {given.value_or(window), conv.groups});
    return opr::conv_transpose(vars[0], vars[1], bias,
                               {given.value_or(window), conv.groups, conv.output_padding, output_shape});
  });
  expect_sums({op, inputs}, convolve_plainly(conv, inputs), conv.ending,
              Conv::join({conv.groups * conv.outputs_in_group}, Index(conv.x.size(), 1)));
}

// The window and the options are drawn; the channels are left to the caller.
Conv random_conv(std::minstd_rand& random, bool transposed) {
  const auto draw = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() >> 8) % (most - least + 1);
  };
  Conv conv{.ending = kEndings[draw(0, 3)],
            .has_bias = draw(0, 2) > 0,
            .transposed = transposed,
            .batch = draw(1, 2)};
  const int64_t rank = draw(1, 3);
  for (int64_t axis = 0; axis < rank; ++axis) {
    conv.x.push_back(draw(1, (transposed ? 8 : 18) / rank));
    conv.taps.push_back(draw(1, 6 - rank));
    conv.window.strides.push_back(draw(1, 5 - rank));
    conv.window.dilations.push_back(draw(1, 5 - rank));
    conv.window.pads_begin.push_back(draw(0, 3));
    conv.window.pads_end.push_back(draw(0, 3));
    conv.output_padding.push_back(draw(0, 1));
  }
  return std::ranges::min(conv.y()) > 0 ? conv : random_conv(random, transposed);
}

void expect_random_convs(uint32_t seed, bool transposed, bool depthwise) {
  std::minstd_rand random(seed);
  for (int64_t i = 0; i < 24; ++i) {
    Conv conv = random_conv(random, transposed);
    conv.groups = depthwise ? 2 + i * 3 / 2 : 1 + i % 3 / 2;
    conv.inputs_in_group = depthwise ? 1 : 1 + i % 5;
    conv.outputs_in_group = depthwise ? 1 : 1 + i;
    expect_conv(conv);
  }
}

TEST(ConvKernel, RandomWindows) { expect_random_convs(1, false, false); }
TEST(ConvKernel, RandomDepthwiseWindows) { expect_random_convs(2, false, true); }
TEST(ConvKernel, RandomTransposedWindows) { expect_random_convs(3, true, false); }
TEST(ConvKernel, RandomTransposedDepthwiseWindows) { expect_random_convs(4, true, true); }

opr::Window square_window(int64_t stride, int64_t pad) {
  return {{stride, stride}, {1, 1}, {pad, pad}, {pad, pad}};
}

TEST(ConvKernel, DeepFiltersGoOnAcrossChunksOverAResidual) {
  expect_conv({{9, 13}, {3, 3}, square_window(2, 1), 1, 70, 70, Ending::kResidualAndClip});
  expect_conv({{3, 4}, {2, 1}, square_window(1, 1), 1, 530, 9, Ending::kResidualAndSilu});
  expect_conv({{12, 13}, {9, 9}, square_window(2, 3), 1, 3, 16});
  expect_conv({{3, 41}, {2, 5}, square_window(1, 1), 1, 60, 9, Ending::kResidualAndSilu});
}

TEST(ConvKernel, DilatedTapsMostlyFallInThePadding) {
  for (const int64_t dilation : {5, 9, 14}) {
    const opr::Window window{{1, 1}, {dilation, dilation}, {dilation, dilation}, {dilation, dilation}};
    expect_conv({{7, 13}, {3, 3}, window, 1, 10 * dilation, 67, Ending::kResidualAndClip});
  }
}

TEST(ConvKernel, LargeDepthwiseLayersAreCutIntoBlocks) {
  expect_conv({{4, 9}, {3, 3}, square_window(1, 1), 531, 1, 1, Ending::kResidualAndClip});
  expect_conv({{1, 1500}, {1, 17}, square_window(1, 0), 24, 1, 1, Ending::kResidualAndSilu});
  expect_conv({{16, 17}, {16, 16}, square_window(1, 0), 41});
  expect_conv({{18, 18}, {17, 17}, square_window(1, 0), 3});
}

TEST(ConvKernel, FewChannelsTakeVectorsAlongTheLine) {
  for (const int64_t channels : {2, 3, 5, 7})
    expect_conv({{4, 83 * channels},
                 {3, 4},
                 {{1, 1}, {1, 3}, {1, 9}, {0, 2}},
                 channels,
                 1,
                 1,
                 kEndings[channels % 4]});
}

TEST(ConvKernel, FewResultsTakeAWindowInEachLane) {
  for (int64_t results = 1; results <= 6; ++results) {
    const opr::Window window{{1 + results % 2, 1}, {1, results}, {1, 2 * results}, {2, results / 2}};
    expect_conv({{3, 29 * results + 4},
                 {2, 3},
                 window,
                 1 + results % 2,
                 7 * results,
                 results,
                 kEndings[results % 4]});
  }
  expect_conv({{2, 70}, {3, 5}, square_window(1, 2), 1, 150, 1, Ending::kResidualAndClip});
  expect_conv({{2, 33}, {2, 1}, square_window(1, 0), 1, 530, 2, Ending::kResidualAndSilu});
  expect_conv({{2, 3}, {1, 2}, {{1, 1}, {1, 1}, {0, 140}, {0, 140}}, 1, 2, 1});
  expect_conv({.x = {3, 40},
               .taps = {3, 4},
               .window = square_window(2, 1),
               .inputs_in_group = 9,
               .outputs_in_group = 2,
               .transposed = true,
               .output_padding = {0, 1}});
  expect_matmul({2, 131, 600}, {2, 600, 1}, {2, 131, 1}, Ending::kResidualAndClip);
  expect_matmul({45, 70}, {70}, {45}, Ending::kResidualAndSilu);
}

TEST(ConvKernel, TransposedPhasesTakeTurnsOnBands) {
  expect_conv({.x = {5, 9000},
               .taps = {3, 2},
               .window = {{3, 2}, {1, 1}, {1, 0}, {1, 0}},
               .outputs_in_group = 3,
               .ending = Ending::kResidualAndClip,
               .transposed = true,
               .output_padding = {0, 0}});
  expect_conv({.x = {60'001},
               .taps = {5},
               .window = {{4}, {1}, {2}, {1}},
               .groups = 3,
               .transposed = true,
               .output_padding = {1}});
}

TEST(ConvKernel, SmallGroupsShareAVector) {
  int64_t i = 0;
  for (const int64_t results : {2, 4, 8}) {
    for (const int64_t inputs : {int64_t{1}, results - 1, results}) {
      const opr::Window window{{1, 1 + i % 2}, {1, 1 + i % 3}, {1, i % 4}, {0, 2}};
      expect_conv({{3, 5 + 2 * i}, {2, 3}, window, 17 + i, inputs, results, kEndings[i % 4]});
      ++i;
    }
  }
  expect_conv({{4, 9}, {4, 4}, square_window(1, 1), 17, 8, 8, Ending::kResidualAndClip});
  expect_conv({{2, 8}, {2, 2}, square_window(1, 0), 259, 1, 2});
  // Whole vectors of results are also made from channels that are not adjacent.
  expect_conv({{5, 37}, {3, 3}, square_window(1, 1), 88, 1, 2, Ending::kResidualAndSilu});
  expect_conv({{5, 9}, {3, 3}, square_window(2, 1), 12, 3, 4, Ending::kResidualAndClip});
  expect_conv({.x = {3, 5},
               .taps = {3, 4},
               .window = square_window(2, 1),
               .groups = 9,
               .inputs_in_group = 2,
               .outputs_in_group = 4,
               .transposed = true,
               .output_padding = {0, 1}});
}

TEST(ConvKernel, UsualDepthwiseWindowsShareTheirLoads) {
  int64_t i = 0;
  for (const int64_t taps : {3, 5, 7}) {
    for (const int64_t stride : {1, 2}) {
      for (const int64_t width : {2, 15, 31}) {
        const opr::Window window{
            {stride, stride}, {1, 1}, {taps / 2, taps / 2 + i % 2}, {taps / 2, taps / 2}};
        expect_conv({{3, width}, {taps, taps}, window, 16 + i, 1, 1, kEndings[i % 4]});
        ++i;
      }
    }
  }
}

TEST(ConvKernel, WinogradTakesEveryRemainder) {
  for (int64_t i = 0; i < 8; ++i) {
    const opr::Window window{{1, 1}, {1, 1}, {i % 3, i % 2}, {1, 1 + i % 3}};
    expect_conv({.x = {6 + i % 2, 8 + i},
                 .taps = {3, 3},
                 .window = window,
                 .groups = 1 + i / 7,
                 .inputs_in_group = 16 + 3 * i,
                 .outputs_in_group = 16 + 5 * i % 19,
                 .ending = kEndings[i % 4],
                 .has_bias = i % 3 > 0,
                 .batch = 1 + i / 6});
  }
}

TEST(ConvKernel, WinogradIsCutIntoBlocks) {
  expect_conv({{2, 301}, {3, 3}, square_window(1, 1), 1, 16, 17, Ending::kResidualAndClip});
  expect_conv({{1, 33}, {3, 3}, square_window(1, 1), 1, 17, 261, Ending::kResidualAndSilu});
  expect_conv({{11, 3}, {3, 3}, square_window(1, 1), 1, 67, 16});
}

// Rows [first, first + count) of an NCHW tensor.
HostTensorND rows_of(const HostTensorND& image, int64_t first, int64_t count) {
  const std::vector<double> all = to_reals(image);
  std::vector<double> part;
  Index shape = shape_of(image);
  shape[2] = count;
  for_each_index(shape, [&](Index at) {
    at[2] += first;
    part.push_back(all[flatten(at, shape_of(image))]);
  });
  return from_reals(shape, part);
}

TEST(ConvKernel, ABandOfRowsHasTheBitsOfTheWholeByWinogradToo) {
  constexpr int64_t kHeight = 7;
  const Tensors inputs = Conv{{kHeight, 6}, {3, 3}, {}, 1, 16, 16}.inputs();
  const OperatorPtr op = operator_of(inputs, [](const SymbolVarArray& vars) {
    return opr::conv(vars[0], vars[1], vars[2], {square_window(1, 1)});
  });
  const std::vector<Tensors> wholes = run_every_way({op, inputs, 1});
  for (const auto& [first, count] : {std::pair{0, 1}, {1, 1}, {1, 2}, {2, 3}, {3, 4}, {6, 1}}) {
    const int64_t top = std::max(first - 1, 0);
    const Piece::Place places[] = {{top, kHeight}, {}, {}};
    const Piece piece{2, {first, kHeight}, places};
    KernelCase band{op, inputs, 1, {}, Index{1, 16, count, 6}, &piece};
    band.inputs[0] = rows_of(inputs[0], top, std::min<int64_t>(first + count + 1, kHeight) - top);
    const std::vector<Tensors> bands = run_every_way(band);
    for (size_t target = 0; target < bands.size(); ++target)
      EXPECT_EQ(to_reals(bands[target][0]), to_reals(rows_of(wholes[target][0], first, count))) << first;
  }
}

TEST(ConvKernel, ProloguesScaleAndShiftWhatIsRead) {
  constexpr int64_t kChannels = 27;
  for (const opr::Mode last : {RELU, ABS}) {
    const Conv conv{{5, 9}, {1, 1}, square_window(last == RELU ? 2 : 1, 0), 1, kChannels, 19};
    Tensors inputs = conv.inputs();
    const OperatorPtr op = operator_of(inputs, [&](const SymbolVarArray& vars) {
      return opr::conv(vars[0], vars[1], vars[2], {conv.window});
    });
    Formula formula;
    const uint8_t scaled = formula.apply(MUL, std::array{formula.input(0, {}), formula.input(1, {})});
    formula.apply(last, std::array{formula.apply(ADD, std::array{scaled, formula.input(2, {})})});
    inputs.insert(inputs.end(), {noise({kChannels, 1, 1}, 4), noise({kChannels, 1, 1}, 5)});

    std::vector<double> x = to_reals(inputs[0]);
    const std::vector<double> scales = to_reals(inputs[3]);
    const std::vector<double> shifts = to_reals(inputs[4]);
    for (size_t i = 0; i < x.size(); ++i) {
      const double value = x[i] * scales[i / volume(conv.x)] + shifts[i / volume(conv.x)];
      x[i] = last == RELU ? std::max(value, 0.0) : std::abs(value);
    }
    const Sums sums = convolve_plainly(conv, {from_reals(shape_of(inputs[0]), x), inputs[1], inputs[2]});
    expect_sums({as<opr::ProductOp>(op)->with_prologue({formula, 0, 2}), inputs, {}, {}, sums.shape}, sums,
                Ending::kNone, {});
  }
}

TEST(ConvKernel, AnEmptyInputLeavesTheBias) {
  expect_conv({{3, 3}, {3, 3}, square_window(1, 1), 1, 0, 5});
  expect_conv({{0, 3}, {1, 1}, square_window(1, 1), 2, 2, 5});
  expect_conv({{0, 3}, {1, 1}, square_window(1, 1), 9});
}

TEST(ConvKernel, SamePaddingPutsTheOddElementWhereAsked) {
  expect_conv({{6, 7}, {3, 4}, {{2, 1}, {1, 1}, {0, 1}, {1, 2}}},
              {{.strides = {2, 1}, .padding = Padding::kSameUpper}});
  expect_conv({{6, 7}, {3, 4}, {{2, 1}, {1, 1}, {1, 2}, {0, 1}}},
              {{.strides = {2, 1}, .padding = Padding::kSameLower}});
}

TEST(ConvKernel, TransposedPadsFollowFromTheOutputShape) {
  const auto with_pads = [](int64_t begin, int64_t end) {
    return Conv{.x = {4},
                .taps = {3},
                .window = {{2}, {1}, {begin}, {end}},
                .transposed = true,
                .output_padding = {0}};
  };
  expect_conv(with_pads(0, 1), {{.strides = {2}, .padding = Padding::kSameUpper}});
  expect_conv(with_pads(1, 0), {{.strides = {2}, .padding = Padding::kSameLower}});
  expect_conv(with_pads(2, 1), {{.strides = {2}}}, {6});
  expect_conv(with_pads(0, -1), {{.strides = {2}}}, {10});
}

TEST(ConvKernel, OtherDtypes) {
  std::minstd_rand random(5);
  for (const DType dtype : {DTypeEnum::Float64, DTypeEnum::Float16, DTypeEnum::Int32}) {
    for (const bool transposed : {false, true}) {
      Conv conv = random_conv(random, transposed);
      conv.groups = conv.inputs_in_group = conv.outputs_in_group = 2;
      conv.ending = Ending::kNone;
      conv.dtype = dtype;
      expect_conv(conv);
    }
  }
}

TEST(ConvKernel, HalvesUnderRandomWindows) {
  std::minstd_rand random(5);
  for (int64_t i = 0; i < 60; ++i) {
    Conv conv = random_conv(random, i);
    conv.dtype = i % 5 == 0 ? DTypeEnum::BFloat16 : DTypeEnum::Float16;
    conv.ending = kEndings[i % 4];
    expect_conv(conv);
  }
}

TEST(ConvKernel, HalvesTakeWinogradsMethodAndWideDepthwiseLines) {
  const opr::Window same{{1, 1}, {1, 1}, {1, 1}, {1, 1}};
  expect_conv({.x = {7, 9},
               .taps = {3, 3},
               .window = same,
               .inputs_in_group = 37,
               .outputs_in_group = 41,
               .ending = Ending::kResidualAndClip,
               .dtype = dtype::Float16()});
  expect_conv({.x = {5, 67},
               .taps = {3, 3},
               .window = same,
               .groups = 150,
               .ending = Ending::kResidualAndClip,
               .dtype = dtype::Float16()});
}

}  // namespace
}  // namespace inlay::test
