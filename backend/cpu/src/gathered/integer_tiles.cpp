#include <atomic>
#include <utility>

#include "gathered/tiles.h"
#include "inlay/cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gathered/integer_tiles.cpp"
#include <hwy/foreach_target.h>

#include "gathered/tiles-inl.h"
#include "products/dots-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using gathered::InputBlock;
using gathered::kDepthUnit;
using gathered::Tiles;
using vec::for_cells;
using vec::IntegerTag;
using vec::kLanes;
using vec::Prefetcher;
using vec::Words;

template <int kRows, int kVectors>
HWY_INLINE void prefetch(const vec::TileWeights<int32_t>& weights, Prefetcher& prefetcher) {
  kRows > 2 ? prefetcher.step() : weights.prefetch<kVectors>(prefetcher);
}

template <class Dot>
struct ByteKernel {
  static constexpr int64_t kDepthOfStep = 4;

  template <int kRows, int kVectors>
  static HWY_NOINLINE void run(const Tiles& tiles, int64_t first_row, int64_t column, Prefetcher& shared) {
    Prefetcher prefetcher = shared;
    Words sums[kRows][kVectors];
    for_cells<kRows, kVectors>([&](int row, int i) HWY_ATTR { sums[row][i] = hn::Zero(IntegerTag()); });
    const Plane inputs = tiles.inputs.from(first_row, 0);
    vec::TileWeights<int32_t> weights(tiles.weights, column);
    for (int64_t k = 0, depth = tiles.depth; k < depth; k += kDepthOfStep, weights.next_row()) {
      prefetch<kRows, kVectors>(weights, prefetcher);
      const int64_t offset = k + (k & -kDepthUnit) * (Dot::kUnitBytes / kDepthUnit - 1);
#pragma GCC unroll 2
      for (int pass = 0; pass < Dot::kPasses; ++pass) {
        Words factors[kVectors];
        for_cells<1, kVectors>([&](int, int i) HWY_ATTR {
          const int32_t* words = weights.at(i);
          // Has each pass load the words again, for want of registers.
          if constexpr (Dot::kPasses > 1) asm volatile("" : "+r"(words));
          factors[i] = Dot::weights(hn::LoadU(IntegerTag(), words), pass);
        });
        for_cells<kRows, kVectors>([&](int row, int i) HWY_ATTR {
          sums[row][i] =
              Dot::add(sums[row][i], Dot::inputs(inputs.row<std::byte>(row) + offset, pass), factors[i]);
        });
      }
    }
    shared = prefetcher;
    vec::store_sums(IntegerTag(), sums, tiles.sums.from(first_row, column), tiles.adds);
  }
};

template <class Dot>
void prepare(const Plane& inputs, int64_t rows, int64_t units) {
  const Words low_bytes = hn::Set(IntegerTag(), 0x00ff'00ff);
  constexpr int64_t kWords = kDepthUnit / 4;
  for (int64_t row = 0; row < rows; ++row) {
    int32_t* const words = inputs.row<int32_t>(row);
    // Backwards, since a unit may grow over the next ones.
    for (int64_t unit = units; unit-- > 0;) {
      for (int64_t i = 0; i < kWords; i += kLanes) {
        const Words bytes = hn::LoadU(IntegerTag(), words + unit * kWords + i);
        if constexpr (Dot::kInputShift != 0) {
          hn::StoreU(hn::Xor(bytes, hn::Set(IntegerTag(), ~0x7f7f'7f7f)), IntegerTag(),
                     words + unit * kWords + i);
        } else {
          hn::StoreU(hn::And(bytes, low_bytes), IntegerTag(), words + 2 * unit * kWords + i);
          hn::StoreU(hn::And(hn::ShiftRight<8>(bytes), low_bytes), IntegerTag(),
                     words + (2 * unit + 1) * kWords + i);
        }
      }
    }
  }
}

/// A function, since g++ 12 may leave a lambda out of line, which puts the sums in memory.
template <int kVectors, class Visit, int... kCells>
HWY_INLINE void visit_cells(const Visit& visit, std::integer_sequence<int, kCells...>) {
  (visit(kCells / kVectors, kCells % kVectors), ...);
}

/// Like `for_cells`, but unrolled before the compiler decides which arrays live in memory.
template <int kRows, int kVectors, class Visit>
HWY_INLINE void for_each_cell(const Visit& visit) {
  visit_cells<kVectors>(visit, std::make_integer_sequence<int, kRows * kVectors>());
}

/// Its float sums stay in memory, which leaves the registers to a block's integer ones.
template <class Dot>
struct BlockKernel {
  static constexpr int64_t kDepthOfStep = 8;

  template <int kRows, int kVectors>
  [[gnu::flatten]] static HWY_NOINLINE void run(const Tiles& tiles, int64_t first_row, int64_t column,
                                                Prefetcher& shared) {
    Prefetcher prefetcher = shared;
    const Plane inputs = tiles.inputs.from(first_row, 0);
    const Plane totals = tiles.sums.from(first_row, column);
    if (!tiles.adds) {
      for_each_cell<kRows, kVectors>(
          [&](int row, int i) HWY_ATTR { vec::store(vec::splat(0), totals.row<float>(row) + i * kLanes); });
    }
    vec::TileWeights<int32_t> weights(tiles.weights, column);
    const auto sign_bits = static_cast<int32_t>(tiles.sign_bits);
    const Tiles::Factors zeros = tiles.zeros;
    vec::TileWeights<float> scales = vec::row_of(tiles.scales, 0, column);
    for (int64_t block = 0, blocks = tiles.depth / InputBlock::kSize; block < blocks;
         ++block, scales.next_row()) {
      if constexpr (kRows <= 2) scales.prefetch<kVectors>(prefetcher);
      const auto block_in = [&](int row) -> const InputBlock& { return inputs.row<InputBlock>(row)[block]; };
      Words sums[kRows][kVectors];
      for_each_cell<kRows, kVectors>([&](int row, int i) HWY_ATTR { sums[row][i] = hn::Zero(IntegerTag()); });
#pragma GCC unroll 1
      for (int64_t k = 0; k < InputBlock::kSize; k += kDepthOfStep, weights.next_row()) {
        prefetch<kRows, kVectors>(weights, prefetcher);
        for_each_cell<2, 1>([&](int half, int) HWY_ATTR {
          Words codes[kVectors];
          for_each_cell<1, kVectors>([&](int, int i) HWY_ATTR {
            const int32_t* address = weights.at(i);
            // Has each half load the words again, for want of registers.
            if constexpr (kRows > 2) asm volatile("" : "+r"(address));
            const Words words = hn::Xor(hn::LoadU(IntegerTag(), address), hn::Set(IntegerTag(), sign_bits));
            codes[i] =
                hn::And(half == 0 ? words : hn::ShiftRight<4>(words), hn::Set(IntegerTag(), 0x0f0f'0f0f));
          });
          for_each_cell<kRows, kVectors>([&](int row, int i) HWY_ATTR {
            const auto* const word = reinterpret_cast<const std::byte*>(block_in(row).codes + k + 4 * half);
            sums[row][i] = Dot::add_small(sums[row][i], codes[i], vec::splat_word(word));
          });
        });
      }
      for_each_cell<kRows, kVectors>([&](int row, int i) HWY_ATTR {
        const vec::Floats zero = vec::load(zeros.first + block * zeros.row_stride + column + i * kLanes);
        const vec::Floats scale = vec::load(scales.at(i));
        const vec::Floats sum = hn::NegMulAdd(zero, vec::splat(block_in(row).sum_of_codes),
                                              hn::ConvertTo(vec::Tag(), Dot::total(sums[row][i])));
        float* const total = totals.row<float>(row) + i * kLanes;
        vec::store(hn::MulAdd(sum * scale, vec::splat(block_in(row).scale), vec::load(total)), total);
      });
    }
    shared = prefetcher;
  }
};

template <class Dot>
constexpr gathered::IntegerTiles kTiles{
    Dot::kPasses == 1,
    Dot::kUnitBytes,
    Dot::kInputShift,
    Dot::kUnitBytes > kDepthUnit || Dot::kInputShift != 0 ? prepare<Dot> : nullptr,
    vec::for_tiles<ByteKernel<Dot>>,
    vec::for_tiles<BlockKernel<Dot>>};

}  // namespace

const gathered::IntegerTiles* integer_tiles_for_target(bool may_be_native) {
  // NOLINTNEXTLINE(misc-redundant-expression): a target without dot products has one type for both.
  return may_be_native && vec::has_native_dot() ? &kTiles<vec::NativeDot> : &kTiles<vec::BaselineDot>;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {
namespace {

std::atomic<bool> uses_dot_instructions = true;

}  // namespace

HWY_EXPORT(integer_tiles_for_target);

void allow_dot_instructions(bool allowed) { uses_dot_instructions = allowed; }

const gathered::IntegerTiles& gathered::IntegerTiles::get() {
  return *HWY_DYNAMIC_DISPATCH(integer_tiles_for_target)(uses_dot_instructions);
}

}  // namespace inlay::cpu
#endif
