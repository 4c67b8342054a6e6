#pragma once

// Products whose factors are not both float32: halves, encoded weights, and 8-bit integers.
//
// A block of rows has its windows gathered on the stack, in the form that the tile kernels take, a chunk of
// the depth at a time. It then meets the weights in groups of two panels, a piece of the chunk at a time:
//
//                  group  group                  If the whole depth is one chunk, the inputs are gathered
//                +------+------+                 once, and only one group's sums exist at a time. Otherwise
//         piece  |      |      |  \              the sums of a strip of groups wait between the chunks, and
//         piece  |      |      |  / chunk        the inputs are gathered again for the next strip.
//                +------+------+
//   +-------+    +------+------+
//   | chunk | -> |    strip    |  block of rows
//   +-------+    +------+------+

#include "products/product.h"

namespace inlay::cpu::gathered {

inline constexpr int64_t kGroupWidth = 2 * kEncodedPanelWidth;
/// Chunks and pieces begin at multiples of this. Each such stretch of a float sum is made from 0.
inline constexpr int64_t kDepthUnit = 64;
inline constexpr int64_t kMostRows = 22 * kTileRows;

/// Some rows times a group's weights, for some of the depth.
struct Piece {
  /// Gathered, from the piece's first input on.
  Plane inputs;
  Interval rows;
  Interval depths;
  /// Of panels that have one width. The last column need not end a vector.
  Interval columns;
  /// Of 32 bits each. They are set if the depths begin at 0, and otherwise added to.
  Plane sums;
  /// Where the next piece begins. The column may be past the last.
  int64_t next_depth;
  int64_t next_column;
};

/// The arithmetic of one task.
class Engine {
 public:
  /// Writes these inputs to `room`, or finds them where they lie. Gives the plane that has them, whose
  /// columns are units of the depth. `is_first_gather` is false when the same inputs are gathered again
  /// for a later strip, so that sums over the inputs are made only once.
  virtual Plane gather(Interval rows, Interval depths, const Plane& room, bool is_first_gather) = 0;
  virtual void multiply(const Piece& piece) = 0;
  /// `first_row` counts from the start of the block. The sums may be overwritten.
  virtual void deliver(const SlotRect& results, const Plane& sums, int64_t first_row,
                       int64_t first_column) = 0;

 protected:
  ~Engine() = default;
};

/// The room and the time that an engine needs, from which `Blocks` chooses its sizes.
struct EngineCosts {
  /// Of one row's gathered inputs, for each unit of the depth. 0 if they are read where they lie.
  int64_t unit_bytes;
  /// The most terms of a sum that one call of `Engine::multiply` takes.
  int64_t piece_depth;
  /// The relative costs of gathering an input, and of bringing a weight to a block of rows.
  double input_cost;
  double weight_cost;
};

/// How a product is cut up. No cut changes a result.
class Blocks {
 public:
  struct Task {
    int64_t instance;
    Interval row_blocks;
    Interval columns;
  };

  Blocks(const Product& product, const EngineCosts& costs, int threads);

  int threads() const { return threads_; }
  int64_t task_count() const { return instances_ * row_parts_ * column_parts_; }
  Task task(int64_t number) const;
  void run(const Task& task, Engine& engine) const;

 private:
  void choose_rows();
  void share_among_threads(int threads);
  /// For a block of this many rows: 0 if the whole depth is one chunk.
  int64_t strip_width(int64_t rows) const;
  int64_t block_rows() const;
  int64_t end_of_group(int64_t column, int64_t end) const;
  void deliver(const Addresses& corner, const Piece& piece, Engine& engine) const;

  const Product& product_;
  EngineCosts costs_;
  int64_t instances_;
  int64_t rows_;
  int64_t columns_;
  int64_t units_;
  /// The results' rows, as runs of those that lie at even distances.
  SlotWalk runs_;
  SlotLoop run_;
  int64_t row_blocks_ = 1;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  int threads_ = 1;
};

}  // namespace inlay::cpu::gathered
