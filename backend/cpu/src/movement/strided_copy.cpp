#include "movement/strided_copy.h"

#include <cstdlib>
#include <cstring>
#include <optional>

#include "indexing/walk.h"
#include "inlay/core/elements.h"

namespace inlay::cpu {
namespace {

constexpr size_t kTarget = 0;
constexpr size_t kSource = 1;

template <class Word>
void copy_words(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
                int64_t count) {
  constexpr ptrdiff_t kSize = sizeof(Word);
  if (source_step == 0 && target_step == kSize) {
    Word word;
    std::memcpy(&word, source, kSize);
    for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * kSize, &word, kSize);
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * target_step, source + i * source_step, kSize);
}

// Shuffles this narrow exist on every machine, and need no dispatch.
using Quad = uint32_t __attribute__((vector_size(16)));

// Alternates the 32-bit words of two arrays, as a channel shuffle does. `count` is a multiple of four.
void interleave(std::byte* target, const std::byte* first, const std::byte* second, int64_t count) {
  for (int64_t i = 0; i < count; i += 4) {
    Quad a;
    Quad b;
    std::memcpy(&a, first + 4 * i, sizeof a);
    std::memcpy(&b, second + 4 * i, sizeof b);
    const Quad low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    const Quad high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    std::memcpy(target + 8 * i, &low, sizeof low);
    std::memcpy(target + 8 * i + sizeof low, &high, sizeof high);
  }
}

// Four rows of four 32-bit words.
void transpose_quad(std::byte* target, ptrdiff_t target_step, const std::byte* source,
                    ptrdiff_t source_step) {
  Quad rows[4];
#pragma GCC unroll 4
  for (ptrdiff_t i = 0; i < 4; ++i) std::memcpy(&rows[i], source + i * source_step, sizeof(Quad));
  const Quad low01 = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const Quad low23 = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const Quad high23 = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  const Quad columns[4] = {__builtin_shufflevector(low01, low23, 0, 1, 4, 5),
                           __builtin_shufflevector(low01, low23, 2, 3, 6, 7),
                           __builtin_shufflevector(high01, high23, 0, 1, 4, 5),
                           __builtin_shufflevector(high01, high23, 2, 3, 6, 7)};
#pragma GCC unroll 4
  for (ptrdiff_t i = 0; i < 4; ++i) std::memcpy(target + i * target_step, &columns[i], sizeof(Quad));
}

// A block in which the target's neighbours lie along `written` and the source's along `read`.
void copy_block(std::byte* target, const std::byte* source, const Loop& written, const Loop& read,
                size_t size) {
  const auto to = [&](int64_t w, int64_t r) {
    return target + w * written.step[kTarget] + r * read.step[kTarget];
  };
  const auto from = [&](int64_t w, int64_t r) {
    return source + w * written.step[kSource] + r * read.step[kSource];
  };
  const bool has_quads = size == 4 && written.step[kTarget] == 4 && read.step[kSource] == 4;
  int64_t whole_written = has_quads ? written.extent / 4 * 4 : 0;
  const int64_t whole_read = read.extent / 4 * 4;
  for (int64_t r = 0; r < whole_read && whole_written > 0; r += 4) {
    for (int64_t w = 0; w < whole_written; w += 4) {
      transpose_quad(to(w, r), read.step[kTarget], from(w, r), written.step[kSource]);
    }
  }
  if (has_quads && written.extent == 2 && read.step[kTarget] == 8) {
    interleave(target, from(0, 0), from(1, 0), whole_read);
    whole_written = 2;
  }
  for (int64_t r = whole_read; r < read.extent && whole_written > 0; ++r) {
    copy_run(to(0, r), written.step[kTarget], from(0, r), written.step[kSource], whole_written, size);
  }
  for (int64_t w = whole_written; w < written.extent; ++w) {
    copy_run(to(w, 0), read.step[kTarget], from(w, 0), read.step[kSource], read.extent, size);
  }
}

// Blocks of about a thousand elements keep both sides' cache lines in use until they are done with.
void copy_blocks(const TensorView& target, const TensorView& source, const Walk& outer, const Loop& written,
                 const Loop& read, int threads) {
  const int64_t width = std::min<int64_t>(written.extent, 32);
  const int64_t height = 1024 / width / 4 * 4;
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
  const Loop rows = outer.take_innermost();
  parallel_tiles(threads, outer, rows, kTile / run.extent, run.extent, [&](const Offsets& at, int64_t count) {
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

void repeat_words(std::byte* target, const std::byte* source, int64_t count) {
  const int64_t whole = count / 4 * 4;
  interleave(target, source, source, whole);
  for (int64_t i = 2 * whole; i < 2 * count; ++i) std::memcpy(target + 4 * i, source + i / 2 * 4, 4);
}

void transpose_words(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
                     int64_t rows, int64_t columns) {
  constexpr int64_t kRowsAtOnce = 32;
  for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
    copy_block(target + row * 4, source + row * source_step,
               {std::min(kRowsAtOnce, rows - row), {4, source_step}}, {columns, {target_step, 4}}, 4);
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
