#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "inlay/opr/attention_op.h"
#include "kernel_check.h"

namespace inlay::test {
namespace {

using opr::AttentionOp;
using opr::Mode;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Four heads share two of keys and values. Queries and results are (queries, heads, features).
struct Problem {
  static constexpr int64_t kHeads = 4;
  static constexpr float kScale = 0.75F;

  int64_t queries;
  int64_t keys;
  int64_t size;
  int64_t width;
  bool zeroes_nan = false;
  DType dtype;

  // Query 0 sees no key, and query 1 only the last, so that its first blocks are hidden altogether.
  bool is_visible(int64_t query, int64_t key) const {
    if (queries == 1 || query > 1) return (query + key) % 3 != 1;
    return query == 1 && key + 1 == keys;
  }

  Tensors inputs() const {
    std::vector<double> visible;
    for_each_index({queries, keys}, [&](const Index& at) { visible.push_back(is_visible(at[0], at[1])); });
    return {noise({queries, kHeads, size}, 1, dtype), noise({2, size, keys}, 2, dtype),
            noise({2, keys, width}, 3, dtype), noise({kHeads, 1, keys}, 4, dtype),
            from_reals({1, queries, keys}, visible, dtype::Bool())};
  }

  OperatorPtr op() const {
    const AttentionOp::ScoreTerm hide{Mode::WHERE, 0, 1, -std::numeric_limits<float>::infinity()};
    return std::make_shared<const AttentionOp>(AttentionOp::Param{
        {kHeads, queries, width}, {1, 0, 2}, kScale, {{Mode::ADD}, hide}, zeroes_nan, false, dtype});
  }

  HostTensorND expected(const Tensors& tensors) const {
    std::vector<std::vector<double>> data;
    for (const HostTensorND& tensor : tensors) data.push_back(to_reals(tensor));
    const auto at = [&](size_t input, int64_t place) { return data[input][static_cast<size_t>(place)]; };
    std::vector<double> results;
    for_each_index({queries, kHeads}, [&](const Index& row) {
      const int64_t head = row[1];
      std::vector<double> sums(static_cast<size_t>(width));
      double total = 0;
      for (int64_t key = 0; key < keys; ++key) {
        double score = is_visible(row[0], key) ? at(3, head * keys + key) : -kInfinity;
        for (int64_t i = 0; i < size; ++i) {
          score +=
              kScale * at(0, (row[0] * kHeads + head) * size + i) * at(1, (head / 2 * size + i) * keys + key);
        }
        const double weight = std::exp(score);
        total += weight;
        int64_t place = (head / 2 * keys + key) * width;
        for (double& sum : sums) sum += weight * at(2, place++);
      }
      for (const double sum : sums)
        results.push_back(total == 0 && (zeroes_nan || keys == 0) ? 0 : sum / total);
    });
    return from_reals({queries, kHeads, width}, results, dtype);
  }

  void check() const {
    SCOPED_TRACE(to_string(Dims{queries, keys, size, width}));
    KernelCase kernel{op(), inputs()};
    if (size == width) kernel.overwritten = AttentionOp::kQuery;
    expect_output(kernel, expected(kernel.inputs), 1e-5,
                  dtype == dtype::Float32()   ? 0
                  : dtype == dtype::Float16() ? 1e-3
                                              : 8e-3);
  }
};

TEST(AttentionKernel, FewQueries) {
  for (const Problem& problem :
       {Problem{1, 1, 1, 1}, {1, 300, 16, 16}, {2, 259, 5, 19}, {3, 7, 33, 33, true}}) {
    problem.check();
  }
}

TEST(AttentionKernel, BlocksOfQueries) {
  for (const Problem& problem : {Problem{4, 1, 1, 1}, {9, 150, 3, 7}, {67, 73, 8, 8, true}, {23, 5, 2, 70}}) {
    problem.check();
  }
}

TEST(AttentionKernel, LargestHeads) {
  constexpr int64_t kMost = AttentionOp::kMaxHeadSize;
  for (const Problem& problem : {Problem{17, 2, kMost, kMost}, {1, 18, kMost - 1, kMost - 1}})
    problem.check();
}

TEST(AttentionKernel, Halves) {
  for (const DType dtype : {DTypeEnum::Float16, DTypeEnum::BFloat16}) {
    for (const Problem& problem :
         {Problem{1, 300, 16, 16, false, dtype}, {3, 7, 33, 33, true, dtype}, {35, 150, 70, 70, true, dtype}})
      problem.check();
  }
}

TEST(AttentionKernel, NoKeysGiveZeros) {
  for (const int64_t queries : {1, 5}) Problem{queries, 0, 4, 4}.check();
}

}  // namespace
}  // namespace inlay::test
