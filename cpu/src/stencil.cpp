#include "stencil.h"

#include <utility>

#include "parallel.h"

namespace inlay::cpu {
namespace {

// In elements.
constexpr int64_t kSumsOnStack = 4 << 10;
constexpr int64_t kWeightsOnStack = 8 << 10;
constexpr int64_t kMostChannelsInBlock = 512;
// In taps of one channel.
constexpr int64_t kWorkInTask = 100'000;

// A line is all positions on the last slide at one position on the others. A task takes some lines, or a
// part of a long one, for a block of channels.
class StencilRun {
 public:
  StencilRun(const Stencil& stencil, const FloatSetup& setup)
      : stencil_(stencil),
        windows_(stencil.windows),
        setup_(setup),
        outer_(as_span(windows_.slides).first(windows_.slides.size() - 1)),
        inner_(windows_.slides.back()),
        interior_(inner_.interior()),
        taps_(count_taps(as_span(windows_.slides))),
        route_(setup.epilogue.route(windows_.columns)) {}

  void run() const {
    const int64_t channels = windows_.columns.extent;
    const int64_t room =
        packs_on_stack() ? kWeightsOnStack / std::max<int64_t>(taps_, 1) : kMostChannelsInBlock;
    const int64_t groups = divide_up(channels, kMaxLanes);
    const int64_t blocks = divide_up(groups, std::min(room, kMostChannelsInBlock) / kMaxLanes);
    const int64_t lines = count_positions(outer_);
    const int64_t line_work = inner_.positions * divide_up(channels, blocks) * (taps_ + 2);
    const int64_t line_parts = std::min(divide_up(line_work, 4 * kWorkInTask), inner_.positions);
    const int64_t bands = std::min(divide_up(lines * line_work, kWorkInTask), lines);
    parallel_for(setup_.threads, bands * line_parts * blocks, [&](int64_t task) {
      const Interval block = even_part(groups, blocks, task % blocks);
      run_task(even_part(lines, bands, task / blocks / line_parts),
               even_part(inner_.positions, line_parts, task / blocks % line_parts),
               {block.begin * kMaxLanes, std::min(block.end * kMaxLanes, channels)});
    });
  }

 private:
  bool packs_on_stack() const { return stencil_.product && !stencil_.product->packed; }

  void run_task(Interval lines, Interval positions, Interval channels) const {
    StencilTile tile{
        .input = reinterpret_cast<const float*>(windows_.input) + channels.begin * windows_.channel_stride,
        .tap_stride = inner_.dilation * inner_.stride,
        .position_stride = inner_.step * inner_.stride,
        .channels = channels.size(),
        .channel_stride = windows_.channel_stride};
    alignas(64) float spare_weights[kWeightsOnStack];
    if (packs_on_stack()) {
      pack_panels(reinterpret_cast<const float*>(stencil_.product->weight_tensor), stencil_.product->weights,
                  {{0, taps_}, {0, 1}}, channels, {channels.size(), 1}, spare_weights);
      tile.weights = spare_weights;
      tile.weight_stride = channels.size();
    } else if (stencil_.product) {
      tile.weights = stencil_.product->packed->matrix(0) + channels.begin;
      tile.weight_stride = windows_.columns.extent;
    }
    Addresses corner = windows_.results;
    windows_.columns.advance(corner, channels.begin);
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      run_line(tile, corner, position_at(outer_, line), positions);
    }
  }

  void run_line(StencilTile tile, const Addresses& corner, Position position, Interval positions) const {
    std::array<TapLine, Stencil::kMaxTaps> lines;
    size_t line_count = 0;
    for_each_tap(outer_, position.data(), [&](ptrdiff_t offset, int64_t number) {
      lines[line_count++] = {offset, number * inner_.taps * tile.weight_stride};
    });
    const auto last = static_cast<int64_t>(outer_.size());
    const bool is_mean = stencil_.reduction == Reduction::kMean;
    const int64_t outer_divisor = is_mean ? stencil_.count_divisor(position, {0, last}) : 0;
    Block results{windows_.advanced(corner, position), windows_.rows.back(), windows_.columns};
    results.columns.extent = tile.channels;
    const int64_t most_positions = route_.rest ? kSumsOnStack / tile.channels / 4 * 4 : positions.size();
    int64_t passed = 0;
    for (int64_t at = positions.begin; at < positions.end; at += tile.positions) {
      const bool is_interior = at >= interior_.begin && at < interior_.end;
      const Interval taps = is_interior ? Interval{0, inner_.taps} : inner_.taps_inside(at);
      tile.positions = is_interior ? std::min({interior_.end - at, positions.end - at, most_positions}) : 1;
      tile.lines = {lines.data(), taps.size() > 0 ? line_count : 0};
      tile.taps_in_line = taps.size();
      tile.input_offset = (inner_.start(at) + taps.begin * inner_.dilation) * inner_.stride;
      tile.weight_offset = taps.begin * tile.weight_stride;
      position[last] = at;
      if (is_mean) {
        tile.divisor = static_cast<float>(
            std::max<int64_t>(outer_divisor * stencil_.count_divisor(position, {last, last + 1}), 1));
      }
      results.rows.advance(results.origin, at - std::exchange(passed, at));
      results.rows.extent = tile.positions;
      run_tile(tile, results);
    }
  }

  void run_tile(StencilTile& tile, const Block& results) const {
    alignas(64) float sums[kSumsOnStack];
    const Destination spare{sums, tile.channels};
    tile.destination = route_.destination(results, spare);
    setup_.kernels.reduce(stencil_.reduction, tile);
    route_.finish(results, spare);
  }

  const Stencil& stencil_;
  const Windows& windows_;
  const FloatSetup& setup_;
  std::span<const Slide> outer_;
  const Slide& inner_;
  Interval interior_;
  int64_t taps_;
  Epilogue::Route route_;
};

}  // namespace

int64_t Stencil::count_divisor(const Position& position, Interval axes) const {
  int64_t count = 1;
  for (int64_t axis = axes.begin; axis < axes.end; ++axis) {
    Slide slide = windows.slides[axis];
    if (counted_pads) slide.extent += (*counted_pads)[axis] - std::exchange(slide.origin, 0);
    count *= slide.taps_inside(position[axis]).size();
  }
  return count;
}

void run_stencil(const Stencil& stencil, const FloatSetup& setup) { StencilRun(stencil, setup).run(); }

}  // namespace inlay::cpu
