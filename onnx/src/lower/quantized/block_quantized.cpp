// ONNX Runtime's operators on weights of a few bits, with a scale for each block.

#include <bit>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/views.h"
#include "lower/lowering.h"
#include "lower/quantized/blocks.h"

namespace inlay::onnx {
namespace {

int code_bits(NodeView& node) {
  const int bits = node.get("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw Unsupported(fmt::format("weights of {} bits", bits));
  return bits;
}

int64_t checked_block_size(int size) {
  if (size < 16 || !std::has_single_bit(static_cast<unsigned>(size)))
    NodeView::reject("block_size", fmt::format("is {}, but must be a power of 2 from 16 on", size));
  return size;
}

/// The shape of the bytes that hold integers of this shape, where each row starts in a new byte.
Dims packed_shape(Dims shape, int bits) {
  shape.back() = ceil_div(shape.back(), 8 / bits);
  return shape;
}

SymbolVar middle_code(NodeView& node, int bits) {
  return scalar(node.graph(), 1 << (bits - 1), dtype::Uint8());
}

/// A matrix, which older files give as a vector.
SymbolVar as_matrix(NodeView& node, SymbolVar given, std::string_view what, const Dims& shape) {
  return with_shape(shape_checked(node, given, what, {shape, Dims{product(shape)}}), shape);
}

/// MatMulNBits's input 3, with an element for each block.
SymbolVar nbits_zero_points(NodeView& node, const Dims& shape, int bits) {
  if (!node.has_input(3)) return middle_code(node, bits);
  const SymbolVar given = node.input(3);
  if (given.dtype() == dtype::Uint8())
    return unpacked(as_matrix(node, given, "packed zero point", packed_shape(shape, bits)), bits,
                    shape.back());
  if (!is_computed_in_float32(given.dtype()))
    fail("its zero point must be uint8 or a float, not {}", given.dtype().name());
  return as_matrix(node, given, "zero point", shape);
}

/// `g_idx` names the block of each row of the weights.
void expect_blocks_in_order(SymbolVar g_idx, int64_t rows, int64_t block_size) {
  if (g_idx.dtype() != dtype::Int32()) fail("its g_idx must be int32, not {}", g_idx.dtype().name());
  expect_shape(g_idx, "g_idx", {Dims{rows}, Dims{ceil_div(rows, block_size) * block_size}});
  if (!g_idx.type().constant) throw Unsupported("a g_idx that is no constant");
  const HostTensorND blocks = g_idx.type().constant->load();
  for (int64_t row = 0; row < rows; ++row) {
    if (load_integer(blocks.raw_ptr() + row * 4, dtype::Int32()) != row / block_size)
      throw Unsupported("a g_idx that reorders the blocks");
  }
}

/// Float32 (K, N).
SymbolVar nbits_weights(NodeView& node) {
  if (node.get("weight_prepacked", 0) != 0) throw Unsupported("weights that are prepacked for a GPU");
  const int64_t rows = require_count(node, "K");
  const int64_t columns = require_count(node, "N");
  const int bits = code_bits(node);
  const Blocks blocks{1, checked_block_size(node.require<int>("block_size"))};
  const Dims by_block = blocks.parameter_shape({columns, rows});
  const Dim block_bytes = blocks.size * bits / 8;

  SymbolVar bytes = node.input(1);
  if (bytes.dtype() != dtype::Uint8()) fail("its B must be uint8, not {}", bytes.dtype().name());
  const Dims by_column{columns, by_block[1] * block_bytes};
  bytes = shape_checked(node, bytes, "packed B", {Dims{columns, by_block[1], block_bytes}, by_column});
  const Quantization quantization{as_matrix(node, float_input(node, 2, "scale"), "scale", by_block),
                                  nbits_zero_points(node, by_block, bits)};
  if (node.has_input(4)) expect_blocks_in_order(node.input(4), rows, blocks.size);
  const SymbolVar codes = unpacked(with_shape(bytes, by_column), bits, rows);
  return opr::Dimshuffle::make(dequantized(codes, quantization, blocks, dtype::Float32()), {1, 0});
}

Results matmul_nbits(NodeView& node) {
  constexpr int kAccuracyOfInt8 = 4;
  const SymbolVar a = float_input(node, 0, "input 0");
  const SymbolVar weights = nbits_weights(node);
  SymbolVar result =
      opr::float32_matmul(a, weights, node.get("accuracy_level", 0) == kAccuracyOfInt8, node.config());
  if (node.has_input(5)) {
    const SymbolVar bias = float_input(node, 5, "bias");
    expect_shape(bias, "bias", {Dims{weights.type().shape[1]}});
    result = result + as_float32(bias);
  }
  return opr::TypeCvt::make(result, a.dtype());
}

/// GatherBlockQuantized's input 3, with an element for each block. `packed_bits` is 0 for data of 4-bit type.
SymbolVar table_zero_points(NodeView& node, const Dims& shape, int packed_bits) {
  if (!node.has_input(3)) return packed_bits == 0 ? SymbolVar() : middle_code(node, packed_bits);
  if (node.input_type(3) != node.input_type(0))
    fail("its zero point must be {}, not {}", node.input_type(0).name(), node.input_type(3).name());
  const SymbolVar given = shape_checked(node, node.input(3), "zero point",
                                        {packed_bits == 0 ? shape : packed_shape(shape, packed_bits)});
  return packed_bits == 0 ? given : unpacked(given, packed_bits, shape.back());
}

Results gather_block_quantized(NodeView& node) {
  const SymbolVar data = node.input(0);
  const ElementType type = node.input_type(0);
  const int bits = code_bits(node);
  const bool is_packed = type == ElementType{dtype::Uint8()};
  if (!is_packed && (bits_of(type.sub_byte) != 4 || bits != 4))
    fail("its data must be uint8, or int4 or uint4 with 'bits' of 4, not {} with {}", type.name(), bits);
  const Blocks blocks{normalize_axis(node.get("quantize_axis", 1), data.rank()),
                      checked_block_size(node.get("block_size", 128))};
  const SymbolVar codes = is_packed ? unpacked(data, bits, data.type().shape.back() * (8 / bits)) : data;
  const Dims by_block = blocks.parameter_shape(codes.type().shape);
  const SymbolVar scale = shape_checked(node, float_input(node, 2, "scale"), "scale", {by_block});
  const SymbolVar zero = table_zero_points(node, by_block, is_packed ? bits : 0);
  return opr::gather(dequantized(codes, {scale, zero}, blocks, scale.dtype()), node.input(1),
                     node.get("gather_axis", 0), node.config());
}

constexpr Lowering kLowerings[] = {
    microsoft_lowering("GatherBlockQuantized", gather_block_quantized),
    microsoft_lowering("MatMulNBits", matmul_nbits),
};

}  // namespace

std::span<const Lowering> block_quantized_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
