#pragma once

// Works out the timing of a loop's stages from their windows and the size of a tile.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "inlay/exec/stage_timing.h"

namespace inlay::plan {

using exec::divide_down;
using exec::Rows;
using exec::StageTiming;

/// An operator in a loop, in numbers. Sizes are upper bounds.
struct Stage {
  struct Operand {
    /// The stage that makes it. Without one it is whole before the loop starts.
    std::optional<size_t> maker;
    std::optional<InputWindow> window;
    size_t value = 0;
    /// Whether the kernel may write its piece over this operand's.
    bool may_be_overwritten = false;
  };

  using Result = exec::StageResult;

  Result result = Result::kLineBuffer;
  std::vector<Operand> operands;
  int64_t extent = 0;
  int64_t row_bytes = 0;
  /// Its rows for the least step that all stages can take together.
  int64_t unit = 1;
  /// Pieces start at multiples of it.
  int64_t alignment = 1;
  /// Estimates of the scratch that grows with the piece, and of that which does not.
  int64_t scratch_row_bytes = 0;
  int64_t scratch_bytes = 0;
  /// Of a combined result that each piece rounds, as a sum but not a maximum.
  int64_t rounded_bytes = 0;
};

/// How large a loop's pieces are.
struct Stride {
  /// Each round moves every stage on by so many of its units.
  int64_t units = 1;
  /// A stage with at least twice so many rows in a round makes them in several turns. 0 for never.
  int64_t least_rows = 0;
};

/// Whether a result is rounded so often that the errors would add up, unless they are kept for the next
/// piece.
inline bool keeps_remainders(const Stage& stage, const StageTiming& timing) {
  constexpr int64_t kMostRoundings = 256;
  return stage.rounded_bytes > 0 && stage.extent / timing.tile_rows > kMostRoundings;
}

/// By stage.
std::vector<StageTiming> time_stages(std::span<const Stage> stages, const Stride& stride);

/// The whole result of a stage, at the address and with the layout of a value that the loop reads.
struct Overwrite {
  size_t writer = 0;
  size_t value = 0;
  /// The one that the result is cut on.
  size_t axis = 0;
};

/// Whether no row is written before the last read of what was there.
bool is_safe(const Overwrite& overwrite, std::span<const Stage> stages, std::span<const StageTiming> timings);

}  // namespace inlay::plan
