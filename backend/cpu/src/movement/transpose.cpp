#include "movement/transpose.h"

#include <algorithm>
#include <cstdlib>

#include "movement/strided_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "movement/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

constexpr ptrdiff_t kWord = sizeof(uint32_t);

struct Transposition {
  std::byte* target;
  ptrdiff_t target_step;
  const std::byte* source;
  ptrdiff_t source_step;
  int64_t rows;
  int64_t columns;

  const uint32_t* from(int64_t row, int64_t column) const {
    return reinterpret_cast<const uint32_t*>(source + row * source_step) + column;
  }
  uint32_t* to(int64_t row, int64_t column) const {
    return reinterpret_cast<uint32_t*>(target + column * target_step) + row;
  }
};

#if HWY_TARGET != HWY_SCALAR
namespace hn = hwy::HWY_NAMESPACE;

/// The words in a block of 128 bits, within which shuffles are cheap.
constexpr int64_t kBlock = 4;

/// A block from every fourth row.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const Transposition& job, int64_t row, int64_t column) {
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  if constexpr (kLanes == kBlock) {
    return hn::LoadU(tag, job.from(row, column));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, job, row + kLanes / 2, column),
                       load_blocks(half, job, row, column));
  }
}

/// Rows that lie far apart are more streams than the CPU foresees, and callers mostly go on along them.
HWY_INLINE void prefetch_beyond(const uint32_t* word, int64_t row_length) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(word) + row_length * kWord));
}

/// A tile has a vector's count of rows, and a block of columns. The last tiles overlap those before.
template <class Tag>
void transpose_tiles(Tag tag, const Transposition job) {
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  if constexpr (kLanes > kBlock) {
    if (job.rows < kLanes) return transpose_tiles(hn::Half<Tag>(), job);
  }
  constexpr int64_t kLineWords = 16;
  constexpr ptrdiff_t kFarStep = 1024;
  const bool has_far_sources = std::abs(job.source_step) > kFarStep;
  const bool has_far_targets = std::abs(job.target_step) > kFarStep;
  for (int64_t rows_done = 0; rows_done < job.rows; rows_done += kLanes) {
    const int64_t row = std::min(rows_done, job.rows - kLanes);
    for (int64_t columns_done = 0; columns_done < job.columns; columns_done += kBlock) {
      const int64_t column = std::min(columns_done, job.columns - kBlock);
      for (int64_t i = 0; has_far_sources && columns_done % kLineWords == 0 && i < kLanes; ++i)
        prefetch_beyond(job.from(row + i, columns_done), job.columns);
      for (int64_t i = 0; has_far_targets && rows_done % kLineWords == 0 && i < kBlock; ++i)
        prefetch_beyond(job.to(rows_done, column + i), job.rows);
      const auto a = load_blocks(tag, job, row, column);
      const auto b = load_blocks(tag, job, row + 1, column);
      const auto c = load_blocks(tag, job, row + 2, column);
      const auto d = load_blocks(tag, job, row + 3, column);
      const auto write = [&](auto even, auto odd, int64_t first) HWY_ATTR {
        hn::StoreU(hn::InterleaveLower(tag, even, odd), tag, job.to(row, first));
        hn::StoreU(hn::InterleaveUpper(tag, even, odd), tag, job.to(row, first + 1));
      };
      write(hn::InterleaveLower(tag, a, c), hn::InterleaveLower(tag, b, d), column);
      write(hn::InterleaveUpper(tag, a, c), hn::InterleaveUpper(tag, b, d), column + 2);
    }
  }
}

using Words = hn::CappedTag<uint32_t, 8>;
constexpr int64_t kWordsAtOnce = hn::MaxLanes(Words());

/// For two or three columns in rows without gaps, such as the colours of a photograph.
void deinterleave(const Transposition job) {
  for (int64_t done = 0; done < job.rows; done += kWordsAtOnce) {
    const int64_t row = std::min(done, job.rows - kWordsAtOnce);
    hn::Vec<Words> first;
    hn::Vec<Words> second;
    if (job.columns == 2) {
      hn::LoadInterleaved2(Words(), job.from(row, 0), first, second);
    } else {
      hn::Vec<Words> third;
      hn::LoadInterleaved3(Words(), job.from(row, 0), first, second, third);
      hn::StoreU(third, Words(), job.to(row, 2));
    }
    hn::StoreU(first, Words(), job.to(row, 0));
    hn::StoreU(second, Words(), job.to(row, 1));
  }
}

void interleave(const Transposition job) {
  for (int64_t done = 0; done < job.columns; done += kWordsAtOnce) {
    const int64_t column = std::min(done, job.columns - kWordsAtOnce);
    const auto row = [&](int64_t index) HWY_ATTR { return hn::LoadU(Words(), job.from(index, column)); };
    job.rows == 2 ? hn::StoreInterleaved2(row(0), row(1), Words(), job.to(0, column))
                  : hn::StoreInterleaved3(row(0), row(1), row(2), Words(), job.to(0, column));
  }
}
#endif

void transpose(const Transposition& job) {
#if HWY_TARGET != HWY_SCALAR
  const auto [shorter, longer] = std::minmax(job.rows, job.columns);
  if (shorter >= kBlock) return transpose_tiles(hn::ScalableTag<uint32_t>(), job);
  if (shorter > 1 && longer >= kWordsAtOnce) {
    if (job.columns == shorter && job.source_step == shorter * kWord) return deinterleave(job);
    if (job.rows == shorter && job.target_step == shorter * kWord) return interleave(job);
  }
#endif
  for (int64_t i = 0; i < std::min(job.rows, job.columns); ++i) {
    job.rows < job.columns ? copy_run(job.target + i * kWord, job.target_step,
                                      job.source + i * job.source_step, kWord, job.columns, kWord)
                           : copy_run(job.target + i * job.target_step, kWord, job.source + i * kWord,
                                      job.source_step, job.rows, kWord);
  }
}

}  // namespace

void transpose_bytes_for_target(std::byte* target, ptrdiff_t target_step, const std::byte* source,
                                ptrdiff_t source_step, int64_t rows, int64_t columns) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t row = 0; row < rows; ++row)
    copy_run(target + row, target_step, source + row * source_step, 1, columns, 1);
#else
  constexpr int64_t kSide = kLeastBytesToTranspose;
  const hn::Full128<uint8_t> tag;
  for (int64_t rows_done = 0; rows_done < rows; rows_done += kSide) {
    for (int64_t columns_done = 0; columns_done < columns; columns_done += kSide) {
      const int64_t row = std::min(rows_done, rows - kSide);
      const int64_t column = std::min(columns_done, columns - kSide);
      // Each round interleaves the upper and the lower half of the rows, which moves one bit of the index.
      hn::Vec<decltype(tag)> rounds[5][kSide];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide; ++i)
        rounds[0][i] =
            hn::LoadU(tag, reinterpret_cast<const uint8_t*>(source + (row + i) * source_step + column));
#pragma GCC unroll 32
      for (int64_t n = 0; n < 4 * kSide / 2; ++n) {
        const auto* const before = rounds[n / 8] + n % 8;
        rounds[n / 8 + 1][n % 8 * 2] = hn::InterleaveLower(tag, before[0], before[8]);
        rounds[n / 8 + 1][n % 8 * 2 + 1] = hn::InterleaveUpper(tag, before[0], before[8]);
      }
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide; ++i)
        hn::StoreU(rounds[4][i], tag, reinterpret_cast<uint8_t*>(target + (column + i) * target_step + row));
    }
  }
#endif
}

void transpose_for_target(std::byte* target, ptrdiff_t target_step, const std::byte* source,
                          ptrdiff_t source_step, int64_t rows, int64_t columns) {
  transpose({target, target_step, source, source_step, rows, columns});
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(transpose_for_target);
HWY_EXPORT(transpose_bytes_for_target);

void transpose_bytes(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
                     int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose_bytes_for_target)(target, target_step, source, source_step, rows, columns);
}

void transpose_words(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
                     int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose_for_target)(target, target_step, source, source_step, rows, columns);
}

}  // namespace inlay::cpu
#endif
