#include "products/stencil.h"

#include <bit>
#include <limits>
#include <utility>

#include "inlay/core/parallel.h"
#include "products/float_weights.h"

namespace inlay::cpu {
namespace {

// In elements.
constexpr int64_t kSumsOnStack = 4 << 10;
constexpr int64_t kWeightsOnStack = 8 << 10;
constexpr int64_t kMostChannelsInBlock = 512;
constexpr int64_t kMostPositionsInBlock = 32 * kStencilPositions;
// Less than a vector of channels is so little work that a block has more positions.
constexpr int64_t kMostPositionsOfFewChannels = 4 * kMostPositionsInBlock;
constexpr int64_t kLeastChannelsToCopy = 8;
// In taps of one channel.
constexpr int64_t kWorkInTask = 100'000;
// Small groups need a whole vector of channels in each block, which room for four vectors ensures.
constexpr int64_t kMostDepthOfSmallGroups = kWeightsOnStack / (4 * kMaxLanes);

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
        group_(group_shape(stencil.product)),
        taps_(count_taps(as_span(windows_.slides))),
        route_(setup.epilogue.repeatable_route(windows_.columns, windows_.results)) {}

  void run() const {
    const int64_t channels = windows_.columns.extent;
    const int64_t room =
        packs_on_stack() ? kWeightsOnStack / std::max<int64_t>(depth(), 1) : kMostChannelsInBlock;
    const int64_t groups = divide_up(channels, kMaxLanes);
    const int64_t lines = count_positions(outer_);

    const int64_t blocks = divide_up(groups, std::min(room, kMostChannelsInBlock) / kMaxLanes);
    const int64_t line_work = inner_.positions * divide_up(channels, blocks) * (depth() + 2);
    const int64_t in_part = channels < kMaxLanes ? kMostPositionsOfFewChannels : kMostPositionsInBlock;
    const int64_t line_parts = divide_up(inner_.positions, in_part);
    const int threads = lines * line_work * blocks < kWorkInTask / 2 ? 1 : setup_.threads;
    // Each task of small groups first gathers their weights, which takes as long as a line or two.
    const int64_t task_work = group_.results > 1 ? 16 * kWorkInTask : kWorkInTask;
    const int64_t bands =
        std::min(divide_up(lines * line_work, line_parts * task_work * threads) * threads, lines);
    parallel_for(threads, bands * line_parts * blocks, [&](int64_t task) {
      const Interval block = even_part(groups, blocks, task % blocks);
      const int64_t first = task / blocks % line_parts * in_part;
      run_task(even_part(lines, bands, task / blocks / line_parts),
               {first, std::min(first + in_part, inner_.positions)},
               {block.begin * kMaxLanes, std::min(block.end * kMaxLanes, channels)});
    });
  }

 private:
  int64_t depth() const { return taps_ * group_.inputs; }
  bool packs_on_stack() const {
    return stencil_.product &&
           (!stencil_.product->packed || stencil_.product->encoding || group_.results > 1);
  }

  void run_task(Interval lines, Interval positions, Interval channels) const {
    const int64_t first_input = channels.begin / group_.results * group_.inputs;
    StencilLine line{
        .input = reinterpret_cast<const float*>(windows_.input) + first_input * windows_.channel_stride,
        .slide = inner_,
        .window_taps = taps_,
        .channels = channels.size(),
        .channel_stride = windows_.channel_stride,
        .group = group_,
        .input_channels = windows_.columns.extent / group_.results * group_.inputs - first_input};
    alignas(64) float spare_weights[kWeightsOnStack];
    if (packs_on_stack()) {
      line.weights = spare_weights;
      line.weight_stride = divide_up(channels.size(), kMaxLanes) * kMaxLanes;
      stencil_.load_weights(channels, setup_.panel_shape(), spare_weights, line.weight_stride);
    } else if (stencil_.product) {
      line.weights = stencil_.product->packed + channels.begin;
      line.weight_stride = windows_.columns.extent;
    }
    const StencilKernel kernel = find_stencil_kernel(stencil_.reduction, line);
    SlotRect corner{windows_.results, windows_.rows.back(), windows_.columns};
    corner.columns.advance(corner.origin, channels.begin);
    corner.columns.extent = channels.size();

    std::array<TapLine, Stencil::kMaxTaps> tap_lines;
    std::array<float, kMostPositionsOfFewChannels> pool_terms;
    // A pool's terms change only with the number of taps on the outer axes, as at the image's edge.
    std::optional<int64_t> last_outer_taps;
    for (int64_t number = lines.begin; number < lines.end; ++number) {
      Position position = position_at(outer_, number);
      size_t count = 0;
      for_each_tap(outer_, position.data(), [&](ptrdiff_t offset, int64_t tap) {
        tap_lines[count++] = {offset, tap * inner_.taps * group_.inputs * line.weight_stride};
      });
      line.lines = {tap_lines.data(), count};
      if (!stencil_.product) {
        const int64_t outer_taps = stencil_.count_divisor(position, {0, std::ssize(outer_)});
        if (std::exchange(last_outer_taps, outer_taps) != outer_taps)
          stencil_.write_pool_terms(outer_taps, positions, pool_terms.data());
        line.pool_terms = pool_terms.data();
      }
      position[outer_.size()] = positions.begin;
      run_line(kernel, line, positions,
               {windows_.advanced(corner.origin, position), corner.rows, corner.columns});
    }
  }

  void run_line(StencilKernel kernel, StencilLine& line, Interval positions, SlotRect results) const {
    alignas(64) float sums[kSumsOnStack];
    const int64_t step =
        route_.rest ? kSumsOnStack / line.channels / kStencilPositions * kStencilPositions : positions.size();
    for (int64_t first = positions.begin;; first += step) {
      line.positions = {first, std::min(first + step, positions.end)};
      results.rows.extent = line.positions.size();
      line.destination = route_.destination(results, sums, line.channels);
      kernel(line);
      route_.finish(results, line.destination);
      if (line.positions.end == positions.end) return;
      results.rows.advance(results.origin, step);
      if (line.pool_terms) line.pool_terms += step;
    }
  }

  const Stencil& stencil_;
  const Windows& windows_;
  const FloatSetup& setup_;
  std::span<const Slide> outer_;
  const Slide& inner_;
  GroupShape group_;
  int64_t taps_;
  Epilogue::Route route_;
};

bool fits_on_stack(const Windows& windows) {
  const Slide& last = windows.slides.back();
  const int64_t lines = count_taps(as_span(windows.slides).first(windows.slides.size() - 1));
  return last.taps > 0 && fits_widened_stencil(lines, (last.taps - 1) * last.dilation + 1);
}

}  // namespace

GroupShape group_shape(const Product* product) {
  if (!product || product->repeats.empty()) return {};
  return {product->weights.channels.count, product->weights.columns.count};
}

void Stencil::load_weights(Interval channels, PanelShape shape, float* weights, ptrdiff_t stride) const {
  const int64_t taps = product->weights.tap_count();
  const GroupShape group = group_shape(product);
  if (group.results == 1 && (!product->packed || product->encoding))
    return FloatWeights(*product, 0).load({0, taps}, channels, kMaxLanes, weights, stride);
  if (group.results == 1) {
    return copy_plane(Plane::of(product->packed + channels.begin, windows.columns.extent),
                      Plane::of(weights, stride), taps, channels.size(), kFloatBytes);
  }
  for (int64_t channel = channels.begin; channel < channels.end; channel += group.results) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      copy_plane(product->weights_of_tap(channel / group.results, tap, shape),
                 Plane::of(weights + tap * group.inputs * stride + (channel - channels.begin), stride),
                 group.inputs, group.results, kFloatBytes);
    }
  }
}

Slide Stencil::counted_slide(size_t axis) const {
  Slide slide = windows.slides[axis];
  if (counted_pads) slide.extent += (*counted_pads)[axis] - std::exchange(slide.origin, 0);
  return slide;
}

int64_t Stencil::count_divisor(const Position& position, Interval axes) const {
  int64_t count = 1;
  for (int64_t axis = axes.begin; axis < axes.end; ++axis)
    count *= counted_slide(axis).taps_inside(position[axis]).size();
  return count;
}

// A window of padding alone has the mean 0, and the lowest finite value as its maximum.
void Stencil::write_pool_terms(int64_t outer_taps, Interval positions, float* pool_terms) const {
  const Slide counted = counted_slide(windows.slides.size() - 1);
  for (int64_t at = positions.begin; at < positions.end; ++at) {
    const int64_t taps = outer_taps * counted.taps_inside(at).size();
    *pool_terms++ = reduction == Reduction::kMean ? static_cast<float>(std::max<int64_t>(taps, 1))
                    : taps == 0                   ? static_cast<float>(lowest_finite(dtype))
                                                  : -std::numeric_limits<float>::infinity();
  }
}

double lowest_finite(DType dtype) {
  if (dtype == dtype::Float16()) return -65504;
  if (dtype == dtype::BFloat16()) return -0x1.fep127;
  return dtype.size() <= 4 ? std::numeric_limits<float>::lowest() : std::numeric_limits<double>::lowest();
}

bool has_small_groups(const Product& product, const FloatSetup& setup) {
  const auto [inputs, results] = group_shape(&product);
  const bool gets_vectors =
      product.windows.channel_stride == 1 ||
      (product.instance_count() * results % kMaxLanes == 0 && fits_on_stack(product.windows));
  return product.is_all_float32() && gets_vectors && results > 1 &&
         std::has_single_bit(static_cast<uint64_t>(results)) && results < setup.kernels.lanes &&
         inputs <= results && product.instance_count() * inputs >= kMaxLanes && product.weights.depth() > 0 &&
         product.weights.depth() <= kMostDepthOfSmallGroups;
}

void run_stencil(const Stencil& stencil, const FloatSetup& setup) {
  const Windows& windows = stencil.windows;
  // Vectors need adjacent channels, and copying rows to the stack makes them so.
  const bool copies =
      windows.channel_stride != 1 && windows.columns.extent >= kLeastChannelsToCopy && fits_on_stack(windows);
  copies ? run_widened_stencil(stencil, setup) : StencilRun(stencil, setup).run();
}

}  // namespace inlay::cpu
