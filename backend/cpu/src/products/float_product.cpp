#include <algorithm>
#include <functional>

#include "inlay/core/parallel.h"
#include "products/narrow_product.h"
#include "products/product_blocks.h"
#include "products/window_reader.h"
#include "rows/long_sums.h"

namespace inlay::cpu {
namespace {

using Task = ProductBlocks::Task;

// The weights of one chunk and one block of columns: whole panels, then perhaps a narrower one.
struct Panels {
  int64_t whole_columns;
  const float* whole;
  ptrdiff_t weight_stride;
  ptrdiff_t panel_stride;
  const float* rest = nullptr;
  /// The distance in elements to the weights that are used next; 0 if those need no prefetching.
  ptrdiff_t next_distance = 0;
};

// Where a chunk finds its sums and leaves them. Each has a row for each row of the task.
struct ChunkSums {
  /// Either may be null.
  const float* partial;
  const float* earlier_totals;
  /// For the last chunk, just room that the epilogue may use.
  float* target;
  bool is_last;
};

class FloatProduct {
 public:
  FloatProduct(const Product& product, const FloatSetup& setup)
      : product_(product),
        setup_(setup),
        shape_(setup.panel_shape()),
        slides_(WindowReader::simplified(product.windows.slides)),
        blocks_(product, setup),
        route_(setup.epilogue.route(product.windows.columns)) {}

  void run() const {
    parallel_for(blocks_.threads(), blocks_.task_count(),
                 [&](int64_t task) { run_task(blocks_.task(task)); });
  }

 private:
  void run_task(const Task& task) const {
    const Product::Instance instance = product_.instance(task.instance);
    SlotRect corner{instance.results, {}, product_.windows.columns};
    corner.columns.advance(corner.origin, task.columns.begin);
    corner.columns.extent = task.columns.size();
    const float* const input = reinterpret_cast<const float*>(product_.windows.input) + instance.input_offset;
    alignas(64) float room[ProductBlocks::kSumsOnStack];
    alignas(64) float spare_panels[ProductBlocks::kWeightsOnStack];
    const int64_t first_row = blocks_.tiles().first_row(task.tiles.begin);
    const int64_t size =
        (blocks_.tiles().first_row(task.tiles.end) - first_row) * shape_.padded(task.columns.size());
    const int64_t sections = blocks_.sections().count();
    float* const totals = room;
    float* const partial = blocks_.keeps_partial_sums() && sections > 1 ? totals + size : totals;
    for (int64_t section = 0; section < sections; ++section) {
      if (sections > kSectionsPerCarry) carry_totals(section, totals, partial + size, size);
      const Chunks chunks = blocks_.chunks_of(blocks_.sections().at(section));
      for (int64_t chunk = 0; chunk < chunks.count(); ++chunk) {
        const Depths depths = chunks.at(chunk);
        const Panels panels = product_.packed ? find_panels(task, depths)
                                              : make_panels(task, depths, instance.weights, spare_panels);
        WindowReader reader(input, as_span(slides_), product_.windows.channel_stride, depths, first_row,
                            product_.prologue);
        const bool ends_section = chunk + 1 == chunks.count();
        run_chunk(task.tiles, corner, reader, panels,
                  {chunk > 0 ? partial : nullptr, ends_section && section > 0 ? totals : nullptr,
                   ends_section ? totals : partial, ends_section && section + 1 == sections});
      }
    }
  }

  // Runs before each section. Before the last one, it adds the carried sums back into the totals.
  void carry_totals(int64_t section, float* totals, float* carried, int64_t size) const {
    if (section == 0) std::fill_n(carried, size, 0.F);
    if (section + 1 == blocks_.sections().count()) {
      std::transform(totals, totals + size, carried, totals, std::plus());
    } else if (is_carry_due(section)) {
      for (int64_t i = 0; i < size; ++i) carry(totals[i], carried[i]);
    }
  }

  void run_chunk(Interval tiles, const SlotRect& corner, WindowReader& reader, const Panels& panels,
                 const ChunkSums& sums) const {
    const int64_t width = shape_.padded(corner.columns.extent);
    const bool is_last = sums.is_last;
    const bool keeps_sums = sums.partial || sums.earlier_totals || !is_last;
    ptrdiff_t offset = 0;
    // Each tile fetches its share of the next weights, which may have to come from main memory.
    ProductTile tile{
        .prefetch_distance = panels.next_distance * kFloatBytes,
        .prefetch_step = panels.next_distance == 0 ? 0 : divide_up(shape_.width * kFloatBytes, tiles.size()),
        .sums_per_row = width};

    // The rest of an epilogue should find its sums in the L1 cache.
    constexpr int64_t kSumsAtOnce = 2 << 10;
    // Results that are transposed on their way should fill whole cache lines.
    constexpr int64_t kTransposedTiles = 16;
    const int64_t sums_at_once =
        corner.columns.step[0] == kFloatBytes
            ? kSumsAtOnce
            : std::min(kTransposedTiles * kTileRows * width, ProductBlocks::kSumsOnStack);
    const int64_t most_repeats =
        is_last && route_.rest ? std::max<int64_t>(sums_at_once / (kTileRows * width), 1) : tiles.size();
    blocks_.tiles().for_each(tiles, corner, [&](SlotRect& results, int64_t alike) {
      const int64_t rows = results.rows.extent;
      reader.read(rows, std::min(alike, most_repeats), tile);
      results.rows.extent *= tile.repeats;
      tile.partial_sums = sums.partial ? sums.partial + offset : nullptr;
      tile.earlier_totals = sums.earlier_totals ? sums.earlier_totals + offset : nullptr;
      float* const target = sums.target + offset;
      tile.destination = is_last ? route_.destination(results, target, width) : Destination{target, width};
      run_tile(tile, panels, rows, is_last ? results.columns.extent : width);
      if (is_last) route_.finish(results, tile.destination);
      tile.prefetch_distance += tile.prefetch_step * tile.depth() * tile.repeats;
      if (keeps_sums) offset += results.rows.extent * width;
      return tile.repeats;
    });
  }

  Panels find_panels(const Task& task, const Depths& depths) const {
    const Interval columns = task.columns;
    const int64_t depth = product_.weights.depth();
    const int64_t row = depths.taps.begin * product_.weights.channels.count + depths.channels.begin;
    const float* const first = product_.packed_matrix(task.instance, shape_) + columns.begin * depth;
    const int64_t rest = columns.size() % shape_.width;
    Panels panels{columns.size() - rest, first + row * shape_.width, shape_.width, depth * shape_.width,
                  first + (columns.size() - rest) * depth + row * shape_.padded(rest)};
    if (blocks_.streams()) return panels;
    const int64_t next_block =
        columns.end == product_.weights.columns.count ? -columns.begin : columns.size();
    const bool is_last = row + depths.size() == depth;
    panels.next_distance = is_last ? next_block * depth - row * shape_.width : depths.size() * shape_.width;
    return panels;
  }

  Panels make_panels(const Task& task, const Depths& depths, const Weights& weights, float* spare) const {
    const Interval columns = task.columns;
    const auto* const tensor = reinterpret_cast<const float*>(product_.weight_tensor);
    const int64_t whole = columns.size() / shape_.width * shape_.width;
    // A copy that few rows read costs more than it saves.
    if (task.tiles.size() <= 2 && weights.has_rows_in_place()) {
      pack_panels(tensor, weights, depths, {columns.begin + whole, columns.end}, shape_, spare);
      const ptrdiff_t row =
          weights.tap_offset(depths.taps.begin) + depths.channels.begin * weights.channels.stride;
      return {whole, tensor + row + columns.begin, weights.channels.stride, shape_.width, spare};
    }
    pack_panels(tensor, weights, depths, columns, shape_, spare);
    return {whole, spare, shape_.width, depths.size() * shape_.width, spare + whole * depths.size()};
  }

  void run_tile(ProductTile& tile, const Panels& panels, int64_t rows, int64_t columns) const {
    const auto& multiply = setup_.kernels.multiply[rows - 1];
    if (panels.whole_columns > 0) {
      tile.weights = panels.whole;
      tile.weight_stride = panels.weight_stride;
      tile.panel_stride = panels.panel_stride;
      tile.first_column = 0;
      tile.end_column = panels.whole_columns;
      multiply.back()(tile);
    }
    if (columns > panels.whole_columns) {
      const bool is_one_vector = columns - panels.whole_columns <= shape_.lanes;
      tile.weights = panels.rest;
      tile.weight_stride = is_one_vector ? shape_.lanes : shape_.width;
      tile.first_column = panels.whole_columns;
      tile.end_column = columns;
      (is_one_vector ? multiply.front() : multiply.back())(tile);
    }
  }

  const Product& product_;
  const FloatSetup& setup_;
  PanelShape shape_;
  Slides slides_;
  ProductBlocks blocks_;
  Epilogue::Route route_;
};

}  // namespace

void multiply_floats(const Product& product, const FloatSetup& setup) {
  is_narrow(product, setup) ? multiply_narrow(product, setup) : FloatProduct(product, setup).run();
}

}  // namespace inlay::cpu
