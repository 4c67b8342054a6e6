#include "products/stencil_kernels.h"

#include <algorithm>
#include <bit>

#include "rows/long_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/stencil_kernels.cpp"
#include <hwy/foreach_target.h>

#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using enum Reduction;

constexpr int kPositions = kStencilPositions;

template <class Tag>
using Results = vec::Tile<Tag, kPositions, 1>;

template <Reduction kReduction, class V>
HWY_INLINE V join(V result, V input, V weight) {
  if constexpr (kReduction == kWeightedSum) return hn::MulAdd(input, weight, result);
  return kReduction == kMax ? vec::maximum(result, input) : result + input;
}

template <Reduction kReduction, class Tag>
HWY_INLINE hn::Vec<Tag> load_weight(const float* weights, ptrdiff_t offset) {
  return kReduction == kWeightedSum ? hn::LoadU(Tag(), weights + offset) : hn::Zero(Tag());
}

// The taps of a tile's windows on any slide.
class AnyTaps {
 public:
  static constexpr bool kNeedsWholeTiles = false;

  HWY_INLINE AnyTaps(const Slide& slide, int64_t position) : slide_(slide), start_(slide.start(position)) {}

  template <Reduction kReduction, class Tag>
  HWY_INLINE void reduce(Results<Tag>& results, const StencilLine& line, TapLine at) const {
    reduce<kReduction, Tag>(results, line, at, {0, slide_.taps});
  }

  template <Reduction kReduction, class Tag>
  HWY_INLINE void reduce(Results<Tag>& results, const StencilLine& line, TapLine at, Interval taps) const {
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      const auto weight =
          load_weight<kReduction, Tag>(line.weights, at.weight_offset + tap * line.weight_stride);
#pragma GCC unroll 8
      for (int i = 0; i < kPositions; ++i) {
        const int64_t index = start_ + tap * slide_.dilation + i * slide_.step;
        if (!is_index(index, slide_.extent)) continue;
        const auto input = hn::LoadU(Tag(), line.input + (at.input_offset + index * slide_.stride));
        results.values[i] = join<kReduction>(results.values[i], input, weight);
      }
    }
  }

 private:
  Slide slide_;
  int64_t start_;
};

// For the means of windows with more taps than a section of a sum.
struct ManyTaps : AnyTaps {
  HWY_INLINE ManyTaps(const Slide& slide, int64_t position) : AnyTaps(slide, position) {}

  // Each section ends with a carry. What that leaves is the start of the next.
  template <class Tag>
  HWY_INLINE void sum(Results<Tag>& carried, const StencilLine& line, ptrdiff_t channel_offset) const {
    Results<Tag> section;
    section.fill(0);
    for (const TapLine& at : line.lines) {
      for (int64_t tap = 0; tap < line.slide.taps; tap += kSectionTerms) {
        reduce<kMean, Tag>(section, line, {at.input_offset + channel_offset},
                           {tap, std::min(tap + kSectionTerms, line.slide.taps)});
        section.for_each(1, kPositions, [&](hn::Vec<Tag>& rest, ptrdiff_t i) HWY_ATTR {
          const auto total = carried.values[i] + rest;
          rest = hn::IfThenElseZero(hn::IsFinite(total), rest - (total - carried.values[i]));
          carried.values[i] = total;
        });
      }
    }
  }
};

// For several groups in a vector. Their inputs are loaded together, and spread to each group's lanes in turn.
class GroupedTaps {
 public:
  static constexpr bool kNeedsWholeTiles = false;

  HWY_INLINE GroupedTaps(const Slide& slide, int64_t position)
      : slide_(slide), start_(slide.start(position)) {}

  HWY_INLINE void sum(Results<vec::Tag>& sums, const StencilLine& line, int64_t channel) const {
    const vec::IntegerTag integers;
    const int shift = std::countr_zero(static_cast<uint64_t>(line.group.results));
    const int64_t wanted = (channel >> shift) * line.group.inputs;
    const int64_t first = std::min(wanted, line.input_channels - vec::kLanes);
    const auto first_sources = hn::ShiftRightSame(hn::Iota(integers, 0), shift) *
                                   hn::Set(integers, static_cast<int32_t>(line.group.inputs)) +
                               hn::Set(integers, static_cast<int32_t>(wanted - first));
    for (const TapLine& at : line.lines) {
      const float* weights = line.weights + at.weight_offset + channel;
      for (int64_t tap = 0; tap < slide_.taps; ++tap) {
        Results<vec::Tag> inputs;
        inputs.for_each(slide_.step, kPositions, [&](vec::Floats& input, ptrdiff_t distance) HWY_ATTR {
          const int64_t index = start_ + tap * slide_.dilation + distance;
          input = is_index(index, slide_.extent)
                      ? vec::load(line.input + (at.input_offset + index * slide_.stride + first))
                      : vec::splat(0);
        });
        auto sources = first_sources;
        for (int64_t input = 0; input < line.group.inputs; ++input, weights += line.weight_stride) {
          const auto lanes = hn::IndicesFromVec(vec::Tag(), sources);
          const vec::Floats weight = vec::load(weights);
          sums.for_each(1, kPositions, [&](vec::Floats& sum, ptrdiff_t i) HWY_ATTR {
            sum = hn::MulAdd(hn::TableLookupLanes(inputs.values[i], lanes), weight, sum);
          });
          sources = sources + hn::Set(integers, 1);
        }
      }
    }
  }

 private:
  Slide slide_;
  int64_t start_;
};

// With these constants and no dilation, an input is loaded once for all the windows that hold it. Only the
// ends of a tile's span may be padding.
template <int kTaps, int kStep>
class SharedTaps {
 public:
  static constexpr bool kNeedsWholeTiles = true;

  static bool suits(const Slide& slide) {
    return slide.taps == kTaps && slide.step == kStep && slide.dilation == 1 &&
           slide.origin >= -kMostPadding &&
           slide.start(slide.positions - 1) + kTaps <= slide.extent + kMostPadding;
  }

  HWY_INLINE SharedTaps(const Slide& slide, int64_t position)
      : first_(slide.start(position) * slide.stride),
        stride_(slide.stride),
        inside_(index_bits(slide.start(position), kSpan, slide.extent)) {}

  template <Reduction kReduction, class Tag>
  HWY_INLINE void reduce(Results<Tag>& results, const StencilLine& line, TapLine at) const {
    hn::Vec<Tag> weights[kTaps];
#pragma GCC unroll 8
    for (int tap = 0; tap < kTaps; ++tap)
      weights[tap] = load_weight<kReduction, Tag>(line.weights, at.weight_offset + tap * line.weight_stride);
    // An integer rather than a pointer, since it points outside the input where that is padded.
    intptr_t address = reinterpret_cast<intptr_t>(line.input) + (at.input_offset + first_) * kBytes;

#pragma GCC unroll 32
    for (int index = 0; index < kSpan; ++index, address += stride_ * kBytes) {
      // Keeps the compiler from working out every address beforehand, and spilling them.
      asm("" : "+r"(address));
      if ((index < kMostPadding || index >= kSpan - kMostPadding) && (inside_ >> index & 1) == 0) continue;
      const auto input = hn::LoadU(Tag(), reinterpret_cast<const float*>(address));
#pragma GCC unroll 8
      for (int i = 0; i < kPositions; ++i) {
        const int tap = index - i * kStep;
        if (tap >= 0 && tap < kTaps)
          results.values[i] = join<kReduction>(results.values[i], input, weights[tap]);
      }
    }
  }

 private:
  static constexpr int kSpan = (kPositions - 1) * kStep + kTaps;
  static constexpr int kMostPadding = kTaps / 2;
  static constexpr ptrdiff_t kBytes = sizeof(float);

  ptrdiff_t first_;
  ptrdiff_t stride_;
  /// A bit for each input of the span that is no padding.
  uint32_t inside_;
};

template <Reduction kReduction, class Tag, class Taps>
HWY_INLINE void reduce_tile(const StencilLine& line, const Taps& taps, int64_t row, int64_t rows,
                            int64_t channel) {
  Results<Tag> results;
  results.fill(0);
  if constexpr (kReduction == kMax) {
    results.for_each(1, rows, [&](hn::Vec<Tag>& most, ptrdiff_t i) HWY_ATTR {
      most = hn::Set(Tag(), line.pool_terms[row + i]);
    });
  }
  if constexpr (std::is_same_v<Taps, ManyTaps>) {
    taps.sum(results, line, channel * line.channel_stride);
  } else if constexpr (std::is_same_v<Taps, GroupedTaps>) {
    taps.sum(results, line, channel);
  } else {
    for (const TapLine& at : line.lines) {
      taps.template reduce<kReduction, Tag>(
          results, line, {at.input_offset + channel * line.channel_stride, at.weight_offset + channel});
    }
  }
  if constexpr (kReduction == kMean) {
    results.for_each(1, rows, [&](hn::Vec<Tag>& sum, ptrdiff_t i) HWY_ATTR {
      sum = sum / hn::Set(Tag(), line.pool_terms[row + i]);
    });
  }
  results.deliver(line.destination, row, channel, rows);
}

template <Reduction kReduction, class Tag, class Taps>
HWY_NOINLINE void reduce_line(const StencilLine& shared) {
  // No store can alias a local copy, so the compiler need not reload its fields.
  const StencilLine line = shared;
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  const int64_t last_vector = line.channels - kLanes;
  const int64_t count = line.positions.size();
  if constexpr (Taps::kNeedsWholeTiles) {
    if (count < kPositions) return reduce_line<kReduction, Tag, AnyTaps>(line);
  }
  // The last tile, and the last vector, may overlap the one before.
  for (int64_t done = 0; done < count; done += kPositions) {
    const int64_t row = Taps::kNeedsWholeTiles ? std::min(done, count - kPositions) : done;
    const int64_t rows = Taps::kNeedsWholeTiles ? kPositions : std::min<int64_t>(kPositions, count - row);
    const Taps taps(line.slide, line.positions.begin + row);
    for (int64_t channel = 0; channel < line.channels; channel += kLanes)
      reduce_tile<kReduction, Tag>(line, taps, row, rows, std::min(channel, last_vector));
  }
}

// How many vectors of neighbouring windows are reduced at once, since each one's taps wait for each other.
constexpr int kNeighbourVectors = 4;
using Neighbours = vec::Tile<vec::Tag, kNeighbourVectors, 1>;
using NeighbourRows = std::array<int64_t, kNeighbourVectors>;

// Vectors of windows that lie side by side in one channel, and hold no padding on the last slide.
template <Reduction kReduction>
HWY_INLINE void reduce_neighbours(Neighbours& results, const StencilLine& line, const NeighbourRows& rows,
                                  int64_t channel) {
  results.for_each(1, kNeighbourVectors, [&](vec::Floats& result, ptrdiff_t i) HWY_ATTR {
    result = kReduction == kMax ? vec::load(line.pool_terms + rows[i]) : vec::splat(0);
  });
  const ptrdiff_t first = channel * line.channel_stride + line.slide.start(line.positions.begin);
  for (const TapLine& at : line.lines) {
    for (int64_t tap = 0; tap < line.slide.taps; ++tap) {
      const float weight = kReduction == kWeightedSum
                               ? line.weights[at.weight_offset + tap * line.weight_stride + channel]
                               : 0;
      const ptrdiff_t offset = first + at.input_offset + tap * line.slide.dilation;
      results.for_each(1, kNeighbourVectors, [&](vec::Floats& result, ptrdiff_t i) HWY_ATTR {
        result = join<kReduction>(result, vec::load(line.input + (offset + rows[i])), vec::splat(weight));
      });
    }
  }
}

[[maybe_unused]] HWY_INLINE void deliver_neighbours(vec::Floats results, const Destination& destination,
                                                    int64_t row, int64_t channel) {
  const auto has_data = [](const Destination::Operand& operand) { return operand.data != nullptr; };
  if (destination.row_stride == 1 && !destination.bounds &&
      std::ranges::none_of(destination.operands, has_data))
    return vec::store(results, destination.data + row + channel);
  HWY_ALIGN float values[vec::kLanes];
  vec::store(results, values);
  vec::Tile<vec::OneLane, vec::kLanes, 1> column;
  column.load(values, 1);
  column.deliver(destination, row, channel);
}

// For too few channels to fill a vector. The windows at the ends are reduced one by one.
template <Reduction kReduction>
HWY_NOINLINE void reduce_along_line(const StencilLine& shared) {
  const StencilLine line = shared;
  const Interval interior = line.slide.interior();
  const int64_t count = line.positions.size();
  const int64_t begin = std::max<int64_t>(interior.begin - line.positions.begin, 0);
  const int64_t end = std::min(interior.end - line.positions.begin, count);
  if (end - begin < vec::kLanes) return reduce_line<kReduction, vec::OneLane, AnyTaps>(line);
  for (int64_t channel = 0; channel < line.channels; ++channel) {
    for (int64_t done = begin; done < end; done += kNeighbourVectors * vec::kLanes) {
      NeighbourRows rows;
      for (int i = 0; i < kNeighbourVectors; ++i)
        rows[i] = std::min(done + i * vec::kLanes, end - vec::kLanes);
      Neighbours results;
      reduce_neighbours<kReduction>(results, line, rows, channel);
      HWY_ALIGN float values[kNeighbourVectors * vec::kLanes];
      results.store(values, vec::kLanes);
      for (int i = 0; i < kNeighbourVectors && done + i * vec::kLanes < end; ++i) {
        const vec::Floats result = vec::load(values + i * vec::kLanes);
        deliver_neighbours(kReduction == kMean ? result / vec::load(line.pool_terms + rows[i]) : result,
                           line.destination, rows[i], channel);
      }
    }
    for (const Interval edge : {Interval{0, begin}, Interval{end, count}}) {
      for (int64_t row = edge.begin; row < edge.end; row += kPositions) {
        reduce_tile<kReduction, vec::OneLane>(line, AnyTaps(line.slide, line.positions.begin + row), row,
                                              std::min<int64_t>(kPositions, edge.end - row), channel);
      }
    }
  }
}

template <Reduction kReduction, class General, class... Usual>
StencilKernel choose(const StencilLine& line) {
  using FewLanes = hn::CappedTag<float, 4>;
  if (line.channel_stride != 1 || line.channels < vec::kLanes) {
    if constexpr (std::is_same_v<General, AnyTaps> && vec::kLanes > 1) {
      if (line.slide.stride == 1 && line.slide.step == 1) return reduce_along_line<kReduction>;
      if (line.channel_stride == 1 && line.channels >= 4) return reduce_line<kReduction, FewLanes, AnyTaps>;
    }
    return reduce_line<kReduction, vec::OneLane, General>;
  }
  StencilKernel kernel = reduce_line<kReduction, vec::Tag, General>;
  // The `SharedTaps` kernels take much code, and few CPUs have nothing better than SSE4.
  if constexpr (vec::kLanes > 1 && HWY_TARGET != HWY_SSE4)
    ((kernel = Usual::suits(line.slide) ? reduce_line<kReduction, vec::Tag, Usual> : kernel), ...);
  return kernel;
}

}  // namespace

StencilKernel stencil_for_target(Reduction reduction, const StencilLine& line) {
  switch (reduction) {
    case kMean:
      return line.window_taps > kSectionTerms
                 ? choose<kMean, ManyTaps>(line)
                 : choose<kMean, AnyTaps, SharedTaps<3, 1>, SharedTaps<3, 2>>(line);
    case kMax: return choose<kMax, AnyTaps, SharedTaps<2, 2>, SharedTaps<3, 1>, SharedTaps<3, 2>>(line);
    case kWeightedSum: break;
  }
  if (line.group.results > 1) return reduce_line<kWeightedSum, vec::Tag, GroupedTaps>;
  return choose<kWeightedSum, AnyTaps, SharedTaps<3, 1>, SharedTaps<3, 2>, SharedTaps<5, 1>, SharedTaps<5, 2>,
                SharedTaps<7, 1>, SharedTaps<7, 2>>(line);
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(stencil_for_target);

StencilKernel find_stencil_kernel(Reduction reduction, const StencilLine& line) {
  return HWY_DYNAMIC_DISPATCH(stencil_for_target)(reduction, line);
}

}  // namespace inlay::cpu
#endif
