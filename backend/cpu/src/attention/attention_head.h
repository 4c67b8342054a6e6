#pragma once

// Attention for some queries of one head, with all that it needs on the stack.

#include <array>
#include <cstddef>
#include <cstdint>

#include "inlay/opr/attention_op.h"

namespace inlay::cpu {

/// Of float32 or bool. Strides are in elements.
struct StridedMatrix {
  std::byte* origin = nullptr;
  ptrdiff_t row_stride = 0;
  ptrdiff_t column_stride = 0;
  bool is_bool = false;

  template <class T = float>
  T* at(int64_t row, int64_t column) const {
    return reinterpret_cast<T*>(origin) + row * row_stride + column * column_stride;
  }
  StridedMatrix from(int64_t row, int64_t column) const {
    return {is_bool ? at<std::byte>(row, column) : reinterpret_cast<std::byte*>(at(row, column)), row_stride,
            column_stride, is_bool};
  }
  StridedMatrix transposed() const { return {origin, column_stride, row_stride, is_bool}; }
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

  /// How many queries `attend` takes at once.
  int64_t queries_in_block() const;
  /// Writes the results of the block of queries that begins at `first`, after it has read these queries.
  void attend(int64_t first) const;
};

}  // namespace inlay::cpu
