#pragma once

// The usual way of int32 sums to their output, in one pass:
//
//   quantize(min(max(float(sum + offset) * scale + bias, lower), upper))
//
// It may stop before the cast or before `quantize`, and gives the bits that the interpreter would.

#include <optional>
#include <span>

#include "formulas/stripper.h"
#include "indexing/plane.h"

namespace inlay::cpu {

struct Requantization {
  /// Either int32 or whole numbers in float32. The result may begin its rows at the same addresses.
  Plane sums;
  bool has_float_sums = false;
  int64_t rows;
  int64_t columns;
  /// By column. Without scales the result is int32.
  const int32_t* offsets;
  const float* scales;
  const float* biases;
  std::optional<Bounds> bounds;
  std::optional<Stripper::Quantization> quantization;
  /// Its columns are adjacent.
  Plane result;
};

void requantize(const Requantization& job);

/// Adds `by_row[r] * by_column[c]` to int32 sums, which wrap.
void add_outer_product(const Plane& sums, std::span<const int32_t> by_row,
                       std::span<const int32_t> by_column);

}  // namespace inlay::cpu
