// A small matrix of float32 vectors in registers. Like all of Highway's per-target headers, this one is read
// once for each target.

#if defined(INLAY_CPU_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_CPU_TILE_INL_H_
#undef INLAY_CPU_TILE_INL_H_
#else
#define INLAY_CPU_TILE_INL_H_
#endif

#include <hwy/highway.h>

#include "formulas/shortcut.h"
#include "formulas/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE::vec {

HWY_INLINE Floats load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, Tag(), to); }

/// How many inputs a tall tile takes in one turn of its loop. On a core that also runs a second thread, the
/// loop's own instructions cost as much as products do.
inline constexpr int kQuad = 4;

/// How many panels a tall tile takes at once. With 32 registers, 6 rows of 4 vectors fit beside their
/// factors.
inline constexpr int kPanelsInTile = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 2 : 1;

/// `sum + a * b`. In an unrolled loop g++ would move sums between AVX2's few registers, and spill some.
HWY_INLINE Floats add_product(Floats sum, Floats a, Floats b) {
#if HWY_TARGET == HWY_AVX2
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  return sum;
#else
  return hn::MulAdd(a, b, sum);
#endif
}

/// Whether a load or a store of only some lanes is as quick as a whole one.
inline constexpr bool kHasQuickMasks = HWY_TARGET == HWY_AVX3;

/// For elements that are not adjacent. It rounds as whole vectors do.
using OneLane = hn::CappedTag<float, 1>;

// Every loop over a tile is unrolled, since only then does the compiler keep it in registers.
template <class LaneTag, int kRows, int kVectors>
struct Tile {
  using Vector = hn::Vec<LaneTag>;
  static constexpr ptrdiff_t kTileLanes = hn::MaxLanes(LaneTag());
  static constexpr ptrdiff_t kWidth = kVectors * kTileLanes;
  static constexpr int kCount = kRows * kVectors;

  Vector values[kCount];

  // NOLINTNEXTLINE(modernize-use-equals-default): g++ would compile a defaulted one for the wrong target.
  HWY_INLINE Tile() {}

  /// Calls `visit(value, its offset in a matrix with this stride)` for the first `rows` rows.
  template <class Visit>
  HWY_INLINE void for_each(ptrdiff_t row_stride, int64_t rows, const Visit& visit) {
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) {
      if (i >= kVectors && i / kVectors >= rows) break;
      visit(values[i], i / kVectors * row_stride + i % kVectors * kTileLanes);
    }
  }

  HWY_INLINE void fill(float value) {
    for_each(0, kRows, [&](Vector& each, ptrdiff_t) HWY_ATTR { each = hn::Set(LaneTag(), value); });
  }

  HWY_INLINE void load(const float* corner, ptrdiff_t row_stride) {
    for_each(row_stride, kRows,
             [&](Vector& each, ptrdiff_t at) HWY_ATTR { each = hn::LoadU(LaneTag(), corner + at); });
  }

  HWY_INLINE void store(float* corner, ptrdiff_t row_stride, int64_t rows = kRows) {
    for_each(row_stride, rows,
             [&](Vector& each, ptrdiff_t at) HWY_ATTR { hn::StoreU(each, LaneTag(), corner + at); });
  }

  HWY_INLINE void add_to_row(int row, float input, const Vector* factors) {
    const Vector inputs = splat(input);
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i)
      values[row * kVectors + i] = add_product(values[row * kVectors + i], inputs, factors[i]);
  }

  /// Takes the first `rows` rows through the destination's shortcut to this place in it.
  HWY_INLINE void deliver(const Destination& destination, int64_t row, int64_t column, int64_t rows = kRows) {
    apply_shortcut(destination, row, column, rows,
                   [](const float* from, int) HWY_ATTR { return hn::LoadU(LaneTag(), from); });
    store(destination.data + row * destination.row_stride + column, destination.row_stride, rows);
  }

  /// Likewise for the first `width` columns, which end in the last vector. It needs `kHasQuickMasks`.
  HWY_INLINE void deliver_ragged(const Destination& destination, int64_t row, int64_t column, int64_t width) {
    const auto inside = hn::FirstN(LaneTag(), static_cast<size_t>(width - (kWidth - kTileLanes)));
    const auto is_last = [](int number) { return number % kVectors == kVectors - 1; };
    apply_shortcut(destination, row, column, kRows, [&](const float* from, int number) HWY_ATTR {
      return is_last(number) ? hn::MaskedLoad(inside, LaneTag(), from) : hn::LoadU(LaneTag(), from);
    });
    float* const corner = destination.data + row * destination.row_stride + column;
    int number = 0;
    for_each(destination.row_stride, kRows, [&](Vector& each, ptrdiff_t at) HWY_ATTR {
      is_last(number++) ? hn::BlendedStore(each, inside, LaneTag(), corner + at)
                        : hn::StoreU(each, LaneTag(), corner + at);
    });
  }

 private:
  /// `read(address, the vector's number in the tile)` loads an operand.
  template <class Read>
  HWY_INLINE void apply_shortcut(const Destination& destination, int64_t row, int64_t column, int64_t rows,
                                 const Read& read) {
#pragma GCC unroll 3
    for (size_t stage = 0; stage < destination.operands.size(); ++stage) {
      const auto [data, row_stride] = destination.operands[stage];
      if (!data) continue;
      const float* const corner = data + row * row_stride + column;
      int number = 0;
      for_each(row_stride, rows, [&](Vector& each, ptrdiff_t at) HWY_ATTR {
        const Vector operand = read(corner + at, number++);
        each = stage == 1 ? each * operand : each + operand;
      });
    }
    if (destination.bounds) {
      const Vector lower = hn::Set(LaneTag(), destination.bounds->lower);
      const Vector upper = hn::Set(LaneTag(), destination.bounds->upper);
      for_each(0, kRows,
               [&](Vector& each, ptrdiff_t) HWY_ATTR { each = at_most(at_least(each, lower), upper); });
    }
  }
};

}  // namespace inlay::cpu::HWY_NAMESPACE::vec
HWY_AFTER_NAMESPACE();

#endif
