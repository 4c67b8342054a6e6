#include "products/dot_stencil.h"

#include "gathered/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/dot_stencil.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"
#include "products/dots-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Dot = vec::NativeDot;
using vec::IntegerTag;
using vec::kLanes;
using vec::Words;

constexpr int64_t kTapsInWord = DotStencil::kTapsInWord;

HWY_INLINE Words load_words(const float* from) {
  return hn::BitCast(IntegerTag(), hn::LoadU(vec::Tag(), from));
}

template <class Tag>
HWY_INLINE void store_words(Tag tag, hn::Vec<hn::RebindToSigned<Tag>> words, float* to) {
  hn::StoreU(hn::BitCast(tag, words), tag, to);
}

void spread(const DotStencil::Row& shared, float* target) {
  // No store can alias a local copy, so the compiler need not reload its fields.
  const DotStencil::Row row = shared;
  vec::for_vectors(row.channels, [&](auto tag, int64_t channel) HWY_ATTR {
    const hn::RebindToSigned<decltype(tag)> integers;
    const auto flip = hn::Set(integers, (row.is_unsigned ? 0 : 0x80) ^ Dot::kInputShift);
    const auto padding = hn::Set(integers, row.zero_point ^ Dot::kInputShift);
    auto words = hn::Zero(integers);
    int64_t position = row.length;
    const auto push = [&](auto byte) HWY_ATTR {
      words = hn::Or(hn::ShiftLeft<8>(words), byte);
      store_words(tag, words, target + position * row.stride + channel);
    };
    while (position > row.inside.end) --position, push(padding);
#pragma GCC unroll 2
    while (position > row.inside.begin) {
      --position;
      push(hn::Xor(vec::load_integers(tag, row.source.row<uint8_t>(position - row.inside.begin) + channel),
                   flip));
    }
    while (position > 0) --position, push(padding);
  });
}

void pack_weights(float* weights, int64_t lines, int64_t taps, ptrdiff_t stride, int32_t zero_point,
                  int32_t* offsets) {
  for (int64_t channel = 0; channel < stride; channel += kLanes) {
    Words sums = hn::Zero(IntegerTag());
    for (float* line = weights + channel; line < weights + lines * taps * stride; line += taps * stride) {
      for (int64_t first = 0; first < taps; first += kTapsInWord) {
        Words words = hn::Zero(IntegerTag());
        for (int64_t tap = std::min(first + kTapsInWord, taps); tap-- > first;) {
          const Words codes = vec::whole_to_integers(vec::Tag(), hn::LoadU(vec::Tag(), line + tap * stride));
          words = hn::Or(hn::ShiftLeft<8>(words), hn::And(codes, hn::Set(IntegerTag(), 0xff)));
          sums = sums + codes;
        }
        store_words(vec::Tag(), words, line + first / kTapsInWord * stride);
      }
    }
    const Words excess = sums * hn::Set(IntegerTag(), zero_point - Dot::kInputShift);
    hn::StoreU(hn::LoadU(IntegerTag(), offsets + channel) - excess, IntegerTag(), offsets + channel);
  }
}

template <int kPositions>
HWY_INLINE void reduce_tile(const StencilLine& line, int64_t position, int64_t channel) {
  Words sums[kPositions];
#pragma GCC unroll 8
  for (int i = 0; i < kPositions; ++i) sums[i] = hn::Zero(IntegerTag());
  const ptrdiff_t step = line.slide.step * line.slide.stride;
  for (const TapLine& at : line.lines) {
    const float* inputs = line.input + at.input_offset + position * step + channel;
    for (int64_t word = 0; word < line.slide.taps; ++word, inputs += kTapsInWord * line.slide.stride) {
      const Words weights = load_words(line.weights + at.weight_offset + word * line.weight_stride + channel);
#pragma GCC unroll 8
      for (int i = 0; i < kPositions; ++i)
        sums[i] = Dot::add(sums[i], load_words(inputs + i * step), weights);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kPositions; ++i)
    store_words(vec::Tag(), sums[i],
                line.destination.data + (position + i) * line.destination.row_stride + channel);
}

void reduce(const StencilLine& shared) {
  const StencilLine line = shared;
  for (int64_t channel = 0; channel < line.channels; channel += kLanes) {
    int64_t position = 0;
    for (; position + kStencilPositions <= line.positions.end; position += kStencilPositions)
      reduce_tile<kStencilPositions>(line, position, channel);
    for (; position < line.positions.end; ++position) reduce_tile<1>(line, position, channel);
  }
}

}  // namespace

const DotStencil* dot_stencil_for_target() {
  static constexpr DotStencil kStencil{spread, pack_weights, reduce};
  return Dot::kPasses == 1 ? &kStencil : nullptr;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(dot_stencil_for_target);

const DotStencil* DotStencil::get() {
  return gathered::IntegerTiles::get().is_native ? HWY_DYNAMIC_DISPATCH(dot_stencil_for_target)() : nullptr;
}

}  // namespace inlay::cpu
#endif
