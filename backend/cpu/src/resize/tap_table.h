#pragma once

#include <type_traits>

#include "indexing/interval.h"
#include "indexing/plane.h"
#include "inlay/opr/resize_sampler.h"

namespace inlay::cpu {

/// The taps of neighbouring output positions on one axis, laid out for vectors of `T`.
template <class T>
struct TapTable {
  using Index = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  static constexpr int64_t kMostPositions = 256;
  static constexpr int64_t kMostEntries = 2048;

  /// Takes at least the first of the `wanted` positions, and more while their inputs span at most
  /// `most_span`. A position whose taps do not fit is alone, and continues in the table that has `skipped`
  /// them.
  void fill(const opr::ResizeSampler& sampler, Interval wanted, int64_t most_span, int64_t skipped = 0);

  Interval positions;
  /// The input positions that the taps reach.
  Interval span;
  /// How many each position has here, how many came before, and whether more follow.
  int64_t taps = 0;
  int64_t earlier_taps = 0;
  bool has_more_taps = false;
  /// Between a position's entries: the count of positions, padded to whole vectors.
  int64_t stride = 0;
  /// A source is 1 at the beginning of the span. An unused entry has source 0 and weight 0.
  Index sources[kMostEntries];
  T weights[kMostEntries];
  /// As `ResizeTaps::is_outside`.
  bool is_outside[kMostPositions];
  bool has_outside = false;
};

}  // namespace inlay::cpu
