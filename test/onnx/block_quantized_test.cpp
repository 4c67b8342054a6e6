// MatMulNBits and GatherBlockQuantized.

#include "onnx/quantized_node.h"

namespace inlay::test {
namespace {

enum class Zeros : uint8_t { kDefault, kPacked, kReal };

constexpr size_t kRows = 5;
constexpr size_t kBlock = 16;
constexpr size_t kBlocks = 3;

/// Rows of three blocks, with values that every float type holds.
struct Table {
  Table(int code_bits, Zeros form, int real_type)
      : bits(code_bits),
        codes(random_operand(kUint8, {kRows, kBlocks * kBlock}, 0, (1 << bits) - 1)),
        scales(random_operand(real_type, {kRows, kBlocks}, -4, 4, 0.25)),
        zeros(form == Zeros::kDefault ? random_operand(kUint8, scales.shape, 1 << (bits - 1), 1 << (bits - 1))
              : form == Zeros::kPacked ? random_operand(kUint8, scales.shape, 0, (1 << bits) - 1)
                                       : random_operand(real_type, scales.shape, 0, 15, 0.5)),
        stored_zeros(form == Zeros::kDefault  ? Operand()
                     : form == Zeros::kPacked ? packed(zeros)
                                              : zeros) {}

  Operand packed(const Operand& matrix) const {
    const Reals bytes = packed_rows(matrix.values, matrix.shape[1], bits);
    return {kUint8, {kRows, bytes.size() / kRows}, bytes};
  }

  double at(size_t row, size_t column) const {
    const size_t block = row * kBlocks + column / kBlock;
    return (codes.values[row * kBlocks * kBlock + column] - zeros.values[block]) * scales.values[block];
  }

  std::string attributes() const {
    return kMicrosoft + int_attribute("bits", bits) + int_attribute("block_size", kBlock);
  }

  int bits;
  Operand codes;
  Operand scales;
  Operand zeros;
  Operand stored_zeros;
};

Operand flat(Operand operand) {
  operand.shape = {operand.values.size()};
  return operand;
}

class MatMulNBits : public QuantizedNodeTest {
 protected:
  static std::string attributes(const Table& table, size_t depth) {
    return table.attributes() + int_attribute("K", static_cast<int64_t>(depth)) + int_attribute("N", kRows);
  }

  static Operands operands_for(const Table& table, size_t depth) {
    Operand blobs = table.packed(table.codes);
    blobs.shape = {kRows, kBlocks, blobs.shape[1] / kBlocks};
    return {
        random_operand(table.scales.type, {2, 3, depth}, -4, 4), blobs, table.scales, table.stored_zeros, {},
        random_operand(table.scales.type, {kRows}, -9, 9)};
  }

  static Operand reference(const Table& table, const Operands& operands) {
    const Operand& a = operands[0];
    const size_t depth = a.shape.back();
    Operand y{a.type, {2, 3, kRows}};
    for (size_t i = 0; i < 6 * kRows; ++i) {
      y.values.push_back(operands.size() > 5 ? operands[5].values[i % kRows] : 0);
      for (size_t k = 0; k < depth; ++k)
        y.values.back() += a.values[i / kRows * depth + k] * table.at(i % kRows, k);
    }
    return y;
  }

  const Table table_{4, Zeros::kPacked, kFloat};
  Operands operands_ = operands_for(table_, 48);
  const std::string attributes_ = attributes(table_, 48);
};

TEST_F(MatMulNBits, TakesEachWidthAndFormOfZeroPoint) {
  for (const int bits : {2, 4, 8}) {
    for (const Zeros form : {Zeros::kDefault, Zeros::kPacked, Zeros::kReal}) {
      for (const auto& [depth, type] :
           {std::pair(48U, kFloat), {37U, kFloat}, {48U, kFloat16}, {33U, kBFloat16}}) {
        SCOPED_TRACE(testing::Message() << "zero points " << static_cast<int>(form) << ", type " << type);
        const Table table(bits, form, type);
        const Operands operands = operands_for(table, depth);
        expect_result("MatMulNBits", operands, attributes(table, depth), reference(table, operands));
      }
    }
  }
}

TEST_F(MatMulNBits, TakesFlatParametersAndNoBias) {
  const Operands operands{operands_[0], operands_[1], flat(operands_[2]), flat(operands_[3])};
  expect_result("MatMulNBits", operands, attributes_, reference(table_, operands));
}

TEST_F(MatMulNBits, StaysCloseWithInt8Activations) {
  expect_result("MatMulNBits", operands_, attributes_ + int_attribute("accuracy_level", 4),
                reference(table_, operands_), 0.02);
}

TEST_F(MatMulNBits, TakesBlocksOnlyInTheirOrder) {
  Operand& g_idx = operands_[4] = {kInt32, {48}};
  for (const double block : {0, 1, 2}) g_idx.values.insert(g_idx.values.end(), kBlock, block);
  const HostTensorND y =
      load(graph_of("MatMulNBits", operands_, attributes_, 1)).run({operands_[0].tensor()}).at(0);
  EXPECT_EQ(values_of(y), values_of(reference(table_, operands_).tensor()));
  expect_refused<Unsupported>(graph_of("MatMulNBits", operands_, attributes_, 5),
                              {"g_idx that is no constant"});
  std::swap(g_idx.values[20], g_idx.values[47]);
  expect_node_refused<Unsupported>("MatMulNBits", operands_, attributes_, {"g_idx that reorders"});
}

TEST_F(MatMulNBits, RefusesWrongShapes) {
  expect_shape_refused("MatMulNBits", operands_, attributes_, 1, {5, 3, 16}, "(5, 3, 8) or (5, 24)");
  expect_shape_refused("MatMulNBits", operands_, attributes_, 2, {3, 5}, "(5, 3) or (15)");
  expect_shape_refused("MatMulNBits", operands_, attributes_, 3, {8}, "(5, 2) or (10)");
  expect_shape_refused("MatMulNBits", operands_, attributes_, 5, {4}, "(5)");
  operands_[3].type = kFloat;
  expect_shape_refused("MatMulNBits", operands_, attributes_, 3, {5, 2}, "(5, 3) or (15)");
}

TEST_F(MatMulNBits, RefusesWrongAttributes) {
  const auto sized = [](int64_t depth, int64_t block) {
    return kMicrosoft + int_attribute("K", depth) + int_attribute("N", kRows) +
           int_attribute("block_size", block);
  };
  expect_node_refused("MatMulNBits", operands_, sized(48, 24), {"'block_size' is 24"});
  expect_node_refused("MatMulNBits", operands_, sized(-48, 16), {"'K' must be 1 at least, not -48"});
  expect_node_refused("MatMulNBits", operands_, sized(47, 16), {"(2, 3, 48)", "(47, 5)"});
  expect_node_refused("MatMulNBits", operands_, attributes_ + int_attribute("packing", 1),
                      {"no attribute 'packing'"});
  expect_node_refused<Unsupported>("MatMulNBits", operands_, sized(48, 16) + int_attribute("bits", 3),
                                   {"of 3 bits"});
  expect_node_refused<Unsupported>("MatMulNBits", operands_,
                                   attributes_ + int_attribute("weight_prepacked", 1), {"prepacked"});
}

class GatherBlockQuantized : public QuantizedNodeTest {
 protected:
  static Operand reference(const Table& table) {
    Operand y{table.scales.type, {1, 3, kBlocks * kBlock}};
    for (const size_t row : {3U, 0U, 4U}) {
      for (size_t column = 0; column < kBlocks * kBlock; ++column) y.values.push_back(table.at(row, column));
    }
    return y;
  }

  const Operand indices_{kInt64, {1, 3}, {3, 0, -1}};
};

TEST_F(GatherBlockQuantized, UnpacksBytes) {
  for (const int bits : {2, 4, 8}) {
    for (const Zeros form : {Zeros::kDefault, Zeros::kPacked}) {
      const Table table(bits, form, bits == 2 ? kFloat16 : kFloat);
      expect_result("GatherBlockQuantized",
                    {table.packed(table.codes), indices_, table.scales, table.stored_zeros},
                    table.attributes(), reference(table));
    }
  }
}

TEST_F(GatherBlockQuantized, TakesFourBitTypes) {
  Table table(4, Zeros::kPacked, kFloat);
  table.codes.type = table.zeros.type = kUint4;
  expect_result("GatherBlockQuantized", {table.codes, indices_, table.scales, table.zeros},
                table.attributes(), reference(table));
  table.codes = random_operand(kInt4, table.codes.shape, -8, 7);
  std::ranges::fill(table.zeros.values, 0);
  expect_result("GatherBlockQuantized", {table.codes, indices_, table.scales}, table.attributes(),
                reference(table));
}

TEST_F(GatherBlockQuantized, TakesOtherAxes) {
  expect_result("GatherBlockQuantized",
                {{kInt4, {2, 2}, {1, 2, 3, -4}}, {kInt32, {}, {1}}, {kFloat, {1, 2}, {10, 100}}},
                kMicrosoft + int_attribute("gather_axis", 1) + int_attribute("quantize_axis", 0),
                {kFloat, {2}, {200, -400}});
}

TEST_F(GatherBlockQuantized, RefusesWrongShapesAndTypes) {
  const Table table(4, Zeros::kPacked, kFloat);
  Operands operands{table.packed(table.codes), indices_, table.scales, table.stored_zeros};
  expect_shape_refused("GatherBlockQuantized", operands, table.attributes(), 2, {5, 2}, "(5, 3)");
  expect_shape_refused("GatherBlockQuantized", operands, table.attributes(), 3, {5, 3}, "(5, 2)");
  operands[3] = random_operand(kUint4, {5, 3}, 0, 15);
  expect_node_refused("GatherBlockQuantized", operands, table.attributes(), {"must be uint8, not uint4"});
  operands[0].type = kInt8;
  expect_node_refused("GatherBlockQuantized", operands, table.attributes(), {"not int8"});
}

}  // namespace
}  // namespace inlay::test
