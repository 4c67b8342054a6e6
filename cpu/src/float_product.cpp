// A task makes a block of results. It goes through the depth in chunks, so that a chunk's weights stay in
// the L2 cache while tile after tile of rows passes over them, and a tile's inputs in L1 while it passes
// over the panels. Between chunks the sums wait on the stack: the output may hold a residual.
//
// None of these cuts changes the order of any sum.

#include "parallel.h"
#include "product.h"
#include "window_reader.h"

namespace inlay::cpu {
namespace {

// In elements.
constexpr int64_t kSumsOnStack = 36 * kTileRows * 64;
constexpr int64_t kWeightsOnStack = 6 << 10;
constexpr int64_t kWeightsInCache = 32 << 10;
constexpr int64_t kLeastBlockWidth = 64;
constexpr int64_t kMostBlockWidth = 1024;

// In multiply-adds: about 5 microseconds.
constexpr int64_t kLeastWorkInTask = 200'000;
constexpr int64_t kTasksPerThread = 6;

constexpr ptrdiff_t kFloatBytes = sizeof(float);

// The depth cut into chunks: whole taps, or else parts of one tap.
class Chunks {
 public:
  Chunks(const Weights& weights, int64_t most_depth)
      : taps_(weights.depth() == 0 ? 0 : weights.tap_count()),
        channels_(std::max<int64_t>(weights.channels.count, 1)),
        channel_parts_(taps_ == 0 ? 1 : divide_up(channels_, most_depth)),
        tap_parts_(std::max<int64_t>(
            divide_up(taps_, std::clamp<int64_t>(most_depth / channels_, 1, WindowReader::kMaxTaps)), 1)) {}

  int64_t count() const { return tap_parts_ * channel_parts_; }
  /// The first is as large as any.
  Depths at(int64_t index) const {
    return {even_part(taps_, tap_parts_, index / channel_parts_),
            even_part(channels_, channel_parts_, index % channel_parts_)};
  }

 private:
  int64_t taps_;
  int64_t channels_;
  int64_t channel_parts_;
  int64_t tap_parts_;
};

// The rows cut into tiles. A tile stays within a run of rows whose results lie at even distances.
class Tiles {
 public:
  explicit Tiles(const PerAxis<LoopAxis>& rows) {
    for (const LoopAxis& axis : rows) runs_.append(axis);
    run_ = runs_.take_innermost();
    in_run_ = divide_up(run_.extent, kTileRows);
  }

  int64_t count() const { return runs_.count() * in_run_; }
  int64_t first_row(int64_t tile) const {
    return tile / in_run_ * run_.extent + even_part(run_.extent, in_run_, tile % in_run_).begin;
  }

  /// Calls `visit(block)` with the rows of each of these tiles. `corner` is row 0.
  template <class Visit>
  void for_each(Interval tiles, const Block& corner, const Visit& visit) const {
    const int64_t least_rows = run_.extent / in_run_;
    const int64_t longer_tiles = run_.extent % in_run_;
    Block block{corner.origin, run_, corner.columns};
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      int64_t place = tile % in_run_;
      block.origin = corner.origin;
      runs_.advance(block.origin, tile / in_run_);
      int64_t rows_to_skip = even_part(run_.extent, in_run_, place).begin;
      for (; place < in_run_ && tile < tiles.end; ++place, ++tile) {
        run_.advance(block.origin, rows_to_skip);
        rows_to_skip = block.rows.extent = least_rows + (place < longer_tiles ? 1 : 0);
        visit(block);
      }
    }
  }

 private:
  LoopNest runs_;
  LoopAxis run_;
  int64_t in_run_;
};

// The weights of one chunk and one block of columns: whole panels, then perhaps a narrower one.
struct Panels {
  const float* whole;
  ptrdiff_t weight_stride;
  ptrdiff_t panel_stride;
  const float* rest = nullptr;
  /// To the weights that come after these, in elements; 0 if they need no prefetching.
  ptrdiff_t next_distance = 0;
};

class FloatProduct {
 public:
  FloatProduct(const Product& product, const FloatSetup& setup)
      : product_(product),
        setup_(setup),
        shape_(setup.panel_shape()),
        slides_(product.windows.slides),
        chunks_(product.weights,
                product.packed ? WindowReader::kMaxDepth : kWeightsOnStack / kLeastBlockWidth),
        tiles_(product.windows.rows),
        columns_(product.weights.columns.count),
        fits_registers_(setup.epilogue.fits_registers(product.windows.columns)) {
    while (slides_.size() < kTapAxes) slides_.insert(slides_.begin(), Slide());
    choose_blocks();
  }

  void run() const {
    parallel_for(threads_, product_.instance_count() * row_blocks_ * column_blocks_, [&](int64_t task) {
      const Interval tiles = even_part(tiles_.count(), row_blocks_, task / column_blocks_ % row_blocks_);
      run_block(task / column_blocks_ / row_blocks_, tiles, columns_of(task % column_blocks_));
    });
  }

 private:
  void choose_blocks() {
    const int64_t panels = divide_up(columns_, shape_.width);
    const int64_t depth = std::max<int64_t>(chunks_.at(0).size(), 1);
    const int64_t room = product_.packed ? kWeightsInCache : kWeightsOnStack;
    const bool keeps_sums = chunks_.count() > 1;
    const int64_t width = keeps_sums ? kLeastBlockWidth : std::min(room / depth, kMostBlockWidth);
    column_blocks_ = divide_up(panels, width / shape_.width);
    const int64_t widest = divide_up(panels, column_blocks_) * shape_.width;
    // With several blocks of columns, a short block of rows finds its inputs in the cache again.
    const int64_t most_tiles = keeps_sums ? kSumsOnStack / (kTileRows * widest) : 64;
    row_blocks_ = divide_up(tiles_.count(), most_tiles);
    if (setup_.threads > 1) share_among_threads(panels);
  }

  void share_among_threads(int64_t panels) {
    const int64_t instances = product_.instance_count();
    const int64_t work = instances * tiles_.count() * kTileRows * (product_.weights.depth() + 16) * columns_;
    const int64_t wanted = std::min(work / kLeastWorkInTask, setup_.threads * kTasksPerThread);
    if (wanted < 2) return;
    threads_ = setup_.threads;
    const auto tasks = [&] { return instances * row_blocks_ * column_blocks_; };
    while (tasks() < wanted || (tasks() < 4 * wanted && tasks() % threads_ != 0)) {
      // Cutting the longer side repeats the fewest loads.
      const bool is_tall = tiles_.count() * kTileRows * column_blocks_ >= columns_ * row_blocks_;
      if (row_blocks_ < tiles_.count() && (is_tall || column_blocks_ == panels)) {
        ++row_blocks_;
      } else if (column_blocks_ < panels) {
        ++column_blocks_;
      } else {
        break;
      }
    }
  }

  Interval columns_of(int64_t block) const {
    const Interval panels = even_part(divide_up(columns_, shape_.width), column_blocks_, block);
    return {panels.begin * shape_.width, std::min(panels.end * shape_.width, columns_)};
  }

  void run_block(int64_t number, Interval tiles, Interval columns) const {
    const Product::Instance instance = product_.instance(number);
    Block corner{instance.results, {}, product_.windows.columns};
    corner.columns.advance(corner.origin, columns.begin);
    corner.columns.extent = columns.size();
    const float* const input = reinterpret_cast<const float*>(product_.windows.input) + instance.input_offset;
    alignas(64) float sums[kSumsOnStack];
    alignas(64) float spare_panels[kWeightsOnStack];
    for (int64_t chunk = 0; chunk < chunks_.count(); ++chunk) {
      const Depths depths = chunks_.at(chunk);
      const Panels panels = product_.packed
                                ? find_panels(number, depths, columns)
                                : make_panels(instance.weights, depths, columns, tiles, spare_panels);
      WindowReader reader(input, as_span(slides_), product_.windows.channel_stride, depths,
                          tiles_.first_row(tiles.begin));
      // Each tile fetches its share of the next weights, which may have to come from main memory.
      ProductTile tile{.prefetch_distance = panels.next_distance * kFloatBytes,
                       .prefetch_step = panels.next_distance == 0
                                            ? 0
                                            : divide_up(shape_.width * kFloatBytes, tiles.size()),
                       .sums_per_row = shape_.padded(columns.size())};
      Block waiting = block_of_sums(sums, tile.sums_per_row);
      const bool is_last = chunk + 1 == chunks_.count();
      tiles_.for_each(tiles, corner, [&](const Block& results) {
        reader.read(results.rows.extent, tile);
        tile.partial_sums = chunk == 0 ? nullptr : reinterpret_cast<float*>(waiting.origin[0]);
        run_tile(tile, panels, results, waiting, is_last);
        tile.prefetch_distance += tile.prefetch_step * depths.size();
        if (chunks_.count() > 1) waiting.origin[0] += kTileRows * waiting.rows.strides[0];
      });
    }
  }

  Panels find_panels(int64_t instance, const Depths& depths, Interval columns) const {
    const int64_t depth = product_.weights.depth();
    const int64_t row = depths.taps.begin * product_.weights.channels.count + depths.channels.begin;
    const float* const first = product_.packed->matrix(instance) + columns.begin * depth;
    const int64_t rest = columns.size() % shape_.width;
    const int64_t next_block = columns.end == columns_ ? -columns.begin : columns.size();
    const bool is_last = row + depths.size() == depth;
    return {first + row * shape_.width, shape_.width, depth * shape_.width,
            first + (columns.size() - rest) * depth + row * shape_.padded(rest),
            is_last ? next_block * depth - row * shape_.width : depths.size() * shape_.width};
  }

  Panels make_panels(const Weights& weights, const Depths& depths, Interval columns, Interval tiles,
                     float* spare) const {
    const auto* const tensor = reinterpret_cast<const float*>(product_.weight_tensor);
    const int64_t whole = columns.size() / shape_.width * shape_.width;
    // A copy that few rows read costs more than it saves.
    if (tiles.size() <= 2 && depths.taps.size() == 1 && weights.columns.stride == 1 &&
        weights.channels.stride > 0) {
      pack_panels(tensor, weights, depths, {columns.begin + whole, columns.end}, shape_, spare);
      const ptrdiff_t row =
          weights.tap_offset(depths.taps.begin) + depths.channels.begin * weights.channels.stride;
      return {tensor + row + columns.begin, weights.channels.stride, shape_.width, spare};
    }
    pack_panels(tensor, weights, depths, columns, shape_, spare);
    return {spare, shape_.width, depths.size() * shape_.width, spare + whole * depths.size()};
  }

  void run_tile(ProductTile& tile, const Panels& panels, const Block& results, const Block& waiting,
                bool is_last) const {
    const auto& multiply = setup_.kernels.multiply[results.rows.extent - 1];
    const int64_t columns = results.columns.extent;
    const int64_t rest = columns & (shape_.width - 1);
    const bool delivers = is_last && fits_registers_;
    tile.destination = delivers ? Destination{&results, setup_.epilogue.links()} : Destination{&waiting};
    if (columns > rest) {
      tile.weights = panels.whole;
      tile.weight_stride = panels.weight_stride;
      tile.panel_stride = panels.panel_stride;
      tile.first_column = 0;
      tile.end_column = columns - rest;
      multiply.back()(tile);
    }
    if (rest > 0) {
      const bool is_one_vector = rest <= shape_.lanes;
      tile.weights = panels.rest;
      tile.weight_stride = is_one_vector ? shape_.lanes : shape_.width;
      tile.first_column = columns - rest;
      tile.end_column = delivers ? columns : tile.sums_per_row;
      (is_one_vector ? multiply.front() : multiply.back())(tile);
    }
    if (is_last && !delivers)
      setup_.epilogue.finish(results, reinterpret_cast<float*>(waiting.origin[0]), tile.sums_per_row);
  }

  const Product& product_;
  const FloatSetup& setup_;
  PanelShape shape_;
  Slides slides_;
  Chunks chunks_;
  Tiles tiles_;
  int64_t columns_;
  bool fits_registers_;
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
  int threads_ = 1;
};

}  // namespace

void multiply_floats(const Product& product, const FloatSetup& setup) { FloatProduct(product, setup).run(); }

}  // namespace inlay::cpu
