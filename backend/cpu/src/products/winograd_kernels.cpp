#include "products/winograd_kernels.h"

#include <array>
#include <bit>
#include <utility>

#include "movement/convert.h"
#include "products/tile_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/winograd_kernels.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"
#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using namespace winograd;
using vec::Floats;
using vec::kLanes;
using vec::kQuad;
using vec::load;
using vec::splat;
using vec::store;

// The points are 0, a, -a, b, -b and infinity. These round less than 1 and 2 do, and their powers are exact.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

template <class V>
HWY_INLINE V times_plus(float factor, V x, V addend) {
  return hn::MulAdd(hn::Set(hn::DFromV<V>(), factor), x, addend);
}
template <class V>
HWY_INLINE V minus_times(V minuend, float factor, V x) {
  return hn::NegMulAdd(hn::Set(hn::DFromV<V>(), factor), x, minuend);
}

// The two rows of a patch that a term adds or subtracts.
struct RowPair {
  std::array<ptrdiff_t, 2> offsets;
  /// A bit for each input that is no padding.
  std::array<uint32_t, 2> inside;
};

template <class T, bool kAdds, bool kHasPadding>
HWY_INLINE void transform_patch(const Patches& patches, RowPair rows, Interval channels, float* inputs) {
  using vec::Tag;
  const T* const input = reinterpret_cast<const T*>(patches.input);
  const ptrdiff_t column_stride = patches.column_stride;
  const ptrdiff_t point_stride = std::ssize(patches.all) * kChunk;
  for (int64_t done = 0; done < channels.size(); done += kLanes) {
    // The last vector may overlap the one before.
    const int64_t channel = std::min(done, channels.size() - kLanes);
    const ptrdiff_t offset = channels.begin + channel;
    const auto read = [&](size_t row, int column) HWY_ATTR {
      if (kHasPadding && (rows.inside[row] >> column & 1) == 0) return hn::Zero(Tag());
      return vec::load_floats(Tag(), input + (rows.offsets[row] + offset + column * column_stride));
    };
    hn::Vec<Tag> d[kPoints];
#pragma GCC unroll 6
    for (int i = 0; i < kPoints; ++i) d[i] = kAdds ? read(0, i) + read(1, i) : read(0, i) - read(1, i);
    const auto write = [&](int point, hn::Vec<Tag> values)
                           HWY_ATTR { hn::StoreU(values, Tag(), inputs + point * point_stride + channel); };
    const auto write_pair = [&](int point, float x, float other_square) HWY_ATTR {
      const auto even = minus_times(d[4], other_square, d[2]);
      const auto odd = minus_times(d[3], other_square, d[1]);
      write(point, times_plus(x, odd, even));
      write(point + 1, minus_times(even, x, odd));
    };
    write(0, times_plus(kA2 * kB2, d[0], minus_times(d[4], kA2 + kB2, d[2])));
    write_pair(1, kA, kB2);
    write_pair(3, kB, kA2);
    write(5, times_plus(kA2 * kB2, d[1], minus_times(d[5], kA2 + kB2, d[3])));
  }
}

// Copies the two rows of a patch to `room`, by row, column and channel, and points `rows` there.
template <class T>
void make_channels_adjacent(const Patches& patches, RowPair& rows, Interval channels, T* room) {
  for (size_t row = 0; row < rows.offsets.size(); ++row) {
    const ptrdiff_t offset = std::exchange(rows.offsets[row], row * kPoints * kChunk);
    if (rows.inside[row] == 0) continue;
    const int first = std::countr_zero(rows.inside[row]);
    const T* const source =
        reinterpret_cast<const T*>(patches.input) +
        (offset + first * patches.column_stride + channels.begin * patches.channel_stride);
    copy_plane(Plane::of(source, patches.column_stride, patches.channel_stride),
               Plane::of(room + rows.offsets[row] + first * kChunk, kChunk), std::popcount(rows.inside[row]),
               channels.size(), sizeof(T));
  }
}

template <class T, bool kAdds>
void transform_patches(const Patches& patches, std::array<int, 2> rows, Interval channels, float* inputs) {
  HWY_ALIGN T room[2 * kPoints * kChunk];
  const bool copies = patches.channel_stride != 1;
  const Patches source =
      copies
          ? Patches{.all = patches.all, .input = reinterpret_cast<std::byte*>(room), .column_stride = kChunk}
          : patches;
  const Interval held = copies ? Interval{0, channels.size()} : channels;
  for (const Patch& patch : patches.all) {
    const auto inside = [&](int row) { return (patch.rows >> row & 1) != 0 ? patch.columns : 0; };
    RowPair pair{{patch.offset + rows[0] * patches.row_stride, patch.offset + rows[1] * patches.row_stride},
                 {inside(rows[0]), inside(rows[1])}};
    if (copies) make_channels_adjacent(patches, pair, channels, room);
    if (kLanes > 1 && (pair.inside[0] & pair.inside[1]) == (1U << kPoints) - 1) {
      transform_patch<T, kAdds, false>(source, pair, held, inputs);
    } else {
      transform_patch<T, kAdds, true>(source, pair, held, inputs);
    }
    inputs += kChunk;
  }
}

template <class T>
void transform_inputs_of(const Patches& patches, Term term, Interval channels, float* inputs) {
  constexpr std::array<int, 2> kRowsByTerm[] = {{1, 2}, {2, 1}, {0, 2}, {3, 1}};
  const auto transform = term == Term::kSum ? transform_patches<T, true> : transform_patches<T, false>;
  transform(patches, kRowsByTerm[static_cast<size_t>(term)], channels, inputs);
}

void transform_inputs(const Patches& patches, Term term, Interval channels, float* inputs) {
  (patches.is_half ? transform_inputs_of<Half> : transform_inputs_of<float>)(patches, term, channels, inputs);
}

// Between the transformed weights of one point and the next.
constexpr ptrdiff_t kPointWeights = kChunk * kPanelVectors * kLanes;

template <Term kTerm>
HWY_NOINLINE void transform_weights(const float* weights, ptrdiff_t tap_stride, int64_t count,
                                    float* factors) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto column = [&](int tap) HWY_ATTR {
      const auto row = [&](int number)
                           HWY_ATTR { return load(weights + (3 * number + tap) * tap_stride + i); };
      if constexpr (kTerm == Term::kSum) return row(0) + row(2) + row(1);
      if constexpr (kTerm == Term::kDifference) return row(0) + row(2) - row(1);
      return row(0);
    };
    const Floats left = column(0);
    const Floats middle = column(1);
    const Floats right = column(2);
    const auto write_pair = [&](int point, float x) HWY_ATTR {
      const Floats even = times_plus(x * x, right, left);
      store(times_plus(x, middle, even), factors + point * kPointWeights + i);
      store(minus_times(even, x, middle), factors + (point + 1) * kPointWeights + i);
    };
    store(left, factors + i);
    write_pair(1, kA);
    write_pair(3, kB);
    store(right, factors + 5 * kPointWeights + i);
  }
}

// Fetches the upcoming weights a few cache lines at a time.
class Prefetcher {
 public:
  Prefetcher(const PanelProduct& product, int64_t calls)
      : first_(product.upcoming.first),
        taps_(product.upcoming.taps),
        tap_stride_(product.upcoming.tap_stride),
        end_(product.upcoming.bytes),
        step_(divide_up(end_, calls * kLine) * kLine) {}

  HWY_INLINE void fetch_some() {
    for (const int64_t stop = std::min(done_ + step_, end_); done_ < stop; done_ += kLine) {
      for (int64_t tap = 0; tap < taps_; ++tap) __builtin_prefetch(first_ + tap * tap_stride_ + done_, 0, 2);
    }
  }

 private:
  static constexpr int64_t kLine = 64;

  const std::byte* first_;
  int64_t taps_;
  ptrdiff_t tap_stride_;
  int64_t end_;
  int64_t step_;
  int64_t done_ = 0;
};

template <int kRows, int kVectors>
void multiply_tile(const float* inputs, const float* factors, int64_t channels, float* sums, bool adds) {
  vec::Tile<vec::Tag, kRows, kVectors> tile;
  adds ? tile.load(sums, tile.kWidth) : tile.fill(0);
  const auto add_products = [&](int64_t channel) HWY_ATTR {
    vec::Tile<vec::Tag, 1, kVectors> line;
    line.load(factors + channel * tile.kWidth, 0);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) tile.add_to_row(row, inputs[row * kChunk + channel], line.values);
  };
  int64_t channel = 0;
  for (; kRows > 3 && kRows <= kTileRows && channel + kQuad <= channels; channel += kQuad) {
#pragma GCC unroll 4
    for (int i = 0; i < kQuad; ++i) add_products(channel + i);
  }
  for (; channel < channels; ++channel) add_products(channel);
  tile.store(sums, tile.kWidth);
}

// A tile has one panel, so with more registers it grows taller.
constexpr int64_t kMostRows = kTileRows * vec::kPanelsInTile;

/// Indexed by rows - 1.
template <int kVectors>
constexpr auto kMultiplyTile = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{multiply_tile<kIndex + 1, kVectors>...};
}(std::make_integer_sequence<int, kMostRows>());

void multiply(const PanelProduct& product) {
  HWY_ALIGN float factors[kPoints * kPointWeights];
  const auto transform = product.term == Term::kSum          ? transform_weights<Term::kSum>
                         : product.term == Term::kDifference ? transform_weights<Term::kDifference>
                                                             : transform_weights<Term::kUpper>;
  transform(product.weights + taps_of(product.term).begin * product.tap_stride, product.tap_stride,
            product.channels * product.width, factors);

  const auto& by_rows = product.width == kLanes ? kMultiplyTile<1> : kMultiplyTile<kPanelVectors>;
  const int64_t tiles = divide_up(product.patches, kMostRows);
  const int64_t least_rows = product.patches / tiles;
  const int64_t longer_tiles = product.patches % tiles;
  Prefetcher prefetcher(product, kPoints * tiles);
  int64_t row = 0;
  for (int64_t point = 0; point < kPoints; ++point) {
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t rows = least_rows + (tile < longer_tiles ? 1 : 0);
      prefetcher.fetch_some();
      by_rows[rows - 1](product.inputs + row * kChunk, factors + point * kPointWeights, product.channels,
                        product.sums + row * product.width, product.adds);
      row += rows;
    }
  }
}

void butterfly(float* first, float* second, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats a = load(first + i);
    const Floats b = load(second + i);
    store((a + b) * splat(0.5F), first + i);
    store((a - b) * splat(0.5F), second + i);
  }
}

void transform_sums(const float* sums, int64_t patches, int64_t width, Interval some, float* results,
                    ptrdiff_t result_stride) {
  // Each point's weight is 1 over the product of its distances from the other finite points.
  constexpr float kAtZero = 1 / (kA2 * kB2);
  constexpr float kAtA = 1 / (2 * kA2 * (kA2 - kB2));
  constexpr float kAtB = 1 / (2 * kB2 * (kB2 - kA2));
  for (int64_t patch = some.begin; patch < some.end; ++patch, results += kResultColumns * result_stride) {
    for (int64_t i = 0; i < width; i += kLanes) {
      const auto at = [&](int point) HWY_ATTR { return load(sums + (point * patches + patch) * width + i); };
      const Floats even_a = (at(1) + at(2)) * splat(kAtA);
      const Floats even_b = (at(3) + at(4)) * splat(kAtB);
      const Floats odd_a = (at(1) - at(2)) * splat(kAtA * kA);
      const Floats odd_b = (at(3) - at(4)) * splat(kAtB * kB);
      const Floats first = times_plus(kAtZero, at(0), even_a + even_b);
      const Floats last = times_plus(kA2, odd_a, times_plus(kB2, odd_b, at(5)));
      store(first, results + i);
      store(odd_a + odd_b, results + result_stride + i);
      store(times_plus(kA2, even_a, even_b * splat(kB2)), results + 2 * result_stride + i);
      store(last, results + 3 * result_stride + i);
    }
  }
}

}  // namespace

const winograd::Kernels* winograd_for_target() {
  static constexpr winograd::Kernels kKernels{transform_inputs, multiply, butterfly, transform_sums};
  return &kKernels;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(winograd_for_target);

const winograd::Kernels& winograd::Kernels::get() { return *HWY_DYNAMIC_DISPATCH(winograd_for_target)(); }

}  // namespace inlay::cpu
#endif
