#pragma once

// The vector loops of attention. All counts of adjacent elements are whole vectors.

#include <cstddef>
#include <cstdint>

#include "inlay/opr/attention_op.h"
#include "products/tile_kernels.h"

namespace inlay::cpu {

/// Dense, with a column for each query, so that no loop has to combine a vector's lanes.
struct QueryColumns {
  float* data;
  int64_t rows;
  int64_t width;
};

/// What an online softmax knows of each query's keys so far.
struct RunningSoftmax {
  float* peaks;
  /// The sum of exp(score - peak).
  float* totals;
  /// The sum of the values, each weighted by exp(score - peak).
  QueryColumns sums;
};

/// Keys or values where they lie: rows of adjacent float32 or float16. The stride is in elements.
struct HeadRows {
  const std::byte* first;
  DType dtype;
  ptrdiff_t stride;
  int64_t rows;
  int64_t width;
};

/// A row of floats for each of a few queries that read the same keys and values.
struct QueryRows {
  static constexpr int kMost = 4;

  float* data;
  ptrdiff_t stride;
  int64_t count;
};

struct AttentionMath {
  void (*apply)(const opr::AttentionOp::ScoreTerm& step, float* scores, const float* operands, int64_t count);
  /// Turns the scores of further keys into their weights, and brings `softmax` to the new peaks. Adding the
  /// weighted values is left to the caller.
  void (*absorb)(const QueryColumns& scores, const RunningSoftmax& softmax);
  /// Divides each column by its entry.
  void (*divide)(const QueryColumns& sums, const float* totals);

  /// Each query's product with each key. The scores are padded with zeros to whole vectors.
  void (*dot)(const QueryRows& queries, const HeadRows& keys, const QueryRows& scores);
  /// Adds the weighted values to each query's sums.
  void (*add_weighted)(const QueryRows& weights, const HeadRows& values, const QueryRows& sums);

  /// The functions for the best vector target that this machine has.
  static const AttentionMath& get();
};

}  // namespace inlay::cpu
