#pragma once

#include "inlay/core/encoding.h"
#include "inlay/core/kernel.h"

namespace inlay::rewrite {

struct Rounding {
  /// Float16, int8 or int4.
  CodeType codes = CodeType::kNone;
  /// Of the weights that share a scale, the extent on each axis. Float16 has no scales.
  TensorShape block;
};

/// The weights in that encoding, whose codes are computed a piece at a time whenever they are read. Of an
/// int8 block the largest magnitude becomes 127. Of an int4 block the weight with that magnitude becomes -8.
/// Reads the weights once, and gives them back unchanged if the encoding cannot hold their range.
ConstantPtr rounded(const ConstantPtr& weights, const Rounding& rounding, const Backend& cpu);

}  // namespace inlay::rewrite
