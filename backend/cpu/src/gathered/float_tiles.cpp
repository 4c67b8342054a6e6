#include <bit>

#include "gathered/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gathered/float_tiles.cpp"
#include <hwy/foreach_target.h>

#include "gathered/tiles-inl.h"
#include "movement/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using gathered::kDepthUnit;
using gathered::Tiles;
using vec::Floats;
using vec::for_cells;
using vec::kLanes;
using vec::Prefetcher;
using vec::splat;

struct FloatKernel {
  static constexpr int64_t kDepthOfStep = 1;

  template <int kRows, int kVectors>
  static HWY_NOINLINE void run(const Tiles& tiles, int64_t first_row, int64_t column, Prefetcher& shared) {
    Prefetcher prefetcher = shared;
    Floats sums[kRows][kVectors];
    for_cells<kRows, kVectors>([&](int row, int i) HWY_ATTR { sums[row][i] = splat(0); });
    const Plane inputs = tiles.inputs.from(first_row, 0);
    vec::TileWeights<float> weights(tiles.weights, column);
    for (int64_t k = 0, depth = tiles.depth; k < depth; ++k, weights.next_row()) {
      prefetcher.step();
      Floats factors[kVectors];
      for_cells<1, kVectors>([&](int, int i) HWY_ATTR { factors[i] = vec::load(weights.at(i)); });
      for_cells<kRows, kVectors>([&](int row, int i) HWY_ATTR {
        sums[row][i] = vec::add_product(sums[row][i], splat(inputs.row<float>(row)[k]), factors[i]);
      });
    }
    shared = prefetcher;
    vec::store_sums(vec::Tag(), sums, tiles.sums.from(first_row, column), tiles.adds);
  }
};

template <class T>
struct HalfCodes {
  using Element = T;

  template <int kVectors>
  static HWY_INLINE void add(Floats (&sums)[1][kVectors], const Tiles& tiles, Interval depths,
                             int64_t /*column*/, vec::TileWeights<T>& weights, const Prefetcher& prefetcher) {
    const float* const inputs = tiles.inputs.row<float>(0);
    for (int64_t k = depths.begin; k < depths.end; ++k, weights.next_row()) {
      weights.template prefetch<kVectors>(prefetcher);
      for_cells<1, kVectors>([&](int, int i) HWY_ATTR {
        sums[0][i] = hn::MulAdd(splat(inputs[k]), vec::load_floats(vec::Tag(), weights.at(i)), sums[0][i]);
      });
    }
  }
};

/// The depth is whole words.
template <int kBits>
struct IntegerCodes {
  using Element = uint32_t;
  using WordTag = hn::RebindToUnsigned<vec::Tag>;
  static constexpr int kInWord = 32 / kBits;

  // A code is converted where it lies in its word, which saves a shift, and an exact factor then scales it.
  static HWY_INLINE Floats less_zero_point(hn::Vec<WordTag> words, int place, Floats zero) {
    const bool is_highest = place == kInWord - 1;
    const int shift = is_highest ? 0 : place * kBits;
    const auto code = is_highest ? hn::ShiftRight<32 - kBits>(words)
                                 : hn::And(words, hn::Set(WordTag(), ((1U << kBits) - 1) << shift));
    return hn::MulSub(hn::ConvertTo(vec::Tag(), hn::BitCast(vec::IntegerTag(), code)),
                      splat(1.F / static_cast<float>(1U << shift)), zero);
  }

  template <int kVectors>
  static HWY_INLINE void add(Floats (&sums)[1][kVectors], const Tiles& tiles, Interval depths, int64_t column,
                             vec::TileWeights<uint32_t>& weights, const Prefetcher& prefetcher) {
    const float* const inputs = tiles.inputs.row<float>(0);
    for (int64_t k = depths.begin; k < depths.end; k += kInWord, weights.next_row()) {
      weights.template prefetch<kVectors>(prefetcher);
      const int64_t block = k >> std::countr_zero(static_cast<uint64_t>(tiles.block));
      const float* const zeros = tiles.zeros.at(block, column);
      const vec::TileWeights<float> scales = vec::row_of(tiles.scales, block, column);
      scales.prefetch<kVectors>(prefetcher);
      for_cells<1, kVectors>([&](int, int i) HWY_ATTR {
        const auto words = hn::Xor(hn::LoadU(WordTag(), weights.at(i)), hn::Set(WordTag(), tiles.sign_bits));
        const Floats zero = vec::load(zeros + i * kLanes);
        const Floats scale = vec::load(scales.at(i));
#pragma GCC unroll 8
        for (int place = 0; place < kInWord; ++place)
          sums[0][i] =
              hn::MulAdd(splat(inputs[k + place]), less_zero_point(words, place, zero) * scale, sums[0][i]);
      });
    }
  }
};

template <class Codes>
struct OneRowKernel {
  template <int kRows, int kVectors>
  static HWY_INLINE void run(const Tiles& tiles, int64_t /*row*/, int64_t column,
                             const Prefetcher& prefetcher) {
    vec::TileWeights<typename Codes::Element> weights(tiles.weights, column);
    for (int64_t first = 0; first < tiles.depth; first += kDepthUnit) {
      Floats sums[1][kVectors];
      for_cells<1, kVectors>([&](int, int i) HWY_ATTR { sums[0][i] = splat(0); });
      Codes::add(sums, tiles, {first, std::min(first + kDepthUnit, tiles.depth)}, column, weights,
                 prefetcher);
      vec::store_sums(vec::Tag(), sums, tiles.sums.from(0, column), tiles.adds || first > 0);
    }
  }
};

template <class Codes>
void multiply_one_row(const Tiles& shared) {
  // No store can alias a local copy, so the compiler need not reload its fields.
  const Tiles tiles = shared;
  Prefetcher prefetcher(tiles, 1);
  vec::for_tiles_in_row<OneRowKernel<Codes>, 1>(tiles, 0, 0, prefetcher);
}

auto find_one_row(CodeType codes) -> void (*)(const Tiles&) {
  if (codes == CodeType::kFloat16) return multiply_one_row<HalfCodes<Half>>;
  if (codes == CodeType::kBFloat16) return multiply_one_row<HalfCodes<BFloat16>>;
  if (bits_of(codes) == 8) return multiply_one_row<IntegerCodes<8>>;
  return bits_of(codes) == 4 ? multiply_one_row<IntegerCodes<4>> : nullptr;
}

}  // namespace

const gathered::FloatTiles* float_tiles_for_target() {
  static constexpr gathered::FloatTiles kTiles{vec::for_tiles<FloatKernel>, find_one_row};
  return &kTiles;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(float_tiles_for_target);

const gathered::FloatTiles& gathered::FloatTiles::get() {
  return *HWY_DYNAMIC_DISPATCH(float_tiles_for_target)();
}

}  // namespace inlay::cpu
#endif
