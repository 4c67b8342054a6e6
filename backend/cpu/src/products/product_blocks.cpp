#include "products/product_blocks.h"

#include "indexing/caches.h"
#include "products/window_reader.h"
#include "rows/long_sums.h"

namespace inlay::cpu {
namespace {

// In elements.
constexpr int64_t kLeastBlockWidth = 64;
constexpr int64_t kMostBlockWidth = 1024;
// A short block of rows finds its inputs still in the cache when it comes to the next block of columns.
constexpr int64_t kMostTilesInBlock = 64;

// In multiply-adds: about 2 microseconds.
constexpr int64_t kLeastWorkInTask = 100'000;
constexpr int64_t kWorkOfStoringASum = 16;
constexpr int64_t kTasksPerThread = 6;

}  // namespace

static_assert(kSectionTerms <= WindowReader::kMaxDepth);

Chunks::Chunks(const Depths& whole, int64_t most_depth) {
  if (whole.size() == 0) return;
  whole_ = whole;
  const int64_t channels = whole.channels.size();
  tap_parts_ =
      divide_up(whole.taps.size(), std::clamp<int64_t>(most_depth / channels, 1, WindowReader::kMaxTaps));
  channel_parts_ = divide_up(channels, most_depth);
}

Chunks sections_of(const Product& product) {
  return {{{0, product.weights.tap_count()}, {0, product.weights.channels.count}}, kSectionTerms};
}

ProductBlocks::ProductBlocks(const Product& product, const FloatSetup& setup)
    : sections_(sections_of(product)),
      chunk_depth_(product.packed ? kSectionTerms : kWeightsOnStack / kLeastBlockWidth),
      keeps_partial_sums_(sections_.at(0).size() > chunk_depth_),
      tiles_(product.windows.rows),
      instances_(product.instance_count()),
      columns_(product.weights.columns.count),
      streams_((product.packed || product.weights.has_rows_in_place()) &&
               count_positions(as_span(product.windows.slides)) <= 2) {
  strip_width_ = setup.kernels.panel_width() * (streams_ ? kStreamedPanels : setup.kernels.panels_in_tile);
  strips_ = divide_up(columns_, strip_width_);

  // How many arrays of sums a task keeps: totals, and perhaps partial sums and carried sums.
  const int64_t kept_sets = (keeps_partial_sums_ ? 1 : 0) + (sections_.count() > 1 ? 1 : 0) +
                            (sections_.count() > kSectionsPerCarry ? 1 : 0);
  const bool keeps_sums = kept_sets > 0;
  const int64_t depth = std::max<int64_t>(sections_.at(0).size(), 1);
  // The inputs, the results and the weights that are fetched ahead need the rest of the cache.
  const int64_t weights_in_cache = std::max<int64_t>(l2_cache_bytes() / 4, 128 << 10) / kFloatBytes;
  const int64_t fitting = (product.packed ? weights_in_cache : kWeightsOnStack) / depth;
  // Results that are transposed on their way are written as one stream for each column.
  const bool transposes = product.windows.columns.step[0] != kFloatBytes;
  const int64_t width = streams_                   ? kMostBlockWidth
                        : keeps_sums || transposes ? kLeastBlockWidth
                                                   : std::min(fitting, kMostBlockWidth);
  column_blocks_ = divide_up(strips_, width / strip_width_);
  const int64_t widest = divide_up(strips_, column_blocks_) * strip_width_;
  // A product that streams has so few rows that their sums always fit.
  row_blocks_ =
      divide_up(tiles_.count(), keeps_sums && !streams_ ? kSumsOnStack / (kept_sets * kTileRows * widest)
                                                        : kMostTilesInBlock);
  if (setup.threads > 1) share_among_threads(setup.threads, product.weights.depth());
}

void ProductBlocks::share_among_threads(int threads, int64_t depth) {
  const int64_t rows = tiles_.count() * kTileRows;
  const int64_t work = instances_ * rows * columns_ * (depth + kWorkOfStoringASum);
  const int64_t wanted = std::min(work / kLeastWorkInTask, threads * kTasksPerThread);
  if (wanted < 2) return;
  threads_ = threads;
  while (task_count() < wanted || (task_count() < 4 * wanted && task_count() % threads != 0)) {
    // Cutting the longer side repeats the fewest loads.
    const bool is_tall = rows * column_blocks_ >= columns_ * row_blocks_;
    if (row_blocks_ < tiles_.count() && (is_tall || column_blocks_ == strips_)) {
      ++row_blocks_;
    } else if (column_blocks_ < strips_) {
      ++column_blocks_;
    } else {
      break;
    }
  }
}

ProductBlocks::Task ProductBlocks::task(int64_t number) const {
  const Interval strips = even_part(strips_, column_blocks_, number % column_blocks_);
  return {number / column_blocks_ / row_blocks_,
          even_part(tiles_.count(), row_blocks_, number / column_blocks_ % row_blocks_),
          {strips.begin * strip_width_, std::min(strips.end * strip_width_, columns_)}};
}

}  // namespace inlay::cpu
