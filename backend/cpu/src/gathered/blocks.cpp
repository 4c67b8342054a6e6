#include "gathered/blocks.h"

#include <cmath>

namespace inlay::cpu::gathered {
namespace {

// For the gathered inputs and the sums.
constexpr int64_t kRoomBytes = 100 << 10;
constexpr int64_t kSumBytes = 4;
constexpr int64_t kMostStripWidth = 512;
// In multiply-adds: a few microseconds.
constexpr int64_t kLeastWorkInTask = 400'000;
constexpr int64_t kWorkOfDeliveringASum = 32;
// With fewer rows, reading the weights takes as long as with this many.
constexpr int64_t kRowsAtMemorySpeed = 12;
// Each task starts by waiting for main memory, which few rows cannot hide.
constexpr int64_t kLeastWorkOfFewRows = 8'000'000;
constexpr int64_t kTasksPerThread = 4;

}  // namespace

Blocks::Blocks(const Product& product, const EngineCosts& costs, int threads)
    : product_(product),
      costs_(costs),
      instances_(product.instance_count()),
      rows_(count_positions(as_span(product.windows.slides))),
      columns_(product.weights.columns.count),
      units_(divide_up(product.weights.depth(), kDepthUnit)) {
  for (const SlotLoop& axis : product.windows.rows) runs_.add(axis);
  run_ = runs_.take_innermost();
  choose_rows();
  if (threads > 1) share_among_threads(threads);
}

int64_t Blocks::block_rows() const {
  return std::min(divide_up(divide_up(rows_, row_blocks_), kTileRows) * kTileRows, rows_);
}

int64_t Blocks::strip_width(int64_t rows) const {
  const int64_t row_bytes = kRoomBytes / rows;
  if (units_ * costs_.unit_bytes + kGroupWidth * kSumBytes <= row_bytes) return 0;
  // Shorter chunks would load and store the sums too often.
  constexpr int64_t kLeastChunkBytes = 256;
  const int64_t groups = (row_bytes - kLeastChunkBytes) / (kGroupWidth * kSumBytes);
  return std::min({groups, divide_up(columns_, kGroupWidth), kMostStripWidth / kGroupWidth}) * kGroupWidth;
}

// Fewer rows leave room for more columns, so that inputs are gathered less often, but weights more.
void Blocks::choose_rows() {
  double least = HUGE_VAL;
  int64_t best = 1;
  for (int64_t most = kMostRows; most >= 3 * kTileRows; most = most * 3 / 4 / kTileRows * kTileRows) {
    row_blocks_ = divide_up(rows_, most);
    const int64_t width = strip_width(block_rows());
    const int64_t strips = width == 0 ? 1 : divide_up(columns_, width);
    const double cost = costs_.input_cost * static_cast<double>(rows_ * strips) +
                        costs_.weight_cost * static_cast<double>(columns_ * row_blocks_);
    if (cost < least) {
      least = cost;
      best = row_blocks_;
    }
    if (strips == 1) break;
  }
  row_blocks_ = best;
}

void Blocks::share_among_threads(int threads) {
  const int64_t work = instances_ * std::max(rows_, kRowsAtMemorySpeed) * columns_ *
                       (product_.weights.depth() + kWorkOfDeliveringASum);
  int64_t wanted = std::min(work / kLeastWorkInTask, threads * kTasksPerThread);
  if (wanted < 2) return;
  threads_ = threads;
  if (rows_ <= 2) wanted = std::min(wanted, std::max<int64_t>(threads, work / kLeastWorkOfFewRows));
  if (wanted > threads) wanted -= wanted % threads;
  const int64_t parts = divide_up(wanted, instances_);
  const int64_t groups = divide_up(columns_, kGroupWidth);
  // More blocks of rows repeat the work on the weights, and more parts of the columns that on the inputs.
  const bool is_tall =
      costs_.weight_cost * static_cast<double>(columns_) <= costs_.input_cost * static_cast<double>(rows_);
  if (row_blocks_ >= parts || (is_tall && rows_ >= parts * kTileRows) || groups < 2) {
    row_blocks_ = std::min(divide_up(row_blocks_, parts) * parts, divide_up(rows_, kTileRows));
    row_parts_ = std::min(parts, row_blocks_);
    return;
  }
  row_parts_ = row_blocks_;
  const bool gathers_anyway = costs_.unit_bytes == 0 || strip_width(block_rows()) > 0;
  column_parts_ =
      gathers_anyway ? std::min(divide_up(parts, row_parts_), std::max<int64_t>(groups / 2, 1)) : 1;
  while (task_count() % threads != 0 && column_parts_ < groups) ++column_parts_;
}

Blocks::Task Blocks::task(int64_t number) const {
  const Interval panels =
      even_part(divide_up(columns_, kEncodedPanelWidth), column_parts_, number / row_parts_ % column_parts_);
  return {number / row_parts_ / column_parts_,
          even_part(row_blocks_, row_parts_, number % row_parts_),
          {panels.begin * kEncodedPanelWidth, std::min(panels.end * kEncodedPanelWidth, columns_)}};
}

int64_t Blocks::end_of_group(int64_t column, int64_t end) const {
  end = std::min(end, column + kGroupWidth);
  const int64_t in_second_panel = end - column - kEncodedPanelWidth;
  return in_second_panel > 0 && in_second_panel <= kEncodedLanes ? column + kEncodedPanelWidth : end;
}

void Blocks::run(const Task& task, Engine& engine) const {
  alignas(64) std::byte room[kRoomBytes];
  const int64_t most_rows = block_rows();
  const int64_t strip = strip_width(most_rows);
  const ptrdiff_t sums_stride = std::max(strip, kGroupWidth) * kSumBytes;
  const int64_t chunk_units =
      strip == 0 ? units_ : (kRoomBytes / most_rows - sums_stride) / costs_.unit_bytes;
  const Plane sums{room, sums_stride, kSumBytes};
  const Plane input_room{room + most_rows * sums_stride, chunk_units * costs_.unit_bytes, costs_.unit_bytes};
  const int64_t depth = product_.weights.depth();
  const Addresses corner = product_.instance(task.instance).results;

  const auto run_chunk = [&](Interval rows, Interval columns, Interval depths) {
    const Plane inputs = engine.gather(rows, depths, input_room, columns.begin == task.columns.begin);
    for (int64_t column = columns.begin, end = 0; column < columns.end; column = end) {
      end = end_of_group(column, columns.end);
      Piece piece{.rows = rows,
                  .columns = {column, end},
                  .sums = strip == 0 ? sums : sums.from(0, column - columns.begin)};
      for (int64_t first = depths.begin; first < depths.end; first = piece.depths.end) {
        piece.inputs = inputs.from(0, (first - depths.begin) / kDepthUnit);
        piece.depths = {first, std::min(first + costs_.piece_depth, depths.end)};
        std::tie(piece.next_depth, piece.next_column) =
            piece.depths.end < depths.end ? std::pair(piece.depths.end, column)
            : end < columns.end           ? std::pair(depths.begin, end)
            : depths.end < depth
                ? std::pair(depths.end, columns.begin)
                : std::pair(int64_t{0},
                            end < task.columns.end || rows.end == rows_ ? end : task.columns.begin);
        engine.multiply(piece);
      }
      if (depth == 0) std::fill_n(room, most_rows * sums_stride, std::byte{0});
      if (depths.end == depth) deliver(corner, piece, engine);
    }
  };

  const int64_t tiles = divide_up(rows_, kTileRows);
  for (int64_t block = task.row_blocks.begin; block < task.row_blocks.end; ++block) {
    const Interval own = even_part(tiles, row_blocks_, block);
    const Interval rows{own.begin * kTileRows, std::min(own.end * kTileRows, rows_)};
    if (strip == 0) run_chunk(rows, task.columns, {0, depth});
    for (int64_t column = task.columns.begin; strip > 0 && column < task.columns.end; column += strip) {
      for (int64_t first = 0; first < depth; first += chunk_units * kDepthUnit) {
        run_chunk(rows, {column, std::min(column + strip, task.columns.end)},
                  {first, std::min(first + chunk_units * kDepthUnit, depth)});
      }
    }
  }
}

void Blocks::deliver(const Addresses& corner, const Piece& piece, Engine& engine) const {
  SlotRect results{{}, run_, product_.windows.columns};
  results.columns.extent = piece.columns.size();
  for (int64_t row = piece.rows.begin; row < piece.rows.end; row += results.rows.extent) {
    results.origin = corner;
    results.columns.advance(results.origin, piece.columns.begin);
    runs_.advance(results.origin, row / run_.extent);
    run_.advance(results.origin, row % run_.extent);
    results.rows.extent = std::min(run_.extent - row % run_.extent, piece.rows.end - row);
    engine.deliver(results, piece.sums.from(row - piece.rows.begin, 0), row - piece.rows.begin,
                   piece.columns.begin);
  }
}

}  // namespace inlay::cpu::gathered
