#include "weights.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

namespace inlay::cpu {
namespace {

// Weights are streamed through once in each run, which with small pages costs a TLB miss on every one.
// They are mapped by themselves: in the heap, the slack for their alignment would stay resident.
TensorStorage allocate_on_huge_pages(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  size_t room = bytes + kHugePage;
  void* const block = bytes < kHugePage
                          ? MAP_FAILED
                          : mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return TensorStorage::allocate(CompNode::default_cpu(), bytes);
  const auto unmap = [block, room](std::byte*) { munmap(block, room); };
  void* address = block;
  auto* const data = static_cast<std::byte*>(std::align(kHugePage, bytes, address, room));
#ifdef MADV_HUGEPAGE
  madvise(block, bytes + kHugePage, MADV_NOHUGEPAGE);  // Where they are the default.
  madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return {{data, unmap}, bytes};
}

// Four floats in a register of any machine.
using Quad = std::array<float, 4>;

void copy_rows(const float* first, Weights::Axis rows, int64_t quads, int64_t width, float* panel) {
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t i = 0; i < 4 * quads; i += 4) {
      std::memcpy(panel + row * width + i, first + row * rows.stride + i, sizeof(Quad));
    }
  }
}

void gather_rows(const float* first, Weights::Axis rows, ptrdiff_t column_stride, int64_t quads,
                 int64_t width, float* panel) {
  for (int64_t i = 0; i < 4 * quads; i += 4) {
    for (int64_t row = 0; row < rows.count; ++row) {
      const float* const from = first + row * rows.stride + i * column_stride;
      const Quad quad{from[0], from[column_stride], from[2 * column_stride], from[3 * column_stride]};
      std::memcpy(panel + row * width + i, quad.data(), sizeof(Quad));
    }
  }
}

void pack_rows(const float* first, Weights::Axis rows, Weights::Axis columns, int64_t width, float* panel) {
  const int64_t quads = columns.count / 4;
  if (columns.stride == 1) {
    copy_rows(first, rows, quads, width, panel);
  } else {
    gather_rows(first, rows, columns.stride, quads, width, panel);
  }
  for (int64_t column = 4 * quads; column < width; ++column) {
    for (int64_t row = 0; row < rows.count; ++row) {
      panel[row * width + column] =
          column < columns.count ? first[row * rows.stride + column * columns.stride] : 0;
    }
  }
}

// By their bits, since arithmetic on denormals is the very thing that is slow.
void flush_denormals(std::span<float> values) {
  constexpr uint32_t kSign = 0x8000'0000;
  constexpr uint32_t kExponent = 0x7f80'0000;
  for (float& value : values) {
    const auto bits = std::bit_cast<uint32_t>(value);
    if ((bits & kExponent) == 0) value = std::bit_cast<float>(bits & kSign);
  }
}

}  // namespace

ptrdiff_t Weights::tap_offset(int64_t tap) const {
  ptrdiff_t sum = offset;
  for (size_t axis = kTapAxes; tap > 0; tap /= taps[axis].count) {
    --axis;
    sum += tap % taps[axis].count * taps[axis].stride;
  }
  return sum;
}

void pack_panels(const float* tensor, const Weights& weights, const Depths& depths, Interval columns,
                 PanelShape shape, float* panels) {
  const Weights::Axis rows{depths.channels.size(), weights.channels.stride};
  for (int64_t column = columns.begin; column < columns.end; column += shape.width) {
    const int64_t count = std::min(shape.width, columns.end - column);
    const ptrdiff_t corner = depths.channels.begin * rows.stride + column * weights.columns.stride;
    for (int64_t tap = depths.taps.begin; tap < depths.taps.end; ++tap) {
      pack_rows(tensor + weights.tap_offset(tap) + corner, rows, {count, weights.columns.stride},
                shape.padded(count), panels);
      panels += rows.count * shape.padded(count);
    }
  }
}

PackedWeights::PackedWeights(const float* tensor, Weights first, Weights::Axis matrices, PanelShape shape)
    : matrix_size_(first.depth() * shape.padded(first.columns.count)),
      storage_(allocate_on_huge_pages(static_cast<size_t>(matrices.count * matrix_size_) * sizeof(float))) {
  const Depths all{{0, first.tap_count()}, {0, first.channels.count}};
  for (int64_t i = 0; i < matrices.count && matrix_size_ > 0; ++i, first.offset += matrices.stride) {
    auto* const panels = const_cast<float*>(matrix(i));
    pack_panels(tensor, first, all, {0, first.columns.count}, shape, panels);
    flush_denormals({panels, static_cast<size_t>(matrix_size_)});
  }
}

}  // namespace inlay::cpu
