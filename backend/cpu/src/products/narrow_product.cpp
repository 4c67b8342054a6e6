// The tile kernels compute the transposed product: a row for each column of weights, and a lane for each
// window. A strip of the input serves all taps on the last slide. It is copied to the stack unless its
// positions are adjacent already.

#include "products/narrow_product.h"

#include "inlay/core/parallel.h"
#include "movement/convert.h"
#include "products/product_blocks.h"
#include "rows/long_sums.h"

namespace inlay::cpu {
namespace {

// In elements.
constexpr int64_t kStripOnStack = 12 << 10;
constexpr int64_t kLeastPositions = kPanelVectors * kMaxLanes;
constexpr int64_t kMostPositions = 2 * kStreamedPanels * kLeastPositions;
// A strip that only one tap reads has no more channels than this, so that it stays in the L1 cache.
constexpr int64_t kChannelsForOneTap = 64;
// In multiply-adds.
constexpr int64_t kLeastWorkForThreads = 50'000;

struct StripShape {
  int64_t channels;
  /// How many more inputs than windows a strip has in each channel, in whole vectors.
  int64_t overhang;
  /// Windows in a strip. Under `kLeastPositions` if there is no room.
  int64_t positions;

  explicit StripShape(const Product& product) {
    const Slide& last = product.windows.slides.back();
    const int64_t in_section = sections_of(product).at(0).channels.size();
    channels = last.taps > 1 ? in_section : std::min(in_section, kChannelsForOneTap);
    overhang = divide_up((last.taps - 1) * last.dilation, kMaxLanes) * kMaxLanes;
    positions =
        std::min((kStripOnStack / channels - overhang) / kLeastPositions * kLeastPositions, kMostPositions);
  }

  int64_t stride() const { return positions + overhang; }
};

// The results of some windows in one line, which is all positions on the last slide.
class StripTask {
 public:
  StripTask(const Product& product, const FloatSetup& setup, const StripShape& shape, int64_t instance,
            int64_t line, Interval positions)
      : product_(product),
        setup_(setup),
        shape_(shape),
        outer_(as_span(product.windows.slides).first(product.windows.slides.size() - 1)),
        last_(product.windows.slides.back()),
        instance_number_(instance),
        instance_(product.instance(instance)),
        line_(position_at(outer_, line)),
        positions_(positions),
        columns_(product.weights.columns.count),
        width_(divide_up(positions.size(), kLeastPositions) * kLeastPositions) {}

  void run() {
    const Chunks sections = sections_of(product_);
    sum_section(sections.at(0), totals_);
    for (int64_t section = 1; section < sections.count(); ++section) {
      sum_section(sections.at(section), sums_);
      for (int64_t i = 0; i < columns_ * width_; ++i) totals_[i] += sums_[i];
    }
    line_[outer_.size()] = positions_.begin;
    SlotRect results{product_.windows.advanced(instance_.results, line_), product_.windows.columns,
                     product_.windows.rows.back()};
    results.columns.extent = positions_.size();
    const Epilogue::Route route = setup_.epilogue.route(results.columns);
    const Destination destination = route.destination(results, sums_, width_);
    setup_.kernels.deliver({totals_, width_, columns_, positions_.size()}, destination);
    route.finish(results, destination);
  }

 private:
  void sum_section(const Depths& section, float* sums) {
    std::fill_n(sums, columns_ * width_, 0.F);
    const ptrdiff_t weight_step = tap_weights(0).row_stride / kFloatBytes;
    for (int64_t i = 0; i < shape_.channels; ++i) offsets_[i] = i * weight_step;
    for_each_tap(outer_, line_.data(), [&](ptrdiff_t offset, int64_t outer_tap) {
      const int64_t first_tap = outer_tap * last_.taps;
      const Interval taps{std::max(section.taps.begin, first_tap),
                          std::min(section.taps.end, first_tap + last_.taps)};
      if (taps.begin >= taps.end) return;
      for (int64_t first = section.channels.begin; first < section.channels.end; first += shape_.channels) {
        const Interval channels{first, std::min(first + shape_.channels, section.channels.end)};
        const Plane strip = find_strip(offset, channels);
        for (int64_t tap = taps.begin; tap < taps.end; ++tap)
          add_products(tap, strip.from(0, (tap - first_tap) * last_.dilation), channels, sums);
      }
    });
  }

  Plane tap_weights(int64_t tap) const {
    return product_.weights_of_tap(instance_number_, tap, setup_.panel_shape());
  }

  /// A row for each channel. Adjacent positions without padding are read where they lie.
  Plane find_strip(ptrdiff_t line_offset, Interval channels) {
    const int64_t start = last_.start(positions_.begin);
    const int64_t length = width_ + (last_.taps - 1) * last_.dilation;
    const int64_t begin = std::clamp<int64_t>(-start, 0, length);
    const int64_t end = std::clamp(last_.extent - start, begin, length);
    for (int64_t channel = 0; end - begin < length && channel < channels.size(); ++channel) {
      float* const row = strip_ + channel * shape_.stride();
      std::fill(row, row + begin, 0.F);
      std::fill(row + end, row + length, 0.F);
    }
    const Plane strip = Plane::of(strip_, shape_.stride());
    if (begin == end) return strip;
    const ptrdiff_t channel_stride = product_.windows.channel_stride;
    const float* const corner = reinterpret_cast<const float*>(product_.windows.input) +
                                (instance_.input_offset + line_offset + channels.begin * channel_stride +
                                 (start + begin) * last_.stride);
    const Plane inputs = Plane::of(corner, channel_stride, last_.stride);
    if (last_.stride == 1 && end - begin == length) return inputs;
    copy_plane(inputs, strip.from(0, begin), channels.size(), end - begin, kFloatBytes);
    return strip;
  }

  void add_products(int64_t tap, const Plane& inputs, Interval channels, float* sums) const {
    const Plane weights = tap_weights(tap);
    TileRows rows{};
    for (int64_t column = 0; column < columns_; ++column)
      rows[column] = weights.from(channels.begin, column).row<const float>(0);
    setup_.kernels.multiply[columns_ - 1].back()({.stretches = {&rows, 1},
                                                  .offsets = std::span(offsets_).first(channels.size()),
                                                  .weights = inputs.row<const float>(0),
                                                  .weight_stride = inputs.row_stride / kFloatBytes,
                                                  .panel_stride = setup_.kernels.panel_width(),
                                                  .end_column = width_,
                                                  .partial_sums = sums,
                                                  .sums_per_row = width_,
                                                  .destination = {sums, width_}});
  }

  alignas(64) float strip_[kStripOnStack];
  alignas(64) float totals_[kTileRows * kMostPositions];
  alignas(64) float sums_[kTileRows * kMostPositions];
  std::array<ptrdiff_t, kSectionTerms> offsets_;
  const Product& product_;
  const FloatSetup& setup_;
  const StripShape& shape_;
  std::span<const Slide> outer_;
  const Slide& last_;
  int64_t instance_number_;
  Product::Instance instance_;
  Position line_;
  Interval positions_;
  int64_t columns_;
  /// The positions, in whole panels.
  int64_t width_;
};

}  // namespace

bool is_narrow(const Product& product, const FloatSetup& setup) {
  const Slide& last = product.windows.slides.back();
  return product.weights.columns.count <= std::min(setup.kernels.lanes / 2, kTileRows) && !product.prologue &&
         product.weights.depth() > 0 && last.step == 1 && last.positions >= kLeastPositions &&
         sections_of(product).count() <= kSectionsPerCarry &&
         StripShape(product).positions >= kLeastPositions;
}

void multiply_narrow(const Product& product, const FloatSetup& setup) {
  const StripShape shape(product);
  const int64_t rows = count_positions(as_span(product.windows.slides));
  const int64_t positions = product.windows.slides.back().positions;
  const int64_t strips = divide_up(positions, shape.positions);
  const int64_t instances = product.instance_count();
  const bool is_small = instances * rows * product.weights.depth() < kLeastWorkForThreads;
  parallel_for(is_small ? 1 : setup.threads, rows / positions * strips * instances, [&](int64_t task) {
    const int64_t first = task / instances % strips * shape.positions;
    StripTask(product, setup, shape, task % instances, task / instances / strips,
              {first, std::min(first + shape.positions, positions)})
        .run();
  });
}

}  // namespace inlay::cpu
