// Casts, quantisation and reductions of halves and 8-bit integers.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "inlay/core/elements.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/reduce_op.h"
#include "kernel_check.h"

namespace inlay::test {
namespace {

using opr::Formula;
using enum opr::Elemwise::Mode;
using enum DTypeEnum;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

KernelCase formula_of(const Formula& formula, const Tensors& inputs) {
  return {std::make_shared<const opr::ElementwiseOp>(formula), inputs};
}

HostTensorND vector_of(const std::vector<double>& values, DType dtype) {
  return from_reals({std::ssize(values)}, values, dtype);
}

void expect_cast(const HostTensorND& x, DType to) {
  Formula formula;
  formula.cast(formula.input(0, x.dtype()), to);
  const HostTensorND expected = vector_of(to_reals(x), to);
  for (const Tensors& results : run_every_way(formula_of(formula, {x}))) {
    const std::vector<double> actual = to_reals(results[0]);
    const auto is_same = [](double a, double b) {
      return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
    };
    const auto wrong =
        static_cast<size_t>(std::ranges::mismatch(actual, to_reals(expected), is_same).in1 - actual.begin());
    ASSERT_EQ(wrong, actual.size()) << to_reals(x)[wrong] << " became " << actual[wrong];
  }
}

TEST(NarrowTypes, EveryHalfWidensExactlyAndEveryTieRoundsToEven) {
  for (const DType dtype : {Float16, BFloat16}) {
    HostTensorND all({}, {65536}, dtype);
    for (size_t bits = 0; bits < 65536; ++bits)
      reinterpret_cast<uint16_t*>(all.raw_ptr())[bits] = static_cast<uint16_t>(bits);
    expect_cast(all, Float32);
    const std::vector<double> values = to_reals(all);
    std::vector<double> between{65519.99, 65520, 3.4e38, 1e-45, 2.98e-8, 2.99e-8};
    for (size_t i = 0; i + 1 < values.size(); i += 3) {
      const auto tie = static_cast<float>((values[i] + values[i + 1]) / 2);
      between.insert(between.end(), {values[i], tie, std::nextafter(tie, 0.F), std::nextafter(tie, 2 * tie)});
    }
    expect_cast(vector_of(between, Float32), dtype);
  }
}

TEST(NarrowTypes, CastsAmongThemSaturateInEveryLane) {
  std::vector<double> values;
  for (int i = 0; i < 3; ++i)
    values.insert(values.end(),
                  {NAN, kInfinity, -kInfinity, 3e9, -3e9, 4e4, 255.9, 128, -128.9, -129, -0.9, 1.5, 0});
  for (const DType to : {Int8, Uint8, Int32, Float16, BFloat16}) {
    for (const DType from : {Float32, Float16, BFloat16}) {
      if (from != to) expect_cast(vector_of(values, from), to);
    }
  }
  for (const DType from : {Int8, Uint8, Bool}) {
    for (const DType to : {Float32, Float16, Int32}) expect_cast(noise({39}, 1, from), to);
  }
}

TEST(NarrowTypes, MathsOnHalvesRoundsAtCastsAndAtTheEnd) {
  const Tensors inputs{vector_of({2048, 1, 60000}, Float16), vector_of({1, 0x1p-11, 60000}, Float16)};
  Formula formula;
  const std::array operands{formula.input(0, Float16), formula.input(1, Float16)};
  const uint8_t sum = formula.apply(ADD, operands);
  Formula rounded = formula;
  formula.apply(SUB, std::array{sum, operands[0]});
  expect_output(formula_of(formula, inputs), inputs[1], 0);
  rounded.apply(SUB, std::array{rounded.cast(rounded.cast(sum, Float32), Float16), operands[0]});
  expect_output(formula_of(rounded, inputs), vector_of({0, 0, kInfinity}, Float16), 0);
}

TEST(NarrowTypes, MathsOnBytesWrapsAndKeepsTheirOrder) {
  using Reference = int (*)(int, int);
  const std::pair<opr::Mode, Reference> modes[] = {
      {ABS, [](int a, int) { return std::abs(a); }},      {NEGATE, [](int a, int) { return -a; }},
      {RELU, [](int a, int) { return std::max(a, 0); }},  {ADD, [](int a, int b) { return a + b; }},
      {SUB, [](int a, int b) { return a - b; }},          {MUL, [](int a, int b) { return a * b; }},
      {MAX, [](int a, int b) { return std::max(a, b); }}, {MIN, [](int a, int b) { return std::min(a, b); }},
      {AND, [](int a, int b) { return a & b; }},          {OR, [](int a, int b) { return a | b; }},
      {XOR, [](int a, int b) { return a ^ b; }},          {EQ, [](int a, int b) { return a == b ? 1 : 0; }},
      {LT, [](int a, int b) { return a < b ? 1 : 0; }},   {LEQ, [](int a, int b) { return a <= b ? 1 : 0; }},
      {WHERE, [](int a, int b) { return a < b ? a : b; }}};
  for (const DType dtype : {Int8, Uint8}) {
    const auto wrapped = [&](int value) -> int {
      return dtype == Int8 ? static_cast<int8_t>(value) : value & 255;
    };
    // Every value in a row that ends within a vector, against a column of extremes.
    std::vector<double> row;
    for (int i = 0; i < 261; ++i) row.push_back(wrapped(i));
    std::vector<double> column;
    for (const int i : {0, 1, 77, 127, 128, 255}) column.push_back(wrapped(i));
    for (const auto& [mode, reference] : modes) {
      SCOPED_TRACE(opr::name_of(mode));
      Formula formula;
      std::vector<uint8_t> operands{formula.input(0, dtype), formula.input(1, dtype)};
      if (mode == WHERE) operands.insert(operands.begin(), formula.apply(LT, operands));
      formula.apply(mode, std::span(operands).first(opr::arity(mode)));
      std::vector<double> expected;
      for (const double b : column) {
        for (const double a : row)
          expected.push_back(wrapped(reference(static_cast<int>(a), static_cast<int>(b))));
      }
      expect_output(formula_of(formula, {vector_of(row, dtype), from_reals({6, 1}, column, dtype)}),
                    from_reals({6, 261}, expected, formula.dtype()), 0);
    }
  }
}

TEST(NarrowTypes, QuantizeDividesRoundsToEvenAndSaturates) {
  std::vector<double> values{NAN, kInfinity, -kInfinity, 1e30, -1e30, 3e9, -3e9, 7e4, -7e4};
  for (int half_steps = -601; half_steps <= 601; ++half_steps)
    values.push_back(static_cast<float>(half_steps) * 0.05F);
  values.insert(values.end(), {NAN, kInfinity, -1e30});
  for (const auto& [dtype, zero] :
       {std::pair<DType, float>{Uint8, 0}, {Uint8, 255}, {Uint8, 77}, {Int8, -128}, {Int8, 127}}) {
    const float lowest = dtype == Uint8 ? 0 : -128;
    std::vector<double> expected;
    for (const double value : values)
      expected.push_back(
          std::isnan(value)
              ? lowest
              : std::clamp(std::nearbyint(static_cast<float>(value) / 0.1F) + zero, lowest, lowest + 255));
    for (const size_t zeros : {size_t{1}, values.size()}) {
      expect_output(
          formula_of(Formula::of_quantize(dtype), {vector_of(values, Float32), from_reals({}, {0.1}),
                                                   vector_of(std::vector<double>(zeros, zero), Float32)}),
          vector_of(expected, dtype), 0);
    }
  }
}

TEST(NarrowTypes, DequantizeTakesScalesAlongAnyAxis) {
  for (const DType dtype : {Int8, Uint8}) {
    for (const Index& along : {Index{5, 1}, Index{37}}) {
      const Tensors inputs{noise({5, 37}, 1, dtype), noise(along, 2), from_reals({}, {100})};
      const std::vector<double> scales = to_reals(inputs[1]);
      std::vector<double> expected = to_reals(inputs[0]);
      for_each_index({5, 37}, [&](const Index& at) {
        double& value = expected[flatten(at, {5, 37})];
        value = (value - 100) * scales[flatten(at, along)];
      });
      expect_output(formula_of(Formula::of_dequantize(dtype), inputs), from_reals({5, 37}, expected), 0);
    }
  }
}

TEST(NarrowTypes, ExtremesIncludeZeroAndIgnoreNaN) {
  const auto op = std::make_shared<const opr::ExtremesOp>();
  std::vector<double> values = to_reals(noise({3, 170, 200}, 1));
  values[70] = values.back() = NAN;
  values[50'001] = 7;
  values[101'990] = -9;
  expect_output({op, {from_reals({3, 170, 200}, values)}}, from_reals({2}, {7, 9}), 0);
  expect_output({op, {from_reals({2}, {3, 4})}}, from_reals({2}, {4, 0}), 0);
  expect_output({op, {from_reals({0, 2}, {})}}, from_reals({2}, {0, 0}), 0);
}

TEST(NarrowTypes, MeansOfCodesAndHalvesAreMadeInFloat32) {
  for (const DType dtype : {Uint8, Int8, Float16}) {
    for (const int64_t axis : {0, 1}) {
      const Index shape{75, 150};
      const HostTensorND x = noise(shape, 1, dtype);
      const std::vector<double> values = to_reals(x);
      std::vector<double> means(static_cast<size_t>(shape[1 - axis]));
      for_each_index(shape, [&](const Index& at) {
        means[at[1 - axis]] += values[flatten(at, shape)] / static_cast<double>(shape[axis]);
      });
      const auto op = std::make_shared<const opr::ReduceOp>(
          opr::Reduce::Param{.mode = opr::Reduce::Mode::MEAN, .keep_dims = false}, true);
      expect_output({op, {x, from_reals({1}, {static_cast<double>(axis)}, Int64)}}, vector_of(means, Float32),
                    1e-7, 1e-6);
    }
  }
}

}  // namespace
}  // namespace inlay::test
