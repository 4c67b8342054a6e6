#pragma once

// The innermost loops of gathered products.

#include "gathered/blocks.h"

namespace inlay::cpu::gathered {

/// A piece, as a tile kernel sees it.
struct Tiles {
  /// The weights for the first column, in words or for halves in elements.
  struct Weights {
    const void* first;
    ptrdiff_t row_stride;
    ptrdiff_t panel_stride;
  };
  /// Floats for each column of the group, with a row for each block of the depth.
  struct Factors {
    const float* first;
    ptrdiff_t row_stride;
    ptrdiff_t panel_stride = kEncodedPanelWidth;

    const float* at(int64_t row, int64_t column) const {
      return first + row * row_stride + column / kEncodedPanelWidth * panel_stride +
             column % kEncodedPanelWidth;
    }
  };

  /// Expects the next piece in memory, if there is a `matrix`.
  Tiles(const Piece& piece, const EncodedMatrix* matrix, int64_t all_columns);
  /// Has the kernel read the weights where they lie.
  void read_codes(const Piece& piece, const EncodedMatrix& matrix);

  Plane inputs;
  int64_t rows;
  int64_t depth;
  /// A multiple of `kEncodedLanes`.
  int64_t columns;
  Plane sums;
  bool adds;
  Weights weights{};

  /// For kernels that decode. As in `EncodedMatrix`.
  uint32_t sign_bits = 0;
  /// The rows of weights that share a row of these two. A power of 2.
  int64_t block = 0;
  Factors zeros{};
  Factors scales{};

  /// Integers, since they may lie past the weights: where the next piece's codes begin in both its panels.
  std::array<intptr_t, 2> upcoming;
  /// The size of those in each panel.
  ptrdiff_t upcoming_bytes = 0;
};

/// `FloatTiles::one_row` takes zero points and scales that change at multiples of this many rows.
inline constexpr int64_t kOneRowBlock = 16;

struct FloatTiles {
  /// For float32 weights, and a depth of at most `kDepthUnit`.
  void (*multiply)(const Tiles& tiles);
  /// Decodes in registers, with the same results. It is null for codes that have no such kernel, and takes
  /// neither zero points nor scales for halves.
  void (*(*one_row)(CodeType codes))(const Tiles& tiles);

  static const FloatTiles& get();
};

/// 32 inputs in int8, for a product with 4-bit weights. Of each 8, the even ones come first.
struct InputBlock {
  static constexpr int64_t kSize = 32;

  int8_t codes[kSize];
  float scale;
  float sum_of_codes;
};

struct IntegerTiles {
  /// Whether the CPU has an instruction for dot products.
  bool is_native;
  /// Of a row's inputs for a unit of the depth, once they are prepared.
  int64_t unit_bytes;
  /// What preparing takes from each input.
  int32_t input_shift;
  /// Brings rows of uint8, padded to whole units, into the kernel's form. Null if that is their own.
  void (*prepare)(const Plane& inputs, int64_t rows, int64_t units);
  /// Exact sums of such inputs times int8 weights.
  void (*multiply)(const Tiles& tiles);

  /// Float32 sums of `InputBlock`s times 4-bit weights.
  void (*multiply_blocks)(const Tiles& tiles);

  static const IntegerTiles& get();
};

/// The passes over the inputs of those two kernels.
struct InputPasses {
  /// Copies adjacent bytes, each joined with `flip` by exclusive or.
  void (*copy_bytes)(const Plane& from, const Plane& to, int64_t rows, int64_t count, uint8_t flip);
  /// Adds each row's uint8 to its total.
  void (*add_rows)(const Plane& inputs, int64_t rows, int64_t count, int32_t* totals);
  void (*quantize)(const float* values, int64_t blocks, InputBlock* target);

  static const InputPasses& get();
};

}  // namespace inlay::cpu::gathered
