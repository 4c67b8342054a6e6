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

/// One operator of a loop, reduced to the numbers that its timing depends on. Sizes are upper bounds.
struct Stage {
  struct Operand {
    /// The stage that produces the operand. Without one, the operand is whole before the loop starts.
    std::optional<size_t> producer;
    /// Absent if every tile reads the whole operand.
    std::optional<InputWindow> window;
    size_t value = 0;
    /// Whether the kernel may write its output tile over this operand's tile.
    bool may_be_overwritten = false;
  };

  using Result = exec::StageResult;

  Result result = Result::kLineBuffer;
  std::vector<Operand> operands;
  /// The number of rows along this stage's tiled axis.
  int64_t extent = 0;
  int64_t row_bytes = 0;
  /// Rows that this stage produces in one round at the smallest tile size.
  int64_t unit = 1;
  /// Tiles start at multiples of this many rows.
  int64_t alignment = 1;
  /// Estimates of the scratch for each row of a tile, and of the scratch that every tile needs besides.
  int64_t scratch_row_bytes = 0;
  int64_t scratch_bytes = 0;
  /// The result's bytes if combining a tile into it rounds (a sum does, a maximum does not), else 0.
  int64_t rounded_bytes = 0;
};

/// How large a loop's tiles are. A round is the period of the timing: 1, 2, 4 or 8 turns.
struct TileSize {
  /// In each round, every stage produces this many times its `Stage::unit` rows.
  int64_t units = 1;
  /// A stage divides a round's rows into 2, 4 or 8 tiles, as long as each tile keeps this many rows. With 0,
  /// a round is one turn and one tile for every stage.
  int64_t least_rows = 0;
};

/// Whether combining a tile into a result can round.
inline bool rounds(Split::Combine how) { return how != Split::Combine::kMax && how != Split::Combine::kMin; }

/// Whether a combined result has so many tiles that it needs compensated summation: the rounding error of
/// each tile is kept and added to the next.
inline bool keeps_remainders(const Stage& stage, const StageTiming& timing) {
  constexpr int64_t kMostRoundings = 256;
  return stage.rounded_bytes > 0 && stage.extent / timing.tile_rows > kMostRoundings;
}

/// Returns a timing for each stage.
std::vector<StageTiming> time_stages(std::span<const Stage> stages, const TileSize& tile_size);

/// The stage `writer` writes its whole result over `value`, an input of the loop with the same layout.
struct Overwrite {
  size_t writer = 0;
  size_t value = 0;
  /// The result's tiled axis.
  size_t axis = 0;
};

/// Whether each row of the input is overwritten only after its last read.
bool is_safe(const Overwrite& overwrite, std::span<const Stage> stages, std::span<const StageTiming> timings);

}  // namespace inlay::plan
