#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/encoding.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/matmul_op.h"
#include "plain_products.h"

namespace inlay::test {
namespace {

using enum CodeType;

struct Part {
  CodeType type = kNone;
  /// On each axis, where 0 stands for all of it.
  Index block;
};

/// Weights in an encoding, and the same as plain numbers.
struct Encoded {
  ConstantPtr constant;
  HostTensorND values;

  Encoded(const Index& shape, CodeType codes, const Part& zeros, const Part& scales,
          const Part& offsets = {}) {
    const std::array parts{Part{codes, Index(shape.size(), 1)}, zeros, scales, offsets};
    Encoding encoding;
    std::vector<double> numbers = to_reals(noise(shape, 0));
    for (uint32_t i = 0; i < parts.size(); ++i) {
      if (parts[i].type == kNone) continue;
      Index block = parts[i].block;
      Index extents = shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (block[axis] == 0 || block[axis] > shape[axis]) block[axis] = shape[axis];
        extents[axis] = (shape[axis] + block[axis] - 1) / block[axis];
      }
      const HostTensorND part =
          draw(extents, parts[i].type, i,
               i == Encoding::kScales && is_integer(codes) ? 0x1p1 / (1 << bits_of(codes)) : 1);
      encoding.parts[i] = {std::make_shared<const Constant>(part), parts[i].type,
                           evaluate_shape(Dims(block.begin(), block.end()))};
      const std::vector<double> own = to_reals(part);
      double* number = numbers.data();
      for_each_index(shape, [&](Index index) {
        for (size_t axis = 0; axis < index.size(); ++axis) index[axis] /= block[axis];
        const double x = own[flatten(index, extents)];
        *number = i == Encoding::kCodes    ? x
                  : i == Encoding::kZeros  ? *number - x
                  : i == Encoding::kScales ? *number * x
                                           : *number + x;
        ++number;
      });
    }
    values = from_reals(shape, numbers);
    constant = decoded(encoding, dtype::Float32(), values.shape());
  }

  /// Integers take their whole range.
  static HostTensorND draw(const Index& shape, CodeType type, uint32_t seed, double scale) {
    std::vector<double> numbers = to_reals(noise(shape, 10 + seed));
    const int half_range = is_integer(type) ? 1 << (bits_of(type) - 1) : 0;
    for (double& x : numbers)
      x = is_integer(type) ? std::floor(x * half_range) + (is_unsigned(type) ? half_range : 0) : x * scale;
    using enum DTypeEnum;
    return from_reals(shape, numbers,
                      is_integer(type)    ? (is_unsigned(type) ? Uint8 : Int8)
                      : type == kFloat16  ? Float16
                      : type == kBFloat16 ? BFloat16
                                          : Float32);
  }
};

KernelCase product_of(const HostTensorND& x, const Encoded& weights, bool may_quantize_data = false) {
  return {.op = std::make_shared<const opr::MatMulOp>(opr::ProductOp::Sums::kFloat32, may_quantize_data),
          .inputs = {x, weights.values},
          .weights = 1,
          .encoded_weights = weights.constant,
          .takes_dot_products = may_quantize_data,
          .is_cpu_only = may_quantize_data};
}

void expect_product(const KernelCase& kernel, const HostTensorND& x) {
  const Index shape{shape_of(x)[0], shape_of(kernel.inputs[1])[1]};
  SCOPED_TRACE(testing::PrintToString(std::vector{shape_of(x), shape}));
  expect_output(kernel, from_reals(shape, multiply_plainly({x, kernel.inputs[1]}, shape).values), 1e-4);
}

TEST(EncodedWeights, EveryTypeOfCodeByTensorColumnRowAndBlock) {
  const Index blocks[] = {{0, 0}, {0, 1}, {32, 1}, {16, 1}, {1, 0}, {20, 1}, {8, 48}};
  int64_t number = 0;
  for (const CodeType codes : {kInt8, kUint8, kInt4, kUint4, kInt2, kUint2, kFloat16, kBFloat16}) {
    for (const Index& block : blocks) {
      ++number;
      SCOPED_TRACE(std::string(name_of(codes)) + testing::PrintToString(block));
      const CodeType zeros = number % 3 == 0                        ? kNone
                             : number % 3 == 1 && is_integer(codes) ? codes
                                                                    : kFloat16;
      const int64_t depth = number % 4 == 0 ? 75 : 96;
      const Encoded weights({depth, 20 + 7 * (number % 11)}, codes, {zeros, block},
                            {std::array{kFloat32, kFloat16, kBFloat16, kFloat32}[number % 4], block},
                            {number % 9 == 0 ? kFloat32 : kNone, block});
      for (const int64_t rows : {1, 9}) {
        const HostTensorND x =
            noise({rows, depth}, 1, number % 5 == 0 ? DTypeEnum::Float16 : DTypeEnum::Float32);
        expect_product(product_of(x, weights), x);
      }
    }
  }
}

TEST(EncodedWeights, OneRowHasTheBitsThatItHasAmongMany) {
  for (const CodeType codes : {kUint4, kInt8}) {
    const Encoded weights({1120, 80}, codes, {codes, {32, 1}}, {kFloat32, {32, 1}});
    const HostTensorND rows = noise({3, 1120}, 1);
    std::vector<double> first_row = to_reals(rows);
    first_row.resize(1120);
    const std::vector<Tensors> many = run_every_way(product_of(rows, weights));
    const std::vector<Tensors> one = run_every_way(product_of(from_reals({1, 1120}, first_row), weights));
    for (size_t target = 0; target < one.size(); ++target) {
      std::vector<double> expected = to_reals(many[target][0]);
      expected.resize(80);
      EXPECT_EQ(to_reals(one[target][0]), expected);
    }
  }
}

HostTensorND rounded_to_int8_blocks(const HostTensorND& x) {
  std::vector<double> values = to_reals(x);
  for (size_t first = 0; first < values.size(); first += 32) {
    const std::span block = std::span(values).subspan(first, 32);
    const auto largest =
        static_cast<float>(std::abs(std::ranges::max(block, {}, [](double v) { return std::abs(v); })));
    for (double& value : block)
      value =
          largest == 0 ? 0 : std::nearbyint(static_cast<float>(value) * (127 / largest)) * (largest / 127);
  }
  return from_reals(shape_of(x), values);
}

TEST(EncodedWeights, FourBitsMeetInt8InputsOnlyWhereThatIsAllowed) {
  int64_t number = 0;
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{1, 32, 5}, {2, 96, 48}, {9, 160, 113}, {1, 1120, 70}, {133, 1056, 35}}) {
    const CodeType codes = ++number % 2 == 0 ? kInt4 : kUint4;
    const Index block{number % 3 == 0 ? 64 : 32, 1};
    const Encoded weights({depth, columns}, codes,
                          {number == 2   ? kNone
                           : number == 3 ? kFloat32
                                         : codes,
                           block},
                          {kFloat16, block});
    const HostTensorND x = noise({rows, depth}, 1);
    expect_product(product_of(x, weights, true), rounded_to_int8_blocks(x));
    if (rows < 100) expect_product(product_of(x, weights, false), x);
  }
}

TEST(EncodedWeights, Int8InputsAtTheirExtremesNeitherSaturateNorHideNaN) {
  Encoding encoding{{Blocked::of(
      std::make_shared<const Constant>(from_reals({64, 2}, std::vector<double>(128, 15), dtype::Uint8())))}};
  encoding[Encoding::kCodes].type = kUint4;
  std::vector<double> rows;
  for (const double value : {127.0, -127.0, 0.0, 1.0}) rows.insert(rows.end(), 64, value);
  rows.back() = NAN;
  Encoded weights({64, 2}, kUint4, {}, {});
  weights.constant = decoded(encoding, dtype::Float32(), {64, 2});
  constexpr double kSum = 64 * 127 * 15;
  expect_output(product_of(from_reals({4, 64}, rows), weights, true),
                from_reals({4, 2}, {kSum, kSum, -kSum, -kSum, 0, 0, NAN, NAN}), 0);
}

TEST(EncodedWeights, FiltersOfEveryKindOfConvolution) {
  std::minstd_rand random(9);
  std::vector<Conv> convs{{.x = {7, 9},
                           .taps = {3, 3},
                           .window = {{1, 1}, {1, 1}, {1, 1}, {1, 1}},
                           .inputs_in_group = 37,
                           .outputs_in_group = 41}};
  for (int64_t i = 0; i < 42; ++i) convs.push_back(random_conv(random, i));
  for (size_t i = 0; i < convs.size(); ++i) {
    SCOPED_TRACE(i);
    const Conv& conv = convs[i];
    Tensors inputs = conv.inputs();
    Index block(conv.x.size() + 2, 0);
    block[0] = 1;
    if (i % 5 == 0) block = Conv::join({1, 8}, Index(conv.x.size(), 1));
    const CodeType codes = std::array{kInt4, kUint8, kFloat16}[i % 3];
    const Encoded filter(shape_of(inputs[1]), codes, {codes == kUint8 ? kUint8 : kNone, block},
                         {codes == kFloat16 ? kNone : kFloat32, block});
    inputs[1] = filter.values;
    const OperatorPtr op = operator_of(inputs, [&](const SymbolVarArray& vars) {
      const SymbolVar bias = conv.has_bias ? vars[2] : SymbolVar();
      return conv.transposed ? opr::conv_transpose(vars[0], vars[1], bias,
                                                   {conv.window, conv.groups, conv.output_padding})
                             : opr::conv(vars[0], vars[1], bias, {conv.window, conv.groups});
    });
    const Sums sums = convolve_plainly(conv, inputs);
    expect_output({.op = op, .inputs = inputs, .weights = 1, .encoded_weights = filter.constant},
                  from_reals(sums.shape, sums.values), 2e-4);
  }
}

}  // namespace
}  // namespace inlay::test
