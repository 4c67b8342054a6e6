#include "tile_kernels.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tile_kernels.cpp"
#include <hwy/foreach_target.h>

#include "vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Elsewhere Highway's masked loads and stores touch the whole vector.
constexpr bool kHasMaskedAccess = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

// The first `count` lanes alone.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_some(const float* from, size_t count) {
  if constexpr (kHasMaskedAccess) return hn::MaskedLoad(hn::FirstN(Tag(), count), Tag(), from);
  float lanes[hn::MaxLanes(Tag())];
  for (size_t i = 0; i < std::size(lanes); ++i) lanes[i] = from[std::min(i, count - 1)];
  return hn::LoadU(Tag(), lanes);
}

template <class Tag>
HWY_INLINE void store_some(hn::Vec<Tag> values, float* to, size_t count) {
  if constexpr (kHasMaskedAccess) return hn::BlendedStore(values, hn::FirstN(Tag(), count), Tag(), to);
  float lanes[hn::MaxLanes(Tag())];
  hn::StoreU(values, Tag(), lanes);
  std::copy_n(lanes, count, to);
}

// Every loop over a tile is unrolled, since only then does the compiler keep it in registers.
// In a ragged tile each row's last vector has only `last_lanes` elements in memory.
template <class Tag, int kRows, int kVectors, bool kIsRagged = false>
struct Tile {
  using Vector = hn::Vec<Tag>;
  static constexpr ptrdiff_t kLanes = hn::MaxLanes(Tag());
  static constexpr int kCount = kRows * kVectors;

  size_t last_lanes = kLanes;
  Vector values[kCount];

  static constexpr bool is_cut(int i) { return kIsRagged && i % kVectors == kVectors - 1; }

  /// What goes with `values[i]` of a matrix in memory.
  HWY_INLINE Vector read(int i, const float* corner, ptrdiff_t row_stride, ptrdiff_t vector_stride) const {
    const float* const from = corner + i / kVectors * row_stride + i % kVectors * vector_stride;
    return is_cut(i) ? load_some<Tag>(from, last_lanes) : hn::LoadU(Tag(), from);
  }

  HWY_INLINE void fill(float value) {
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) values[i] = hn::Set(Tag(), value);
  }

  HWY_INLINE void load(const float* corner, ptrdiff_t row_stride) {
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) values[i] = read(i, corner, row_stride, kLanes);
  }

  HWY_INLINE void store(float* corner, ptrdiff_t row_stride) const {
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) {
      float* const to = corner + i / kVectors * row_stride + i % kVectors * kLanes;
      is_cut(i) ? store_some<Tag>(values[i], to, last_lanes) : hn::StoreU(values[i], Tag(), to);
    }
  }

  template <Link::Action kAction>
  HWY_INLINE void apply(const float* operands, ptrdiff_t row_stride, ptrdiff_t vector_stride) {
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) {
      const Vector operand = read(i, operands, row_stride, vector_stride);
      if constexpr (kAction == Link::Action::kAdd) values[i] = values[i] + operand;
      if constexpr (kAction == Link::Action::kSubtract) values[i] = values[i] - operand;
      if constexpr (kAction == Link::Action::kMultiply) values[i] = values[i] * operand;
      if constexpr (kAction == Link::Action::kAtLeast) values[i] = vec::at_least(values[i], operand);
      if constexpr (kAction == Link::Action::kAtMost) values[i] = vec::at_most(values[i], operand);
    }
  }

  HWY_INLINE void deliver(const Destination& destination, int64_t row, int64_t column) {
    using enum Link::Action;
    for (const Link& link : destination.links) {
      const float* operands = link.repeated_constant.data();
      ptrdiff_t row_stride = 0;
      ptrdiff_t vector_stride = 0;
      if (link.slot != Link::kConstant) {
        row_stride = destination.block->rows.strides[link.slot] >> 2;
        vector_stride = kLanes;
        operands =
            reinterpret_cast<const float*>(destination.block->origin[link.slot]) + row * row_stride + column;
      }
      switch (link.action) {
        case kAdd: apply<kAdd>(operands, row_stride, vector_stride); break;
        case kSubtract: apply<kSubtract>(operands, row_stride, vector_stride); break;
        case kMultiply: apply<kMultiply>(operands, row_stride, vector_stride); break;
        case kAtLeast: apply<kAtLeast>(operands, 0, 0); break;
        case kAtMost: apply<kAtMost>(operands, 0, 0); break;
      }
    }
    store(destination.data + row * destination.row_stride + column, destination.row_stride);
  }
};

// The sums of the tile at `column`, which may be several panels wide.
template <int kRows, int kVectors>
HWY_INLINE void sum_products(Tile<vec::Tag, kRows, kVectors>& sums, const ProductTile& tile, int64_t column,
                             const float* weights) {
  tile.partial_sums ? sums.load(tile.partial_sums + column, tile.sums_per_row) : sums.fill(0);
  const ptrdiff_t channel_stride = tile.channel_stride;
  const ptrdiff_t weight_stride = tile.weight_stride;
  const ptrdiff_t panel_stride = tile.panel_stride;
  const ptrdiff_t prefetch_step = tile.prefetch_step;
  // As a number, since it may lie past the weights' end.
  intptr_t upcoming = reinterpret_cast<intptr_t>(weights) + tile.prefetch_distance;
  for (const TapRows& tap : tile.taps) {
    const float* rows[kRows];
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) rows[row] = tap[row];
    const float* const end = weights + tile.channels * weight_stride;
    ptrdiff_t channel = 0;
    do {
      if constexpr (kVectors <= kPanelVectors)
        __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
      upcoming += prefetch_step;
#pragma GCC unroll 16
      for (int i = 0; i < kRows * kVectors; ++i) {
        const int vector = i % kVectors;
        const float* const factors =
            weights + vector / kPanelVectors * panel_stride + vector % kPanelVectors * vec::kLanes;
        sums.values[i] = hn::MulAdd(vec::splat(rows[i / kVectors][channel]), hn::LoadU(vec::Tag(), factors),
                                    sums.values[i]);
      }
      channel += channel_stride;
      weights += weight_stride;
    } while (weights != end);
  }
}

template <int kRows, int kVectors>
void multiply(const ProductTile& tile) {
  constexpr int64_t kWidth = kVectors * vec::kLanes;
  int64_t column = tile.first_column;
  ptrdiff_t panel = 0;
  // So few rows wait for the weights, which main memory gives faster in several streams than in one.
  if constexpr (kRows <= 2 && kVectors == kPanelVectors) {
    constexpr int kPanels = kStreamedPanels / kRows;
    for (; column + kPanels * kWidth <= tile.end_column; column += kPanels * kWidth) {
      Tile<vec::Tag, kRows, kPanels * kVectors> sums;
      sum_products(sums, tile, column, tile.weights + panel);
      sums.deliver(tile.destination, 0, column);
      panel += kPanels * tile.panel_stride;
    }
  }
  for (; column < tile.end_column; column += kWidth, panel += tile.panel_stride) {
    Tile<vec::Tag, kRows, kVectors> sums;
    sum_products(sums, tile, column, tile.weights + panel);
    if (vec::kLanes == 1 || column + kWidth <= tile.end_column) {
      sums.deliver(tile.destination, 0, column);
      continue;
    }
    Tile<vec::Tag, kRows, kVectors, true> ragged;
    ragged.last_lanes = static_cast<size_t>(tile.end_column % vec::kLanes);
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) ragged.values[i] = sums.values[i];
    ragged.deliver(tile.destination, 0, column);
  }
}

template <Reduction kReduction, class Tag, int kRows, int kVectors, bool kIsRagged = false>
HWY_INLINE void reduce_tile(const StencilTile& tile, int64_t position, int64_t channel) {
  using Results = Tile<Tag, kRows, kVectors, kIsRagged>;
  const ptrdiff_t position_stride = tile.position_stride;
  const ptrdiff_t corner = tile.input_offset + position * position_stride + channel * tile.channel_stride;
  Results results;
  Tile<Tag, 1, kVectors, kIsRagged> factors;
  results.last_lanes = factors.last_lanes = static_cast<size_t>(tile.channels - channel);
  // A window of padding alone has the lowest finite value as its maximum.
  const float least = tile.lines.empty() ? std::numeric_limits<float>::lowest() : -vec::kInfinity;
  results.fill(kReduction == Reduction::kMax ? least : 0);
  for (const TapLine& line : tile.lines) {
    for (int64_t tap = 0; tap < tile.taps_in_line; ++tap) {
      const float* const inputs = tile.input + (corner + line.input_offset + tap * tile.tap_stride);
      if constexpr (kReduction == Reduction::kWeightedSum) {
        factors.load(
            tile.weights + tile.weight_offset + channel + line.weight_offset + tap * tile.weight_stride, 0);
      }
#pragma GCC unroll 16
      for (int i = 0; i < Results::kCount; ++i) {
        const auto input = results.read(i, inputs, position_stride, Results::kLanes);
        auto& result = results.values[i];
        if constexpr (kReduction == Reduction::kWeightedSum) {
          result = hn::MulAdd(input, factors.values[i % kVectors], result);
        } else {
          result = kReduction == Reduction::kMax ? vec::maximum(result, input) : result + input;
        }
      }
    }
  }
  if constexpr (kReduction == Reduction::kMean) {
#pragma GCC unroll 16
    for (auto& result : results.values) result = result / hn::Set(Tag(), tile.divisor);
  }
  results.deliver(tile.destination, position, channel);
}

template <Reduction kReduction, class Tag, int kRows, int kVectors>
HWY_NOINLINE void reduce_channels(const StencilTile& tile, int64_t position) {
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= tile.channels; channel += kVectors * kLanes) {
    reduce_tile<kReduction, Tag, kRows, kVectors>(tile, position, channel);
  }
  for (; kVectors > 1 && channel + kLanes <= tile.channels; channel += kLanes) {
    reduce_tile<kReduction, Tag, kRows, 1>(tile, position, channel);
  }
  if (kLanes > 1 && channel < tile.channels)
    reduce_tile<kReduction, Tag, kRows, 1, true>(tile, position, channel);
}

template <Reduction kReduction>
void reduce_positions(const StencilTile& tile) {
  using OneLane = hn::CappedTag<float, 1>;
  const bool has_vectors = tile.channel_stride == 1;
  int64_t position = 0;
  for (; position + 4 <= tile.positions; position += 4) {
    (has_vectors ? reduce_channels<kReduction, vec::Tag, 4, 2>
                 : reduce_channels<kReduction, OneLane, 4, 1>)(tile, position);
  }
  for (; position < tile.positions; ++position) {
    (has_vectors ? reduce_channels<kReduction, vec::Tag, 1, 4>
                 : reduce_channels<kReduction, OneLane, 1, 1>)(tile, position);
  }
}

void reduce(Reduction reduction, const StencilTile& tile) {
  switch (reduction) {
    case Reduction::kWeightedSum: return reduce_positions<Reduction::kWeightedSum>(tile);
    case Reduction::kMean: return reduce_positions<Reduction::kMean>(tile);
    case Reduction::kMax: return reduce_positions<Reduction::kMax>(tile);
  }
}

template <int kRows>
constexpr std::array kMultiplyRows{multiply<kRows, 1>, multiply<kRows, 2>};

}  // namespace

const TileKernels* kernels_for_target() {
  static constexpr TileKernels kKernels{vec::kLanes,
                                        {kMultiplyRows<1>, kMultiplyRows<2>, kMultiplyRows<3>,
                                         kMultiplyRows<4>, kMultiplyRows<5>, kMultiplyRows<6>},
                                        reduce};
  return &kKernels;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(kernels_for_target);

const TileKernels& tile_kernels() { return *HWY_DYNAMIC_DISPATCH(kernels_for_target)(); }

}  // namespace inlay::cpu
#endif
