#include "attention/attention_head.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "attention/attention_math.h"
#include "movement/convert.h"
#include "products/tile_kernels.h"
#include "rows/long_sums.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

using opr::AttentionOp;

constexpr float kHidden = -std::numeric_limits<float>::infinity();

/// With fewer queries than this, most lanes of a block would be idle.
constexpr int64_t kLeastQueriesForBlocks = 6;
constexpr int64_t kMaxBlockQueries = 64;
constexpr int64_t kBlockKeys = 12 * kTileRows;
/// Floats in a block's queries, and in its sums.
constexpr int64_t kBlockFloats = AttentionOp::kMaxHeadSize * kMaxLanes;

int64_t whole_vectors(int64_t count) {
  const int64_t lanes = tile_kernels().lanes;
  return divide_up(count, lanes) * lanes;
}

StridedMatrix matrix_of(float* data, int64_t width) { return {reinterpret_cast<std::byte*>(data), width, 1}; }

void copy_matrix(const StridedMatrix& target, const StridedMatrix& source, int64_t rows, int64_t columns) {
  if (source.is_float32() && target.is_float32() && target.column_stride == 1 && source.column_stride == 0) {
    for (int64_t row = 0; row < rows; ++row) std::fill_n(target.at(row, 0), columns, *source.at(row, 0));
  } else {
    Converter(source.dtype, target.dtype)(source.plane(), target.plane(), rows, columns);
  }
}

// Lanes beyond the data are computed too, and must not hold numbers that are slow to work with.
void clear_if_ragged(const QueryColumns& target, int64_t columns) {
  if (columns < target.width) std::fill_n(target.data, target.rows * target.width, 0.F);
}

void gather(const StridedMatrix& source, int64_t columns, const QueryColumns& target) {
  clear_if_ragged(target, columns);
  copy_matrix(matrix_of(target.data, target.width), source, target.rows, columns);
}

void gather_queries(const AttentionHead& head, const StridedMatrix& source, int64_t columns,
                    const QueryColumns& target) {
  gather(source, columns, target);
  RowMath<float>::get().rescale(target.data, target.data, 0, head.param.scale, 0, target.rows * target.width);
}

void convert_bools(const StridedMatrix source, int64_t columns, const QueryColumns target,
                   const AttentionOp::ScoreTerm step) {
  // Not by a table: g++ 12 vectorises `table[x != 0]` with an index of -1.
  const auto convert = [step](uint8_t x) { return x != 0 ? step.if_true : step.if_false; };
  for (int64_t row = 0; row < target.rows; ++row) {
    const uint8_t* const from = source.at<uint8_t>(row, 0);
    float* const to = target.data + row * target.width;
    if (source.column_stride == 1) {
      std::transform(from, from + columns, to, convert);
    } else if (source.column_stride == 0) {
      std::fill_n(to, columns, convert(*from));
    } else {
      for (int64_t i = 0; i < columns; ++i) to[i] = convert(from[i * source.column_stride]);
    }
  }
}

void gather_bools(const StridedMatrix& source, int64_t columns, const QueryColumns& target,
                  const AttentionOp::ScoreTerm& step) {
  clear_if_ragged(target, columns);
  if (target.rows == 1 || source.row_stride != 1 || source.column_stride == 0)
    return convert_bools(source, columns, target, step);
  // The bools are converted in the source's memory order, a strip at a time, and then transposed.
  constexpr int64_t kStrip = 32;
  float strip[kStrip * kBlockKeys];
  for (int64_t first = 0; first < columns; first += kStrip) {
    const int64_t count = std::min(kStrip, columns - first);
    convert_bools(source.from(0, first).transposed(), target.rows, {strip, count, target.rows}, step);
    copy_matrix(matrix_of(target.data + first, target.width), matrix_of(strip, target.rows).transposed(),
                target.rows, count);
  }
}

// `part_of` gives the part of an operand that lies like `scores`, of which `columns` are in use.
template <class PartOf>
void apply_score_terms(const AttentionHead& head, const QueryColumns& scores, int64_t columns, float* scratch,
                       const PartOf& part_of) {
  const QueryColumns operands{scratch, scores.rows, scores.width};
  for (size_t i = 0; i < head.param.score_terms.size(); ++i) {
    const AttentionOp::ScoreTerm& step = head.param.score_terms[i];
    if (head.operands[i].dtype == dtype::Bool()) {
      gather_bools(part_of(head.operands[i]), columns, operands, step);
    } else if (step.has_operand()) {
      gather(part_of(head.operands[i]), columns, operands);
    }
    AttentionMath::get().apply(step, scores.data, scratch, scores.rows * scores.width);
  }
}

// `means` has a row for each of `count` queries from `first` on.
void write_results(const AttentionHead& head, int64_t first, int64_t count, const float* totals,
                   const StridedMatrix& means) {
  copy_matrix(head.results.from(first, 0), means, count, head.width);
  for (int64_t row = 0; row < count; ++row) {
    const bool is_zero = head.key_count == 0 || (head.param.zeroes_nan && !(totals[row] > 0)) ||
                         (head.param.has_blanks && *head.blanks.at<uint8_t>(first + row, 0) != 0);
    float zero = 0;
    if (is_zero)
      copy_matrix(head.results.from(first + row, 0), matrix_of(&zero, 0).transposed(), 1, head.width);
  }
}

// `result` becomes `left` times `right`, or has that added.
void multiply(const StridedMatrix& left, const QueryColumns& right, const QueryColumns& result, bool adds) {
  const TileKernels& kernels = tile_kernels();
  const int64_t in_panels = result.width - result.width % kernels.panel_width();
  ptrdiff_t offsets[std::max<int64_t>(AttentionOp::kMaxHeadSize, kBlockKeys)];
  for (int64_t i = 0; i < right.rows; ++i) offsets[i] = i * left.column_stride;
  TileRows rows{};
  ProductTile tile{.stretches = {&rows, 1},
                   .offsets = std::span(offsets).first(right.rows),
                   .weight_stride = right.width,
                   .panel_stride = kernels.panel_width(),
                   .sums_per_row = result.width};
  const auto run_tiles = [&](int64_t first, int64_t count, int64_t height) {
    if (count == 0) return;
    for (int64_t row = 0; row < height; ++row) rows[row] = left.at(first + row, 0);
    tile.repeats = count;
    tile.repeat_stride = height * left.row_stride;
    tile.destination = {result.data + first * result.width, result.width};
    tile.earlier_totals = adds ? tile.destination.data : nullptr;
    const auto run = [&](int64_t begin, int64_t end, size_t vectors) {
      tile.weights = right.data + begin;
      tile.first_column = begin;
      tile.end_column = end;
      if (begin < end) kernels.multiply[height - 1][vectors - 1](tile);
    };
    run(0, in_panels, kPanelVectors);
    run(in_panels, result.width, 1);
  };
  const int64_t tiles = divide_up(result.rows, kTileRows);
  const int64_t height = result.rows / tiles;
  const int64_t higher_tiles = result.rows % tiles;
  run_tiles(0, higher_tiles, height + 1);
  run_tiles(higher_tiles * (height + 1), tiles - higher_tiles, height);
}

// Keys that are halves go through `scratch`, which has the size of `scores` at its widest.
void score_keys(const AttentionHead& head, int64_t first, const QueryColumns& queries,
                const QueryColumns& scores, float* scratch) {
  if (head.keys.is_float32()) return multiply(head.keys.from(first, 0), queries, scores, false);
  const int64_t step = kBlockKeys * kMaxBlockQueries / std::max<int64_t>(head.size, 1);
  for (int64_t done = 0; done < scores.rows; done += step) {
    const int64_t count = std::min(step, scores.rows - done);
    gather(head.keys.from(first + done, 0), head.size, {scratch, count, head.size});
    multiply(matrix_of(scratch, head.size), queries, {scores.data + done * scores.width, count, scores.width},
             false);
  }
}

// The carried sums (see long_sums.h) of an online softmax, scaled for the maxima at the last carry.
class CarriedSums {
 public:
  void take_from(const RunningSoftmax& softmax) {
    const auto [sums, rows, width] = softmax.sums;
    if (std::exchange(is_empty_, false)) {
      std::fill_n(sums_, rows * width, 0.F);
      std::fill_n(totals_, width, 0.F);
      std::fill_n(peaks_, width, kHidden);
    }
    float decays[kMaxBlockQueries];
    for (int64_t i = 0; i < width; ++i) {
      decays[i] = softmax.peaks[i] == kHidden ? 1 : std::exp(peaks_[i] - softmax.peaks[i]);
      peaks_[i] = softmax.peaks[i];
      carry(softmax.totals[i], totals_[i], decays[i]);
    }
    for (int64_t row = 0; row < rows * width; row += width) {
      for (int64_t i = 0; i < width; ++i) carry(sums[row + i], sums_[row + i], decays[i]);
    }
  }

  void give_back(const RunningSoftmax& softmax) {
    if (is_empty_) return;
    take_from(softmax);
    std::copy_n(totals_, softmax.sums.width, softmax.totals);
    std::copy_n(sums_, softmax.sums.rows * softmax.sums.width, softmax.sums.data);
  }

 private:
  bool is_empty_ = true;
  float peaks_[kMaxBlockQueries];
  float totals_[kMaxBlockQueries];
  float sums_[kBlockFloats];
};

// Each lane of a vector serves one query, so keys and values are read an element at a time, with any strides.
[[gnu::noinline]] void attend_block(const AttentionHead& head, int64_t first, int64_t count) {
  constexpr int64_t kValueColumns = kMaxBlockQueries;
  alignas(64) float query_data[kBlockFloats];
  alignas(64) float sum_data[kBlockFloats];
  alignas(64) float score_data[kBlockKeys * kMaxBlockQueries];
  alignas(64) float scratch[kBlockKeys * kMaxBlockQueries];
  alignas(64) float peaks[kMaxBlockQueries];
  alignas(64) float totals[kMaxBlockQueries] = {};
  const AttentionMath& math = AttentionMath::get();
  const int64_t width = whole_vectors(count);
  const QueryColumns queries{query_data, head.size, width};
  const QueryColumns sums{sum_data, head.width, width};
  gather_queries(head, head.queries.from(first, 0).transposed(), count, queries);
  std::fill_n(sum_data, head.width * width, 0.F);
  std::fill_n(peaks, width, kHidden);

  const RunningSoftmax softmax{peaks, totals, sums};
  CarriedSums carried;
  for (int64_t key = 0; key < head.key_count; key += kBlockKeys) {
    if (is_carry_due(key / kBlockKeys)) carried.take_from(softmax);
    const QueryColumns scores{score_data, std::min(kBlockKeys, head.key_count - key), width};
    score_keys(head, key, queries, scores, scratch);
    apply_score_terms(head, scores, count, scratch,
                      [&](const StridedMatrix& operand) { return operand.from(first, key).transposed(); });
    math.absorb(scores, softmax);
    // The values are copied, since rows a whole projection apart would evict each other from the cache.
    for (int64_t column = 0; column < head.width; column += kValueColumns) {
      const int64_t columns = std::min(kValueColumns, head.width - column);
      gather(head.values.from(key, column), columns, {scratch, scores.rows, columns});
      multiply(matrix_of(scratch, columns).transposed(), scores, {sum_data + column * width, columns, width},
               true);
    }
  }
  carried.give_back(softmax);
  math.divide(sums, totals);
  write_results(head, first, count, totals, matrix_of(sum_data, width).transposed());
}

// Calls `use(first, rows)` for all rows: where they lie if they are whole vectors, and otherwise for copies.
template <class Use>
void for_row_runs(const StridedMatrix& matrix, int64_t rows, int64_t columns, const Use& use) {
  const int64_t width = whole_vectors(columns);
  if ((matrix.is_float32() || matrix.dtype == dtype::Float16()) && matrix.column_stride == 1 &&
      width == columns)
    return use(0, {matrix.origin, matrix.dtype, matrix.row_stride, rows, width});
  alignas(64) float copies[kBlockFloats];
  const int64_t step = kBlockFloats / width / kMaxLanes * kMaxLanes;
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t count = std::min(step, rows - first);
    gather(matrix.from(first, 0), columns, {copies, count, width});
    use(first, {reinterpret_cast<std::byte*>(copies), dtype::Float32(), width, count, width});
  }
}

/// The online softmax of a query that has a row of scores to itself.
class RowSoftmax {
 public:
  void begin(int64_t width) { std::fill_n(sums_, width_ = width, 0.0); }

  /// Turns the scores of further keys into their weights.
  void weigh(float* scores, int64_t count) {
    const RowMath<float>& math = RowMath<float>::get();
    const float new_peak = std::max(peak_, math.max(scores, count));
    const float center = new_peak == kHidden ? 0 : new_peak;
    decay_ = std::exp(peak_ - center);
    peak_ = new_peak;
    total_ = total_ * decay_ + math.exp(scores, scores, center, count);
  }

  /// Takes the sums of the values with those weights.
  void add(const float* sums) {
    for (int64_t i = 0; i < width_; ++i) sums_[i] = sums_[i] * decay_ + sums[i];
  }

  void write(const AttentionQuery& query, float* scratch) const {
    const double factor = 1 / total_;
    for (int64_t i = 0; i < width_; ++i) scratch[i] = static_cast<float>(sums_[i] * factor);
    const auto total = static_cast<float>(total_);
    write_results(*query.head, query.number, 1, &total, matrix_of(scratch, width_));
  }

 private:
  int64_t width_ = 0;
  float peak_ = kHidden;
  float decay_ = 0;
  double total_ = 0;
  double sums_[AttentionOp::kMaxHeadSize];
};

}  // namespace

// Vectors run along the keys and values, which are read once. Each block of keys is a section of the sums.
void attend_together(std::span<const AttentionQuery> queries) {
  constexpr int64_t kKeys = 256;
  constexpr int64_t kSize = AttentionOp::kMaxHeadSize;
  alignas(64) float query_data[QueryRows::kMost][kSize];
  alignas(64) float sums[QueryRows::kMost][kSize];
  alignas(64) float scores[QueryRows::kMost][kKeys];
  alignas(64) float scratch[kKeys];
  RowSoftmax softmax[QueryRows::kMost];
  const AttentionMath& math = AttentionMath::get();
  const AttentionHead& shared = *queries[0].head;
  const int64_t rows = std::ssize(queries);
  for (int64_t i = 0; i < rows; ++i) {
    const auto [head, number] = queries[i];
    gather_queries(*head, head->queries.from(number, 0), head->size,
                   {query_data[i], 1, whole_vectors(head->size)});
    softmax[i].begin(head->width);
  }

  for (int64_t key = 0; key < shared.key_count; key += kKeys) {
    const int64_t count = std::min(kKeys, shared.key_count - key);
    for_row_runs(shared.keys.from(key, 0), count, shared.size, [&](int64_t first, const HeadRows& keys) {
      math.dot({query_data[0], kSize, rows}, keys, {scores[0] + first, kKeys, rows});
    });
    for (int64_t i = 0; i < rows; ++i) {
      apply_score_terms(*queries[i].head, {scores[i], 1, whole_vectors(count)}, count, scratch,
                        [&](const StridedMatrix& operand) { return operand.from(queries[i].number, key); });
      softmax[i].weigh(scores[i], count);
      std::fill_n(sums[i], whole_vectors(shared.width), 0.F);
    }
    for_row_runs(shared.values.from(key, 0), count, shared.width, [&](int64_t first, const HeadRows& values) {
      math.add_weighted({scores[0] + first, kKeys, rows}, values, {sums[0], kSize, rows});
    });
    for (int64_t i = 0; i < rows; ++i) softmax[i].add(sums[i]);
  }
  for (int64_t i = 0; i < rows; ++i) softmax[i].write(queries[i], sums[i]);
}

bool AttentionHead::has_few_queries() const { return query_count < kLeastQueriesForBlocks; }

int64_t AttentionHead::queries_in_block() const {
  return std::min(kMaxBlockQueries, kBlockFloats / std::max(size, width) / kMaxLanes * kMaxLanes);
}

void AttentionHead::attend(int64_t first) const {
  attend_block(*this, first, std::min(queries_in_block(), query_count - first));
}

}  // namespace inlay::cpu
