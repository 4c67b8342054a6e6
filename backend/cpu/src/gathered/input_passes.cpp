#include <bit>
#include <cstring>

#include "gathered/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gathered/input_passes.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using gathered::InputBlock;
using vec::IntegerTag;
using vec::kLanes;

// With the widest vectors that a row holds. The last may overlap the one before.
template <size_t kMost>
HWY_INLINE void copy_by_vectors(const Plane from, const Plane to, int64_t rows, int64_t count, uint8_t flip) {
  const hn::CappedTag<uint8_t, kMost> tag;
  constexpr int64_t kBytes = hn::MaxLanes(tag);
  if constexpr (kBytes > 1) {
    if (count < kBytes) return copy_by_vectors<kBytes / 2>(from, to, rows, count, flip);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const auto copy = [&](int64_t i) HWY_ATTR {
      hn::StoreU(hn::Xor(hn::LoadU(tag, from.row<uint8_t>(row) + i), hn::Set(tag, flip)), tag,
                 to.row<uint8_t>(row) + i);
    };
    for (int64_t i = 0; i < count - kBytes; i += kBytes) copy(i);
    copy(count - kBytes);
  }
}

void copy_bytes(const Plane& from, const Plane& to, int64_t rows, int64_t count, uint8_t flip) {
  copy_by_vectors<64>(from, to, rows, count, flip);
}

void add_rows(const Plane& inputs, int64_t rows, int64_t count, int32_t* totals) {
  const hn::ScalableTag<uint8_t> bytes;
  const hn::ScalableTag<uint64_t> wide;
  constexpr int64_t kBytes = hn::MaxLanes(bytes);
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* const values = inputs.row<uint8_t>(row);
    auto sums = hn::Zero(wide);
    int64_t i = 0;
    for (; i + kBytes <= count; i += kBytes) sums = sums + hn::SumsOf8(hn::LoadU(bytes, values + i));
    uint64_t sum = hn::GetLane(hn::SumOfLanes(wide, sums));
    for (; i < count; ++i) sum += values[i];
    totals[row] = static_cast<int32_t>(static_cast<uint64_t>(totals[row]) + sum);
  }
}

void quantize(const float* values, int64_t blocks, InputBlock* target) {
  constexpr float kHighest = 127;
  for (InputBlock& block : std::span(target, static_cast<size_t>(blocks))) {
    // As an integer NaN is the largest magnitude, and so reaches the scale and the results.
    auto magnitudes = hn::Zero(IntegerTag());
    for (int64_t i = 0; i < InputBlock::kSize; i += kLanes)
      magnitudes = hn::Max(magnitudes, hn::BitCast(IntegerTag(), hn::Abs(hn::LoadU(vec::Tag(), values + i))));
    const auto largest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(IntegerTag(), magnitudes)));
    block.scale = largest / kHighest;
    const vec::Floats factor = vec::splat(largest > 0x1p-120F ? kHighest / largest : 0);

    auto sums = hn::Zero(IntegerTag());
    using Bytes = int8_t __attribute__((vector_size(16)));
    Bytes in_order[InputBlock::kSize / sizeof(Bytes)];
    for (int64_t i = 0; i < InputBlock::kSize; i += kLanes, values += kLanes) {
      const auto codes =
          vec::round_to_code(vec::Tag(), hn::LoadU(vec::Tag(), values) * factor, vec::splat(0));
      sums = sums + codes;
      vec::store_integers(vec::Tag(), codes, reinterpret_cast<int8_t*>(in_order) + i);
    }
    block.sum_of_codes = static_cast<float>(hn::GetLane(hn::SumOfLanes(IntegerTag(), sums)));
    for (size_t i = 0; i < std::size(in_order); ++i) {
      const Bytes even_first = __builtin_shufflevector(in_order[i], in_order[i], 0, 2, 4, 6, 1, 3, 5, 7, 8,
                                                       10, 12, 14, 9, 11, 13, 15);
      std::memcpy(block.codes + i * sizeof(Bytes), &even_first, sizeof(Bytes));
    }
  }
}

}  // namespace

const gathered::InputPasses* input_passes_for_target() {
  static constexpr gathered::InputPasses kPasses{copy_bytes, add_rows, quantize};
  return &kPasses;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(input_passes_for_target);

const gathered::InputPasses& gathered::InputPasses::get() {
  return *HWY_DYNAMIC_DISPATCH(input_passes_for_target)();
}

}  // namespace inlay::cpu
#endif
