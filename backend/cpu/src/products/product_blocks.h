#pragma once

// How a float32 product is cut up for the registers, the caches and the threads.
//
// A task makes a block of results. It goes through the depth in chunks, so that a chunk's weights stay in
// the L2 cache while tile after tile of rows passes over them, and a tile's inputs in L1 while it passes
// over the panels. Between chunks the sums wait on the stack, since the output may hold a residual.
// None of these cuts changes the order of any sum. That depends on the sections of long_sums.h alone, which
// are the same for packed weights, where each is one chunk, and for others, where it is several.

#include "products/product.h"

namespace inlay::cpu {

/// Depths cut into chunks: whole taps, or else parts of one tap. A depth of 0 is one chunk without taps.
class Chunks {
 public:
  Chunks(const Depths& whole, int64_t most_depth);

  int64_t count() const { return tap_parts_ * channel_parts_; }
  /// No chunk is larger than chunk 0.
  Depths at(int64_t index) const {
    const auto part = [](Interval whole, int64_t parts, int64_t number) {
      const Interval found = even_part(whole.size(), parts, number);
      return Interval{whole.begin + found.begin, whole.begin + found.end};
    };
    return {part(whole_.taps, tap_parts_, index / channel_parts_),
            part(whole_.channels, channel_parts_, index % channel_parts_)};
  }

 private:
  Depths whole_{{0, 0}, {0, 1}};
  int64_t tap_parts_ = 1;
  int64_t channel_parts_ = 1;
};

/// The sections of a product's sums, which fix their order.
Chunks sections_of(const Product& product);

/// The rows cut into tiles. A tile stays within a run of rows whose results lie at even distances.
class Tiles {
 public:
  explicit Tiles(const PerAxis<SlotLoop>& rows) {
    for (const SlotLoop& axis : rows) runs_.add(axis);
    run_ = runs_.take_innermost();
    in_run_ = divide_up(run_.extent, kTileRows);
  }

  int64_t count() const { return runs_.count() * in_run_; }
  /// `first_row(count())` is the number of rows.
  int64_t first_row(int64_t tile) const {
    return tile / in_run_ * run_.extent + even_part(run_.extent, in_run_, tile % in_run_).begin;
  }

  /// Calls `visit(block, alike)`: `block` is a tile's rows, and the first of `alike` tiles of one size that
  /// lie below each other. `visit` returns how many of these tiles it has computed. `corner` is row 0.
  template <class Visit>
  void for_each(Interval tiles, const SlotRect& corner, const Visit& visit) const {
    const int64_t least_rows = run_.extent / in_run_;
    const int64_t longer_tiles = run_.extent % in_run_;
    SlotRect block{corner.origin, run_, corner.columns};
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      int64_t place = tile % in_run_;
      block.origin = corner.origin;
      runs_.advance(block.origin, tile / in_run_);
      int64_t rows_to_skip = even_part(run_.extent, in_run_, place).begin;
      while (place < in_run_ && tile < tiles.end) {
        run_.advance(block.origin, rows_to_skip);
        const int64_t rows = block.rows.extent = least_rows + (place < longer_tiles ? 1 : 0);
        const int64_t alike = (place < longer_tiles ? longer_tiles : in_run_) - place;
        const int64_t done = visit(block, std::min(alike, tiles.end - tile));
        rows_to_skip = done * rows;
        place += done;
        tile += done;
      }
    }
  }

 private:
  SlotWalk runs_;
  SlotLoop run_;
  int64_t in_run_;
};

class ProductBlocks {
 public:
  /// In elements: the room that a task has for waiting sums, and for weights that come unpacked.
  static constexpr int64_t kSumsOnStack = 36 * kTileRows * 64;
  static constexpr int64_t kWeightsOnStack = 6 << 10;

  struct Task {
    int64_t instance;
    Interval tiles;
    Interval columns;
  };

  ProductBlocks(const Product& product, const FloatSetup& setup);

  const Chunks& sections() const { return sections_; }
  Chunks chunks_of(const Depths& section) const { return {section, chunk_depth_}; }
  /// Whether a section's sums wait between its chunks, apart from the totals of the sections before.
  bool keeps_partial_sums() const { return keeps_partial_sums_; }
  const Tiles& tiles() const { return tiles_; }
  /// Whether there are so few rows that each weight is read just once, and no cache helps.
  bool streams() const { return streams_; }
  int threads() const { return threads_; }
  int64_t task_count() const { return instances_ * row_blocks_ * column_blocks_; }
  Task task(int64_t number) const;

 private:
  void share_among_threads(int threads, int64_t depth);

  Chunks sections_;
  int64_t chunk_depth_;
  bool keeps_partial_sums_;
  Tiles tiles_;
  int64_t instances_;
  int64_t columns_;
  bool streams_;
  /// A block of columns is made of whole strips.
  int64_t strip_width_;
  int64_t strips_;
  int64_t row_blocks_;
  int64_t column_blocks_;
  int threads_ = 1;
};

}  // namespace inlay::cpu
