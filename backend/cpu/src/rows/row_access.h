#pragma once

#include <algorithm>

#include "indexing/walk.h"
#include "movement/element_runs.h"

namespace inlay::cpu {

/// Presents rows, which are the elements on some axes of a tensor, as arrays of `T`, a chunk at a time.
/// Rows that are such arrays already are used where they lie. Chunks start at the same positions in every
/// layout, so sums over them do not depend on it.
template <class T>
class RowAccess {
 public:
  static constexpr int64_t kChunk = 16384 / sizeof(T);

  /// A row is the axes [first_axis, last_axis), which must not be empty.
  RowAccess(const TensorView& tensor, size_t first_axis, size_t last_axis)
      : data_(tensor.data),
        dtype_(tensor.layout.dtype),
        runs_(Walk::over({&tensor.layout}, first_axis, last_axis)),
        length_(runs_.count()),
        run_(runs_.take_innermost()),
        is_direct_(runs_.depth() == 0 && is_array_of<T>(dtype_, run_.step[0])) {}

  int64_t length() const { return length_; }

  /// Calls `body(start, count)` for each chunk of a row.
  template <class Body>
  void for_chunks(const Body& body) const {
    for (int64_t start = 0; start < length_; start += kChunk) body(start, std::min(kChunk, length_ - start));
  }

  /// A chunk of the row that begins `row` bytes from the tensor's first element.
  const T* read(ptrdiff_t row, int64_t start) {
    if (is_direct_) return in_place(row, start);
    if (row != held_row_ || start != held_start_) {
      for_runs(row, start, [&](std::byte* first, T* values, int64_t count) {
        load_run(values, first, run_.step[0], count, dtype_);
      });
      held_row_ = row;
      held_start_ = start;
    }
    return buffer_;
  }

  /// Writes the chunk with what `fill(array)` computes.
  template <class Fill>
  void write(ptrdiff_t row, int64_t start, const Fill& fill) {
    if (is_direct_) return fill(in_place(row, start));
    fill(buffer_);
    for_runs(row, start, [&](std::byte* first, T* values, int64_t count) {
      store_run(first, run_.step[0], values, count, dtype_);
    });
  }

 private:
  T* in_place(ptrdiff_t row, int64_t start) const { return reinterpret_cast<T*>(data_ + row) + start; }

  template <class Body>
  void for_runs(ptrdiff_t row, int64_t start, const Body& body) {
    const int64_t end = std::min(start + kChunk, length_);
    int64_t position = start;
    runs_.for_each(start / run_.extent, (end - 1) / run_.extent + 1, [&](const Offsets& at) {
      const int64_t skipped = position % run_.extent;
      const int64_t count = std::min(run_.extent - skipped, end - position);
      body(data_ + row + at[0] + skipped * run_.step[0], buffer_ + (position - start), count);
      position += count;
    });
  }

  std::byte* data_;
  DType dtype_;
  Walk runs_;
  int64_t length_;
  Loop run_;
  bool is_direct_;
  ptrdiff_t held_row_ = 0;
  int64_t held_start_ = -1;
  alignas(64) T buffer_[kChunk];
};

}  // namespace inlay::cpu
