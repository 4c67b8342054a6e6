#include "movement/strided_copy.h"

#include <cstdlib>
#include <cstring>
#include <optional>
#include <tuple>

#include "indexing/walk.h"
#include "inlay/core/elements.h"
#include "movement/transpose.h"

namespace inlay::cpu {
namespace {

constexpr size_t kTarget = 0;
constexpr size_t kSource = 1;
// From this many zeros on, memset is quicker than a loop: it has the widest vectors.
constexpr int64_t kLeastZeros = 32;

template <class Word>
void copy_words(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
                int64_t count) {
  constexpr ptrdiff_t kSize = sizeof(Word);
  if (source_step == 0 && target_step == kSize) {
    Word word;
    std::memcpy(&word, source, kSize);
    if (word == 0 && count >= kLeastZeros) {
      std::memset(target, 0, static_cast<size_t>(count * kSize));
      return;
    }
    for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * kSize, &word, kSize);
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * target_step, source + i * source_step, kSize);
}

// A block in which the target's neighbours lie along `written` and the source's along `read`.
void copy_block(std::byte* target, const std::byte* source, const Loop& written, const Loop& read,
                size_t size) {
  if (size == 4 && written.step[kTarget] == 4 && read.step[kSource] == 4)
    return transpose_words(target, read.step[kTarget], source, written.step[kSource], written.extent,
                           read.extent);
  const auto& [outer, inner] =
      written.extent <= read.extent ? std::tie(written, read) : std::tie(read, written);
  for (int64_t i = 0; i < outer.extent; ++i) {
    copy_run(target + i * outer.step[kTarget], inner.step[kTarget], source + i * outer.step[kSource],
             inner.step[kSource], inner.extent, size);
  }
}

// Blocks of about a thousand elements keep both sides' cache lines in use until they are done with.
void copy_blocks(const TensorView& target, const TensorView& source, const Walk& outer, const Loop& written,
                 const Loop& read, int threads) {
  constexpr int64_t kElements = 1024;
  constexpr int64_t kSide = 32;
  const int64_t width = std::min(written.extent, kElements / std::min(read.extent, kSide) / kSide * kSide);
  const int64_t height = std::max(kElements / width / 4 * 4, std::min(read.extent, kSide));
  parallel_tiles(threads, outer, read, height, written.extent, [&](const Offsets& at, int64_t rows) {
    for (int64_t start = 0; start < written.extent; start += width) {
      copy_block(target.data + at[kTarget] + start * written.step[kTarget],
                 source.data + at[kSource] + start * written.step[kSource],
                 {std::min(width, written.extent - start), written.step}, {rows, read.step},
                 target.layout.dtype.size());
    }
  });
}

// A task takes many short runs, or a piece of a long one.
void copy_runs(const TensorView& target, const TensorView& source, Walk outer, const Loop& run, int threads) {
  constexpr int64_t kTile = int64_t{1} << 13;
  const size_t size = target.layout.dtype.size();
  const ptrdiff_t target_step = run.step[kTarget];
  const ptrdiff_t source_step = run.step[kSource];
  if (run.extent > kTile) {
    return parallel_tiles(threads, outer, run, kTile, 1, [&](const Offsets& at, int64_t count) {
      copy_run(target.data + at[kTarget], target_step, source.data + at[kSource], source_step, count, size);
    });
  }
  // A call for each run would cost more than the copying of so few elements.
  constexpr int64_t kMostInShortRun = 7;
  const Loop rows = outer.take_innermost();
  parallel_tiles(threads, outer, rows, kTile / run.extent, run.extent, [&](const Offsets& at, int64_t count) {
    if (run.extent <= kMostInShortRun)
      return copy_block(target.data + at[kTarget], source.data + at[kSource], run, {count, rows.step}, size);
    for (int64_t row = 0; row < count; ++row) {
      copy_run(target.data + at[kTarget] + row * rows.step[kTarget], target_step,
               source.data + at[kSource] + row * rows.step[kSource], source_step, run.extent, size);
    }
  });
}

// Loops that walk both layouts in row-major order. There are none if a run of one ends inside a run of
// the other, as between transposed (2, 3) and (3, 2).
std::optional<Walk> common_loops(const TensorLayout& target, const TensorLayout& source) {
  Walk sides[] = {Walk::over({&target}, 0, target.ndim), Walk::over({&source}, 0, source.ndim)};
  Loop runs[2];
  Walk inside_out;
  while (true) {
    for (const size_t side : {kTarget, kSource}) {
      if (runs[side].extent == 1) runs[side] = sides[side].take_innermost();
    }
    const int64_t extent = std::min(runs[kTarget].extent, runs[kSource].extent);
    if (extent == 1) return inside_out.in_memory_order(kTarget);
    if (runs[kTarget].extent % extent != 0 || runs[kSource].extent % extent != 0) return std::nullopt;
    inside_out.add({extent, {runs[kTarget].step[0], runs[kSource].step[0]}});
    for (Loop& run : runs) run = {run.extent / extent, {run.step[0] * extent}};
  }
}

DeviceTensorND as_tensor(const TensorView& view) { return DeviceTensorND::borrow(view.data, view.layout); }

}  // namespace

TensorView TensorView::along(size_t axis, int64_t start, int64_t count, int64_t step) const {
  TensorView part = *this;
  part.layout[axis] = static_cast<size_t>(count);
  part.layout.stride[axis] *= step;
  if (!part.layout.is_empty()) part.data += start * byte_step(layout, axis);
  return part;
}

void copy_run(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
              int64_t count, size_t size) {
  if (target_step == source_step && target_step == static_cast<ptrdiff_t>(size)) {
    std::memcpy(target, source, static_cast<size_t>(count) * size);
    return;
  }
  switch (size) {
    case 1: return copy_words<uint8_t>(target, target_step, source, source_step, count);
    case 2: return copy_words<uint16_t>(target, target_step, source, source_step, count);
    case 4: return copy_words<uint32_t>(target, target_step, source, source_step, count);
    default: return copy_words<uint64_t>(target, target_step, source, source_step, count);
  }
}

void copy_view(const TensorView& target, const TensorView& source, int threads) {
  if (target.layout.is_empty() || target.data == source.data) return;
  std::optional<Walk> outer = common_loops(target.layout, source.layout);
  if (!outer) return copy_elements(as_tensor(target), as_tensor(source));

  const Loop written = outer->take_innermost();
  const Loop read = outer->take_finest(kSource, std::abs(written.step[kSource]));
  if (read.extent > 1) return copy_blocks(target, source, *outer, written, read, threads);
  copy_runs(target, source, *outer, written, threads);
}

}  // namespace inlay::cpu
