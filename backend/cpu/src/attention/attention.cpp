#include <utility>

#include "attention/attention_head.h"
#include "attention/attention_math.h"
#include "families.h"
#include "indexing/windows.h"
#include "inlay/core/parallel.h"

namespace inlay::cpu {
namespace {

using opr::AttentionOp;

constexpr double kLeastProductsForThreads = 1 << 18;
/// Few queries mostly wait for their keys and values.
constexpr double kLeastProductsOfFewQueries = 1 << 15;

bool share_keys_and_values(const AttentionHead& a, const AttentionHead& b) {
  return a.keys.origin == b.keys.origin && a.values.origin == b.values.origin;
}

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(AttentionOp::Param param, int threads) : param_(std::move(param)), threads_(threads) {}

  void run(KernelContext& context) const override {
    const Layouts layouts{in_logical_order(context.input(AttentionOp::kQuery).layout()),
                          in_logical_order(context.output(0).layout())};
    const AttentionHead sample = head_at(context, layouts, 0);
    const int64_t rows = static_cast<int64_t>(layouts.results.total_nr_elems()) / sample.width;
    const double products =
        static_cast<double>(rows * (sample.size + sample.width)) * static_cast<double>(sample.key_count);
    if (sample.has_few_queries())
      return attend_by_groups(context, layouts, sample, products < kLeastProductsOfFewQueries ? 1 : threads_);
    const int64_t step = sample.queries_in_block();
    const int64_t blocks = divide_up(sample.query_count, step);
    parallel_for(
        products < kLeastProductsForThreads ? 1 : threads_, rows / sample.query_count * blocks,
        [&](int64_t task) { head_at(context, layouts, task / blocks).attend(task % blocks * step); });
  }

 private:
  struct Layouts {
    TensorLayout queries;
    TensorLayout results;
  };

  // Neighbouring heads that share their keys and values read them once.
  void attend_by_groups(const KernelContext& context, const Layouts& layouts, const AttentionHead& sample,
                        int threads) const {
    const int64_t queries = static_cast<int64_t>(layouts.results.total_nr_elems()) / sample.width;
    int64_t group = sample.query_count;
    while (group < queries &&
           share_keys_and_values(sample, head_at(context, layouts, group / sample.query_count)))
      group += sample.query_count;
    const int64_t parts = divide_up(group, QueryRows::kMost);
    parallel_for(threads, divide_up(queries, group) * parts, [&](int64_t task) {
      const Interval own = even_part(group, parts, task % parts);
      const int64_t first = task / parts * group;
      std::array<std::optional<AttentionHead>, QueryRows::kMost> heads;
      std::array<AttentionQuery, QueryRows::kMost> waiting;
      size_t count = 0;
      for (int64_t query = first + own.begin; query < std::min(first + own.end, queries); ++query) {
        const AttentionHead& head =
            heads[query - first - own.begin].emplace(head_at(context, layouts, query / sample.query_count));
        if (count > 0 && !share_keys_and_values(head, *waiting[0].head))
          attend_together({waiting.data(), std::exchange(count, 0)});
        waiting[count++] = {&head, query % sample.query_count};
      }
      if (count > 0) attend_together({waiting.data(), count});
    });
  }

  TensorLayout in_logical_order(const TensorLayout& stored) const {
    TensorLayout logical = stored;
    for (size_t axis = 0; axis < stored.ndim; ++axis) {
      logical[param_.order[axis]] = stored[axis];
      logical.stride[param_.order[axis]] = stored.stride[axis];
    }
    return logical;
  }

  // `head` counts through the batch axes of `whole`.
  static StridedMatrix matrix_at(std::byte* data, const TensorLayout& layout, const TensorShape& whole,
                                 int64_t head) {
    if (layout.is_empty()) return {};
    const size_t rows = layout.ndim - 2;
    ptrdiff_t offset = 0;
    for (size_t axis = rows; axis-- > 0; head /= whole.extent(axis)) {
      offset += head % whole.extent(axis) / (whole.extent(axis) / layout.extent(axis)) * layout.stride[axis];
    }
    return {data + offset * static_cast<ptrdiff_t>(layout.dtype.size()), stride_of(layout, rows),
            stride_of(layout, rows + 1), layout.dtype};
  }

  AttentionHead head_at(const KernelContext& context, const Layouts& layouts, int64_t index) const {
    const TensorLayout& whole = layouts.results;
    const auto input = [&](size_t number) {
      return matrix_at(context.input(number).raw_ptr(), context.input(number).layout(), whole, index);
    };
    const size_t rows = whole.ndim - 2;
    AttentionHead head{
        .param = param_,
        .query_count = whole.extent(rows),
        .key_count = context.input(AttentionOp::kValue).layout().extent(rows),
        .size = layouts.queries.extent(rows + 1),
        .width = whole.extent(rows + 1),
        .keys = input(AttentionOp::kKey).transposed(),
        .values = input(AttentionOp::kValue),
        .queries = matrix_at(context.input(AttentionOp::kQuery).raw_ptr(), layouts.queries, whole, index),
        .results = matrix_at(context.output(0).raw_ptr(), whole, whole, index)};
    size_t next = AttentionOp::kFirstOperand;
    for (size_t i = 0; i < param_.score_terms.size(); ++i) {
      if (param_.score_terms[i].has_operand()) head.operands[i] = input(next++);
    }
    if (param_.has_blanks) head.blanks = input(next);
    return head;
  }

  AttentionOp::Param param_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_attention_kernel(const KernelRequest& request) {
  const auto* op = as<AttentionOp>(request.op);
  return op ? std::make_unique<AttentionKernel>(op->param(), request.threads) : nullptr;
}

}  // namespace inlay::cpu
