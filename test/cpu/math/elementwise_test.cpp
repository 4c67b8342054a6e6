#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "inlay/core/elements.h"
#include "inlay/opr/elementwise_op.h"
#include "kernel_check.h"

namespace inlay::test {
namespace {

using opr::Formula;
using opr::Mode;
using enum opr::Elemwise::Mode;
using Integers = std::vector<int64_t>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

KernelCase single(Mode mode, const Tensors& inputs) {
  return {operator_of(inputs, [&](const SymbolVarArray& vars) { return opr::Elemwise::make(vars, mode); }),
          inputs};
}

HostTensorND vector_of(const std::vector<double>& values, DType dtype = {}) {
  return from_reals({std::ssize(values)}, values, dtype);
}

HostTensorND integers(const Integers& values, DType dtype) {
  return make_integer_tensor(values, {values.size()}, dtype);
}

// Long enough for whole vectors and a rest.
template <class T>
std::vector<T> repeated(const std::vector<T>& values) {
  std::vector<T> copies;
  for (int i = 0; i < 19; ++i) copies.insert(copies.end(), values.begin(), values.end());
  return copies;
}

// Every size that a float32 has, finely where functions bend.
std::vector<double> hard_arguments() {
  std::vector<double> values{0, -0.0, 1, -1, kInfinity, -kInfinity, kNaN, 88.7, 88.73, -87.5, -103, -105};
  for (double size = 1e-44; size < 3e38; size *= size > 1e-2 && size < 120 ? 1.013 : 2.3) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double times(double x, double gate) { return gate == 0 ? 0 : x * gate; }

TEST(ElementwiseKernel, UnaryFunctionsAreAccurateEverywhere) {
  struct Function {
    Mode mode;
    double (*exact)(double);
    // Far out in a tail, the rounding of an exponent is magnified.
    double float32_slack = 2e-45;
  };
  const Function functions[] = {
      {ABS, std::fabs},
      {ACOS, std::acos},
      {ACOSH, std::acosh},
      {ASIN, std::asin},
      {ASINH, std::asinh},
      {ATAN, std::atan},
      {ATANH, std::atanh},
      {CEIL, std::ceil},
      {COS, std::cos},
      {COSH, std::cosh},
      {ERF, std::erf},
      {EXP, std::exp},
      {EXPM1, std::expm1},
      {FLOOR, std::floor},
      {LOG, std::log},
      {LOG1P, std::log1p},
      {ROUND, std::rint},
      {SIGMOID, logistic},
      {SIN, std::sin},
      {SINH, std::sinh},
      {SQRT, std::sqrt},
      {TAN, std::tan},
      {TANH, std::tanh},
      {NEGATE, [](double x) { return -x; }},
      {SIGN, [](double x) { return x > 0   ? 1
                                   : x < 0 ? -1
                                           : x; }},
      {RELU, [](double x) { return x < 0 ? 0 : x; }},
      {SOFTPLUS, [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }},
      {SILU, [](double x) { return times(x, logistic(x)); }, 1e-42},
      {H_SWISH, [](double x) { return times(x, x <= -3  ? 0
                                               : x >= 3 ? 1
                                                        : (x + 3) / 6); }},
      {GELU, [](double x) { return times(x, std::erfc(-x * M_SQRT1_2) / 2); }, 1e-8},
      {GELU_TANH,
       [](double x) { return times(x, logistic(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x))); }, 1e-8},
  };
  for (const DType dtype : {DTypeEnum::Float32, DTypeEnum::Float64, DTypeEnum::Float16}) {
    const HostTensorND x = vector_of(hard_arguments(), dtype);
    for (const Function& function : functions) {
      SCOPED_TRACE(std::string(opr::name_of(function.mode)) + " " + dtype.name());
      std::vector<double> expected = to_reals(x);
      for (double& value : expected) value = function.exact(value);
      KernelCase kernel = single(function.mode, {x});
      kernel.overwritten = 0;
      // A half is rounded from float32, and so may be one place off where the exact value lies at a tie.
      const auto [absolute, relative] = dtype == dtype::Float32()   ? std::pair(function.float32_slack, 5e-7)
                                        : dtype == dtype::Float16() ? std::pair(0x1p-24, 0x1p-10)
                                                                    : std::pair(1e-300, 1e-12);
      expect_output(kernel, vector_of(expected, dtype), absolute, relative);
    }
  }
}

TEST(ElementwiseKernel, SineAndCosineAreAccurateNearTheirZeros) {
  std::vector<double> arguments;
  for (int quarters = -5000; quarters <= 5000; ++quarters) arguments.push_back(quarters * M_PI_2);
  // Of the larger angles, those floats that come closest to a zero, and a sample of the others.
  for (int quarters = 5000; quarters < 700'000; ++quarters) {
    const double angle = quarters * M_PI_2;
    if (std::abs(angle - static_cast<float>(angle)) < 1e-5) arguments.push_back(angle);
    if (quarters % 211 == 0) arguments.push_back(angle * 1.0001);
  }
  const HostTensorND x = vector_of(arguments);
  for (const Mode mode : {SIN, COS}) {
    std::vector<double> expected = to_reals(x);
    for (double& value : expected) value = mode == SIN ? std::sin(value) : std::cos(value);
    expect_output(single(mode, {x}), vector_of(expected), 0, 5e-7);
  }
}

// x * half * (1 + curve), where the curve is erf(x / root) or the tanh that stands for it.
KernelCase written_out_gelu(const HostTensorND& values, Mode curve, float half, float root) {
  Formula formula;
  const uint8_t x = formula.input(0, {});
  const auto apply = [&](Mode mode, auto... operands) {
    return formula.apply(mode, std::array{operands...});
  };
  uint8_t argument = apply(TRUE_DIV, x, formula.constant(root));
  if (curve == TANH) {
    const uint8_t cube = apply(MUL, apply(POW, x, formula.constant(3)), formula.constant(0.044715F));
    argument = apply(MUL, apply(ADD, x, cube), formula.constant(static_cast<float>(M_2_SQRTPI) / root));
  }
  const uint8_t gate = apply(ADD, apply(curve, argument), formula.constant(1));
  apply(MUL, apply(MUL, x, formula.constant(half)), gate);
  return {.op = std::make_shared<opr::ElementwiseOp>(formula), .inputs = {values}, .is_cpu_only = true};
}

TEST(ElementwiseKernel, GeluIsRecognisedWhenWrittenOutAndNothingElseIs) {
  const HostTensorND x = vector_of({-4.5, -2, -0.3, 0, 0.1, 1, 1.7, 3, 9});
  for (const Mode curve : {ERF, TANH}) {
    const std::vector<Tensors> wanted = run_every_way(single(curve == ERF ? GELU : GELU_TANH, {x}));
    const std::vector<Tensors> actual = run_every_way(written_out_gelu(x, curve, 0.5F, M_SQRT2));
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_EQ(to_reals(actual[i][0]), to_reals(wanted[i][0]));

    for (const auto& [half, root] : {std::pair<float, float>{0.501, M_SQRT2}, {0.5, 1.414}}) {
      std::vector<double> expected = to_reals(x);
      for (double& v : expected) {
        v *= half * (1 + (curve == ERF ? std::erf(v / root)
                                       : std::tanh(M_2_SQRTPI / root * (v + 0.044715 * v * v * v))));
      }
      expect_output(written_out_gelu(x, curve, half, root), vector_of(expected), 2e-6);
    }
  }
}

// x * clip(x * slope + offset, 0, upper) / divisor
KernelCase written_out_hard_swish(const HostTensorND& values, const std::array<float, 4>& constants) {
  Formula formula;
  const uint8_t x = formula.input(0, {});
  const auto with = [&](Mode mode, uint8_t term, float constant) {
    return formula.apply(mode, std::array{term, formula.constant(constant)});
  };
  const auto [slope, offset, upper, divisor] = constants;
  const uint8_t gate = with(MIN, with(MAX, with(ADD, with(MUL, x, slope), offset), 0), upper);
  with(TRUE_DIV, formula.apply(MUL, std::array{x, gate}), divisor);
  return {.op = std::make_shared<opr::ElementwiseOp>(formula), .inputs = {values}, .is_cpu_only = true};
}

TEST(ElementwiseKernel, HardSwishIsRecognisedWhenWrittenOutAndNothingElseIs) {
  const HostTensorND x = vector_of(hard_arguments());
  const HostTensorND wanted = run_every_way(single(H_SWISH, {x}))[0][0];
  expect_output(written_out_hard_swish(x, {1, 3, 6, 6}), wanted, 0);
  expect_output(written_out_hard_swish(x, {1.F / 6, 0.5, 1, 1}), wanted, 0);

  const HostTensorND few = vector_of({-4.5, -2, -0.3, 0, 0.1, 1, 2.7, 3, 9});
  for (const auto& constants :
       {std::array<float, 4>{0.2, 0.5, 1, 1}, {1, 3.01, 6, 6}, {1, 3, 5, 5}, {1, 3, 6, 5}}) {
    const auto [slope, offset, upper, divisor] = constants;
    std::vector<double> expected = to_reals(few);
    for (double& v : expected) v *= std::clamp<double>(v * slope + offset, 0, upper) / divisor;
    expect_output(written_out_hard_swish(few, constants), vector_of(expected), 2e-6);
  }
}

TEST(ElementwiseKernel, BinaryModesOnFloats) {
  const std::vector<double> a{7, -7, 7, -8, kNaN, 1, kInfinity, 2, 0.5};
  const std::vector<double> b{2, 2, -2, -2, 1, kNaN, 1, 2, 4};
  const std::pair<Mode, std::vector<double>> results[] = {
      {ADD, {9, -5, 5, -10, kNaN, kNaN, kInfinity, 4, 4.5}},
      {SUB, {5, -9, 9, -6, kNaN, kNaN, kInfinity, 0, -3.5}},
      {MUL, {14, -14, -14, 16, kNaN, kNaN, kInfinity, 4, 2}},
      {TRUE_DIV, {3.5, -3.5, -3.5, 4, kNaN, kNaN, kInfinity, 1, 0.125}},
      {FLOOR_DIV, {3, -4, -4, 4, kNaN, kNaN, kInfinity, 1, 0}},
      {MOD, {1, 1, -1, 0, kNaN, kNaN, kNaN, 0, 0.5}},
      {FMOD, {1, -1, 1, 0, kNaN, kNaN, kNaN, 0, 0.5}},
      {POW, {49, 49, 1.0 / 49, 1.0 / 64, kNaN, 1, kInfinity, 4, 0.0625}},
      {MAX, {7, 2, 7, -2, kNaN, kNaN, kInfinity, 2, 4}},
      {MIN, {2, -7, -2, -8, kNaN, kNaN, 1, 2, 0.5}},
      {EQ, {0, 0, 0, 0, 0, 0, 0, 1, 0}},
      {LT, {0, 1, 0, 1, 0, 0, 0, 0, 1}},
      {LEQ, {0, 1, 0, 1, 0, 0, 0, 1, 1}},
  };
  for (const DType dtype : {DTypeEnum::Float32, DTypeEnum::Float64, DTypeEnum::Float16}) {
    const Tensors inputs{vector_of(a, dtype), vector_of(b, dtype)};
    for (const auto& [mode, expected] : results) {
      SCOPED_TRACE(std::string(opr::name_of(mode)) + " " + dtype.name());
      expect_output(single(mode, inputs), vector_of(expected, mode >= EQ ? dtype::Bool() : dtype), 0, 1e-15);
    }
    expect_output(single(ISNAN, {inputs[0]}), integers({0, 0, 0, 0, 1, 0, 0, 0, 0}, dtype::Bool()), 0);
    expect_output(single(ISINF, {inputs[0]}), integers({0, 0, 0, 0, 0, 0, 1, 0, 0}, dtype::Bool()), 0);
  }
}

TEST(ElementwiseKernel, RemaindersOfFloatsAreExact) {
  const HostTensorND x = vector_of(hard_arguments());
  for (const double divisor : {0.1F, -3.F, 1e-40F, 0.F, std::numeric_limits<float>::infinity()}) {
    std::vector<double> expected = to_reals(x);
    for (double& value : expected) value = std::fmod(value, divisor);
    expect_output(single(FMOD, {x, vector_of({divisor})}), vector_of(expected), 0);
  }
}

TEST(ElementwiseKernel, ConstantExponentsAgreeWithPow) {
  const HostTensorND x = vector_of(hard_arguments());
  for (const float exponent : {2.F, 3.F, 0.5F, -1.F, 1.75F}) {
    SCOPED_TRACE(exponent);
    Formula formula;
    formula.apply(POW, std::array{formula.input(0, {}), formula.constant(exponent)});
    std::vector<double> expected = to_reals(x);
    for (double& value : expected) value = std::pow(value, exponent);
    expect_output({std::make_shared<opr::ElementwiseOp>(formula), {x}}, vector_of(expected), 3e-45, 2e-7);
  }
}

TEST(ElementwiseKernel, IntegersWrapAndNeverTrap) {
  struct Example {
    Mode mode;
    DType dtype;
    std::vector<Integers> operands;
    Integers expected;
  };
  using enum DTypeEnum;
  const std::vector<Integers> fractions{{7, -7, 7, -7, 5, kLowest}, {2, 2, -2, -2, 0, -1}};
  const Example examples[] = {
      {ADD, Int8, {{127, -128}, {1, -1}}, {-128, 127}},
      {SUB, Uint16, {{0, 9}, {1, 4}}, {65535, 5}},
      {MUL, Int64, {{kHighest, 3}, {2, -4}}, {-2, -12}},
      {TRUE_DIV, Int64, fractions, {3, -3, -3, 3, 0, kLowest}},
      {FLOOR_DIV, Int64, fractions, {3, -4, -4, 3, 0, kLowest}},
      {MOD, Int64, fractions, {1, 1, -1, -1, 0, 0}},
      {FMOD, Int64, fractions, {1, -1, 1, -1, 0, 0}},
      {TRUE_DIV, Uint64, {{-1, 5}, {2, -1}}, {kHighest, 0}},
      {POW, Int32, {{3, -2, 2, -1, 1, 0, 2}, {4, 3, -1, -3, -5, 0, 32}}, {81, -8, 0, -1, 1, 1, 0}},
      {MAX, Uint64, {{-1, 1}, {1, 2}}, {-1, 2}},
      {MIN, Int16, {{-1, 3}, {1, 2}}, {-1, 2}},
      {ABS, Int64, {{-3, 3, kLowest}}, {3, 3, kLowest}},
      {NEGATE, Uint8, {{1, 0}}, {255, 0}},
      {SIGN, Int32, {{-9, 0, 9}}, {-1, 0, 1}},
      {RELU, Int8, {{-9, 9}}, {0, 9}},
      {NOT, Uint8, {{5}}, {250}},
      {NOT, Bool, {{0, 1}}, {1, 0}},
      {AND, Int32, {{12}, {10}}, {8}},
      {OR, Bool, {{0, 0, 1}, {0, 1, 1}}, {0, 1, 1}},
      {XOR, Uint32, {{12}, {10}}, {6}},
      {SHL, Uint8, {{3, 3, 3}, {7, 8, 200}}, {128, 0, 0}},
      {SHR, Int16, {{-8, -8, 8, 8}, {1, 99, 16, -1}}, {-4, -1, 0, 0}},
      {LT, Uint64, {{-1, 1}, {1, -1}}, {0, 1}},
      {EQ, Int64, {{kHighest, 1}, {kHighest - 1, 1}}, {0, 1}},
      {LT, Int64, {{kLowest, 1, 1}, {kHighest, 1, -1}}, {1, 0, 0}},
      {LEQ, Int64, {{kLowest, 1, 1LL << 32}, {kHighest, 1, 1}}, {1, 1, 0}},
      {ADD, Int64, {{kHighest, 1}, {1, 2}}, {kLowest, 3}},
      {MAX, Int64, {{kLowest, 1LL << 32}, {1, 2}}, {1, 1LL << 32}},
      {LEQ, Int32, {{INT32_MIN, 1, 1}, {INT32_MAX, 1, -1}}, {1, 1, 0}},
      {ADD, Int32, {{INT32_MAX, 1}, {1, 2}}, {INT32_MIN, 3}},
      {SUB, Int64, {{kLowest, 1}, {1, 2}}, {kHighest, -1}},
      {TRUE_DIV, Int32, {{INT32_MIN, 5, -7}, {-1, 0, 2}}, {INT32_MIN, 0, -3}},
      {FLOOR_DIV, Int32, {{INT32_MIN, 5, -7}, {-1, 0, 2}}, {INT32_MIN, 0, -4}},
      {MOD, Int32, {{INT32_MIN, 5, -7}, {-1, 0, 2}}, {0, 0, 1}},
      {MAX, Int32, {{-1, 3}, {1, 2}}, {1, 3}},
      {MIN, Int64, {{kLowest, 3}, {1, 2}}, {kLowest, 2}},
      {ABS, Int32, {{-3, 3, INT32_MIN}}, {3, 3, INT32_MIN}},
      {NEGATE, Int64, {{-3, kLowest}}, {3, kLowest}},
      {NOT, Int64, {{5}}, {-6}},
      {SHR, Uint8, {{200, 200, 200}, {4, 8, 99}}, {12, 0, 0}},
      {AND, Bool, {{0, 0, 1}, {0, 1, 1}}, {0, 0, 1}},
      {XOR, Bool, {{0, 0, 1}, {0, 1, 1}}, {0, 1, 0}},
      {EQ, Bool, {{0, 0, 1}, {0, 1, 1}}, {1, 0, 1}},
  };
  for (const Example& example : examples) {
    SCOPED_TRACE(std::string(opr::name_of(example.mode)) + " " + example.dtype.name());
    Tensors inputs;
    for (const Integers& operand : example.operands)
      inputs.push_back(integers(repeated(operand), example.dtype));
    expect_output(single(example.mode, inputs),
                  integers(repeated(example.expected), example.mode >= EQ ? Bool : example.dtype), 0);
  }
}

TEST(ElementwiseKernel, CastsTruncateAndSaturateFloatsAndWrapIntegers) {
  const auto expect_cast = [](const HostTensorND& from, const HostTensorND& to) {
    const auto cast = [&](const SymbolVarArray& vars) { return opr::TypeCvt::make(vars[0], to.dtype()); };
    expect_output({operator_of({from}, cast), {from}}, to, 0);
  };
  const HostTensorND reals = vector_of({-1.9, 0.4, 300, -1e30, kNaN, 0});
  expect_cast(reals, integers({-1, 0, 127, -128, 0, 0}, dtype::Int8()));
  expect_cast(reals, integers({0, 0, 300, 0, 0, 0}, dtype::Uint64()));
  expect_cast(reals, integers({1, 1, 1, 1, 1, 0}, dtype::Bool()));
  expect_cast(reals, vector_of({-1.900390625, 0.39990234375, 300, -kInfinity, kNaN, 0}, dtype::Float16()));
  expect_cast(integers({-1, 257}, dtype::Int32()), integers({255, 1}, dtype::Uint8()));
  expect_cast(integers({-1}, dtype::Uint64()), vector_of({0x1p64}));
  for (const DType dtype : {DTypeEnum::Float32, DTypeEnum::Float64}) {
    const HostTensorND edges = vector_of(repeated<double>({-1.9, 0x1p31, 0x1p63, -kInfinity, kNaN}), dtype);
    expect_cast(edges, integers(repeated<int64_t>({-1, 0x80000000, kHighest, kLowest, 0}), dtype::Int64()));
    expect_cast(edges, integers(repeated<int64_t>({-1, INT32_MAX, INT32_MAX, INT32_MIN, 0}), dtype::Int32()));
  }
  const HostTensorND wide = integers(repeated<int64_t>({0, -2, kLowest}), dtype::Int64());
  expect_cast(wide, integers(repeated<int64_t>({0, -2, 0}), dtype::Int32()));
  expect_cast(wide, integers(repeated<int64_t>({0, 1, 1}), dtype::Bool()));
  expect_cast(wide, vector_of(repeated<double>({0, -2, -0x1p63})));
}

TEST(ElementwiseKernel, AnyByteThatIsNotZeroIsTrue) {
  const auto bools = [](const Integers& bytes) {
    const HostTensorND codes = integers(repeated(bytes), dtype::Uint8());
    HostTensorND tensor({}, codes.shape(), dtype::Bool());
    std::copy_n(codes.raw_ptr(), codes.shape()[0], tensor.raw_ptr());
    return tensor;
  };
  const Tensors inputs{bools({2, 255, 0}), bools({1, 0, 4})};
  expect_output(single(AND, inputs), bools({1, 0, 0}), 0);
  expect_output(single(XOR, inputs), bools({0, 1, 1}), 0);
  expect_output(single(EQ, inputs), bools({1, 0, 0}), 0);
  expect_output(single(NOT, {inputs[0]}), bools({0, 0, 1}), 0);
}

// where(a < b, a * c + 2, b), which mixes dtypes and uses an input twice.
void expect_chain(const Index& shape, const Index& b_shape, const Index& c_shape, DType dtype) {
  SCOPED_TRACE(testing::PrintToString(std::vector{shape, b_shape, c_shape}));
  Formula formula;
  const uint8_t a = formula.input(0, dtype);
  const uint8_t b = formula.input(1, dtype);
  const uint8_t product = formula.apply(MUL, std::array{a, formula.input(2, dtype)});
  const uint8_t sum = formula.apply(ADD, std::array{product, formula.cast(formula.constant(2), dtype)});
  formula.apply(WHERE, std::array{formula.apply(LT, std::array{a, b}), sum, b});

  const Tensors inputs{noise(shape, 1, dtype), noise(b_shape, 2, dtype), noise(c_shape, 3, dtype)};
  const std::vector<double> values[] = {to_reals(inputs[0]), to_reals(inputs[1]), to_reals(inputs[2])};
  std::vector<double> expected;
  for_each_index(shape, [&](const Index& index) {
    const double x = values[0][expected.size()];
    const double y = values[1][flatten(index, b_shape)];
    expected.push_back(x < y ? x * values[2][flatten(index, c_shape)] + 2 : y);
  });
  expect_output({std::make_shared<opr::ElementwiseOp>(formula), inputs, 2, 0},
                from_reals(shape, expected, dtype), 1e-6);
}

TEST(ElementwiseKernel, ChainsBroadcastUnderAnyStrides) {
  for (const DType dtype : {DTypeEnum::Float32, DTypeEnum::Int32, DTypeEnum::Int64}) {
    expect_chain({}, {}, {}, dtype);
    expect_chain({3}, {1}, {3}, dtype);
    expect_chain({2, 19, 5, 7}, {19, 1, 1}, {2, 1, 5, 7}, dtype);
    expect_chain({2, 3, 33, 41}, {2, 3, 33, 1}, {}, dtype);
    expect_chain({2, 1, 3, 2, 2, 3}, {3, 1, 2, 1}, {2, 1, 1, 2, 1, 3}, dtype);
  }
}

// where(positions ? limits, x, -1) or with the two swapped, for each comparison.
TEST(ElementwiseKernel, MasksMadeOfPositionsPickTheRightPartOfEachRow) {
  constexpr int64_t kColumns = 90;
  const std::vector<double> limits{-3, 0, 1, 17, 44, 45, 1e6};
  const Index shape{2, std::ssize(limits), kColumns};
  const HostTensorND x = noise(shape, 1);
  const std::vector<double> values = to_reals(x);
  for (const int64_t period : {kColumns, int64_t{50}}) {
    std::vector<double> positions(kColumns);
    for (int i = 0; i < kColumns; ++i) positions[i] = static_cast<double>(i % period >> 1);
    const Tensors inputs{x, vector_of(positions, dtype::Int64()),
                         from_reals({std::ssize(limits), 1}, limits, dtype::Int64())};
    for (const Mode mode : {LT, LEQ, EQ}) {
      for (const size_t left : {1, 2}) {
        Formula formula;
        const uint8_t holds = formula.apply(
            mode, std::array{formula.input(left, dtype::Int64()), formula.input(3 - left, dtype::Int64())});
        formula.apply(WHERE, std::array{holds, formula.input(0, dtype::Float32()), formula.constant(-1)});
        std::vector<double> expected;
        for_each_index(shape, [&](const Index& i) {
          const double gap = (limits[i[1]] - positions[i[2]]) * (left == 1 ? 1 : -1);
          const bool is_kept = gap == 0 ? mode != LT : gap > 0 && mode != EQ;
          expected.push_back(is_kept ? values[expected.size()] : -1);
        });
        expect_output({std::make_shared<opr::ElementwiseOp>(formula), inputs, std::nullopt, 0},
                      from_reals(shape, expected), 0);
      }
    }
  }
}

TEST(ElementwiseKernel, AProductIsRoundedBeforeItIsAdded) {
  // One rounding would leave 2^-24 of the square.
  const HostTensorND x = vector_of(repeated<double>({1 + 0x1p-12}));
  for (const bool reads_product_again : {false, true}) {
    Formula formula;
    const uint8_t a = formula.input(0, dtype::Float32());
    const uint8_t square = formula.apply(MUL, std::array{a, a});
    const uint8_t sum = formula.apply(ADD, std::array{formula.constant(-1), square});
    if (reads_product_again) formula.apply(SUB, std::array{sum, square});
    expect_output({std::make_shared<opr::ElementwiseOp>(formula), {x}},
                  vector_of(repeated<double>({reads_product_again ? -1 : 0x1p-11})), 0);
  }
}

TEST(ElementwiseKernel, LargeTensorsAreSharedAmongThreads) {
  expect_chain({67'001}, {67'001}, {1}, dtype::Float32());
  expect_chain({3, 45, 523}, {45, 1}, {3, 45, 523}, dtype::Float32());
}

}  // namespace
}  // namespace inlay::test
