#include "recurrent/gate_weights.h"

#include "families.h"
#include "indexing/walk.h"
#include "movement/convert.h"
#include "recurrent/narrow_gates.h"

namespace inlay::cpu {
namespace {

using gathered::kDepthUnit;
using gathered::kGroupWidth;

/// Calls `visit(tiles)` with the piece narrowed to each unit of its depth in turn.
template <class Visit>
void for_each_unit(gathered::Piece& piece, const Visit& visit) {
  const Plane states = piece.inputs;
  for (int64_t first = 0, depth = piece.depths.end; first < depth; first += kDepthUnit) {
    piece.inputs = states.from(0, first);
    piece.depths = {first, std::min(first + kDepthUnit, depth)};
    // Nothing is fetched ahead, as every step reads the same weights and finds them in a cache.
    gathered::Tiles tiles(piece, nullptr, 0);
    tiles.adds = true;
    visit(tiles);
  }
}

/// Whether a kernel can decode the matrix in registers.
bool suits_one_row(const EncodedMatrix& matrix, int64_t depth) {
  if (matrix.part(Encoding::kOffsets)) return false;
  if (!is_integer(matrix.part(Encoding::kCodes).type))
    return !matrix.part(Encoding::kZeros) && !matrix.part(Encoding::kScales);
  return depth % gathered::kOneRowBlock == 0 &&
         matrix.is_even_for(Encoding::kZeros, gathered::kOneRowBlock) &&
         matrix.is_even_for(Encoding::kScales, gathered::kOneRowBlock);
}

}  // namespace

void GateWeights::add_products(const Plane& states, int64_t rows, Interval columns, int64_t first_gate,
                               std::span<float* const> sums) const {
  const int64_t size = packing_.channels;
  const int64_t width = divide_up(columns.size(), kEncodedLanes) * kEncodedLanes;
  if (rows == 1 && size <= kEncodedPanelWidth && !packing_.is_encoded())
    return add_narrow_gates(states.row<float>(0), packed_ + first_gate * size * width, size, width, sums);
  // A piece's panels have one width, and the last panel may be narrow.
  const int64_t cut =
      width == kEncodedPanelWidth + kEncodedLanes ? columns.begin + kEncodedPanelWidth : columns.end;
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    for (const Interval part : {Interval{columns.begin, cut}, Interval{cut, columns.end}}) {
      if (part.size() == 0) continue;
      const Plane target = Plane::of(sums[i] + part.begin, states.row_stride / kFloatBytes);
      const gathered::Piece piece{states, {0, rows}, {0, size}, part, target};
      packing_.is_encoded() ? add_encoded(first_gate + i, piece) : add_plain(first_gate + i, piece);
    }
  }
}

void GateWeights::add_plain(int64_t gate, gathered::Piece piece) const {
  const int64_t size = packing_.channels;
  const int64_t width = piece.columns.size() > kEncodedLanes ? kEncodedPanelWidth : kEncodedLanes;
  const float* const panel =
      packed_ + (gate * divide_up(size, kEncodedLanes) * kEncodedLanes + piece.columns.begin) * size;
  for_each_unit(piece, [&](gathered::Tiles& tiles) {
    tiles.weights = {panel + piece.depths.begin * width, width, size * kEncodedPanelWidth};
    tiles_.multiply(tiles);
  });
}

void GateWeights::add_encoded(int64_t gate, gathered::Piece piece) const {
  const EncodedMatrix matrix(packing_, packed_, gate, packing_.channels, packing_.columns);
  const CodeType codes = matrix.part(Encoding::kCodes).type;
  const auto one_row =
      piece.rows.size() == 1 && suits_one_row(matrix, packing_.channels) ? tiles_.one_row(codes) : nullptr;
  alignas(64) float spare[kDepthUnit * kGroupWidth];
  for_each_unit(piece, [&](gathered::Tiles& tiles) {
    const Interval columns{piece.columns.begin, piece.columns.begin + tiles.columns};
    if (!one_row) {
      matrix.decode(piece.depths, columns, spare, kGroupWidth);
      tiles.weights = {spare, kGroupWidth, kEncodedPanelWidth};
      return tiles_.multiply(tiles);
    }
    tiles.read_codes(piece, matrix);
    tiles.block = gathered::kOneRowBlock;
    const auto decode = [&](Encoding::Part part, float* target) {
      return gathered::Tiles::Factors{
          target, matrix.decode_part(part, piece.depths, tiles.block, columns, target, kGroupWidth, 0)};
    };
    if (is_integer(codes)) {
      tiles.zeros = decode(Encoding::kZeros, spare);
      tiles.scales = decode(Encoding::kScales, spare + std::size(spare) / 2);
    }
    one_row(tiles);
  });
}

Packing recurrence_packing(const TensorShape& weights) {
  return {.matrices = weights.extent(0),
          .channels = weights.extent(1),
          .columns = weights.extent(2),
          .panel_width = kEncodedPanelWidth,
          .lanes = kEncodedLanes};
}

void pack_gate_weights(const DeviceTensorND& weights, const Packing& packing, float* packed) {
  const TensorLayout& layout = weights.layout();
  const Converter widen(layout.dtype, dtype::Float32());
  for (int64_t gate = 0; gate < packing.matrices; ++gate) {
    const Plane matrix{weights.raw_ptr() + gate * byte_step(layout, 0), byte_step(layout, 1),
                       byte_step(layout, 2)};
    for (int64_t column = 0; column < packing.columns; column += packing.panel_width) {
      const int64_t count = std::min(packing.panel_width, packing.columns - column);
      const int64_t width = packing.padded(count);
      if (count < width) std::fill_n(packed, packing.channels * width, 0.F);
      widen(matrix.from(0, column), Plane::of(packed, width), packing.channels, count);
      packed += packing.channels * width;
    }
  }
}

}  // namespace inlay::cpu
