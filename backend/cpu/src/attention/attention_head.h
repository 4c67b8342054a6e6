#pragma once

// Attention for some queries of one head, with all that it needs on the stack.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "indexing/plane.h"
#include "inlay/opr/attention_op.h"

namespace inlay::cpu {

/// Of floats or bools. Strides are in elements.
struct StridedMatrix {
  std::byte* origin = nullptr;
  ptrdiff_t row_stride = 0;
  ptrdiff_t column_stride = 0;
  DType dtype;

  template <class T = float>
  T* at(int64_t row, int64_t column) const {
    return reinterpret_cast<T*>(origin) + row * row_stride + column * column_stride;
  }
  StridedMatrix from(int64_t row, int64_t column) const {
    return {plane().from(row, column).data, row_stride, column_stride, dtype};
  }
  Plane plane() const {
    const auto width = static_cast<ptrdiff_t>(dtype.size());
    return {origin, row_stride * width, column_stride * width};
  }
  bool is_float32() const { return dtype == dtype::Float32(); }
  StridedMatrix transposed() const { return {origin, column_stride, row_stride, dtype}; }
};

struct AttentionHead {
  const opr::AttentionOp::Param& param;
  int64_t query_count;
  int64_t key_count;
  /// Of a query or key, and of a value or result.
  int64_t size;
  int64_t width;

  /// These have a row for each key.
  StridedMatrix keys;
  StridedMatrix values;
  /// These have a row for each query.
  StridedMatrix queries;
  StridedMatrix results;
  StridedMatrix blanks;
  /// By the score term's number.
  std::array<StridedMatrix, opr::AttentionOp::kMaxScoreTerms> operands;

  /// Whether its queries go to `attend_together`, rather than to `attend`.
  bool has_few_queries() const;
  /// How many queries `attend` takes at once.
  int64_t queries_in_block() const;
  /// Writes the results of the block of queries that begins at `first`, after it has read these queries.
  void attend(int64_t first) const;
};

struct AttentionQuery {
  const AttentionHead* head = nullptr;
  int64_t number = 0;
};

/// For up to `QueryRows::kMost` queries whose heads have the same keys and values. No result depends on which
/// go together.
void attend_together(std::span<const AttentionQuery> queries);

}  // namespace inlay::cpu
