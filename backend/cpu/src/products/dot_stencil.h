#pragma once

// Integer depthwise convolutions on the CPU's dot products. A word holds one channel's inputs at four
// neighbouring positions, so that one instruction takes four taps:
//
//   inputs   a b c d e        words   abcd bcde cde. de.. e...        weights   u v w    ->   uvw0

#include "indexing/plane.h"
#include "products/stencil_kernels.h"

namespace inlay::cpu {

struct DotStencil {
  static constexpr int64_t kTapsInWord = 4;

  /// A row of the input, with adjacent channels, as `length` rows of words that are `stride` apart. It has
  /// only the positions `inside`, the first of which `source` is at; the others are `zero_point`, as uint8.
  struct Row {
    Plane source;
    bool is_unsigned;
    int32_t zero_point;
    Interval inside;
    int64_t length;
    int64_t channels;
    ptrdiff_t stride;
  };

  void (*spread)(const Row& row, float* words);
  /// Turns `lines` times `taps` rows of weights, which are int8 as floats and padded to `stride`, into words
  /// in place. Takes what the input's zero point adds to each channel's sums from `offsets`.
  void (*pack_weights)(float* weights, int64_t lines, int64_t taps, ptrdiff_t stride, int32_t zero_point,
                       int32_t* offsets);
  /// For words in place of floats, whole vectors of channels and no padding. The slide's taps are words, and
  /// the sums int32.
  StencilKernel reduce;

  /// Null if the CPU has no such instruction.
  static const DotStencil* get();
};

}  // namespace inlay::cpu
