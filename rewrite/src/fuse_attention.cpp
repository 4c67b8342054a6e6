#include "inlay/rewrite/fuse_attention.h"

#include <algorithm>

#include "attention_operands.h"
#include "attention_pattern.h"

namespace inlay::rewrite {
namespace {

using opr::AttentionOp;

/// For each axis of a shape, the axes of a finer one that it was split into.
using Splits = std::vector<std::vector<size_t>>;

// Both shapes end in the two axes of the matrices, which stay as they are.
std::optional<Splits> find_splits(const Dims& coarse, const Dims& fine) {
  const size_t batch_axes = fine.size() - 2;
  Splits splits(coarse.size() - 2);
  size_t next = 0;
  for (size_t axis = 0; axis < splits.size(); ++axis) {
    const bool is_last = axis + 1 == splits.size();
    Dim covered = 1;
    for (; next < batch_axes && (is_last || splits[axis].empty() || covered != coarse[axis]); ++next) {
      if (coarse[axis] == 1 && fine[next] != 1) break;
      covered = covered * fine[next];
      splits[axis].push_back(next);
    }
    if (covered != coarse[axis]) return std::nullopt;
  }
  if (next != batch_axes) return std::nullopt;
  splits.insert(splits.end(), {{batch_axes}, {batch_axes + 1}});
  return splits;
}

Dims with_rank(Dims shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

/// Where reshapes regroup the batch axes, the operator works with the finest grouping. Splitting an axis is
/// always a view.
class AttentionBuilder {
 public:
  AttentionBuilder(Editor& editor, AttentionPattern pattern)
      : editor_(editor), pattern_(std::move(pattern)), param_(pattern_.param), last_(*pattern_.last) {}

  void run(const KernelTest& has_kernel) && {
    if (!choose_shape()) return;
    choose_order();
    std::vector<ValueId> inputs;
    for (const AttentionPattern::Operand& operand : pattern_.operands) {
      const std::optional<Dims> shape = shape_for(operand);
      if (!shape) return;
      inputs.push_back(prepare(inputs.size(), editor_.reshaped(operand.value, *shape, last_)));
    }
    const auto op = std::make_shared<const AttentionOp>(param_);
    const ValueId result = editor_.add(op, inputs, op->output_type(), last_);
    if (!has_kernel(editor_.program(), editor_.maker(result))) return;
    Permutation back(param_.order.size());
    for (size_t axis = 0; axis < back.size(); ++axis) back[param_.order[axis]] = axis;
    editor_.replace_by_view(last_, editor_.transposed(result, back, last_));
  }

 private:
  bool choose_shape() {
    const Dims result = editor_.shape(last_.outputs[0]);
    param_.shape = result;
    for (const Dims& shape : pattern_.regrouped) {
      if (shape.size() <= param_.shape.size()) continue;
      param_.shape = shape;
      std::copy(result.end() - 2, result.end(), param_.shape.end() - 2);
    }
    const auto is_coarser = [&](const Dims& shape) { return find_splits(shape, param_.shape).has_value(); };
    return pattern_.regrouped.empty() ||
           (is_coarser(result) && std::ranges::all_of(pattern_.regrouped, is_coarser));
  }

  void choose_order() {
    const ValueId result = last_.outputs[0];
    const Node* const reader = editor_.only_reader(result, last_);
    const std::optional<Permutation> order = reader ? as_transpose(editor_, *reader) : std::nullopt;
    param_.order = order.value_or(identity_order(param_.shape.size()));
    if (!order || pattern_.regrouped.empty()) return;
    const Splits splits = *find_splits(editor_.shape(result), param_.shape);
    param_.order.clear();
    for (const size_t axis : *order)
      param_.order.insert(param_.order.end(), splits[axis].begin(), splits[axis].end());
  }

  std::optional<Dims> shape_for(const AttentionPattern::Operand& operand) const {
    if (pattern_.regrouped.empty()) return with_rank(editor_.shape(operand.value), param_.shape.size());
    const Dims own = with_rank(editor_.shape(operand.value), operand.context.size());
    const std::optional<Splits> splits = find_splits(operand.context, param_.shape);
    if (!splits) return std::nullopt;
    Dims shape;
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if ((*splits)[axis].size() == 1) {
        shape.push_back(own[axis]);
        continue;
      }
      if (own[axis] != 1 && own[axis] != operand.context[axis]) return std::nullopt;
      for (const size_t part : (*splits)[axis]) shape.push_back(own[axis] == 1 ? 1 : param_.shape[part]);
    }
    return shape;
  }

  ValueId prepare(size_t input, ValueId id) {
    if (input >= AttentionOp::kFirstOperand) return id;
    const bool is_query = input == AttentionOp::kQuery;
    const Lookthrough allowed{.scale = input == AttentionOp::kValue ? nullptr : &param_.scale,
                              .groups = !is_query};
    const Transposed source = trace_operand(editor_, id, allowed, last_);
    Permutation order = source.order;
    for (size_t axis = 0; is_query && axis < order.size(); ++axis)
      order[axis] = source.order[param_.order[axis]];
    return editor_.transposed(is_query ? source.value : before_widening(editor_, source.value, last_), order,
                              last_);
  }

  Editor& editor_;
  AttentionPattern pattern_;
  AttentionOp::Param& param_;
  const Node& last_;
};

}  // namespace

Program fuse_attention(Program program, const KernelTest& has_kernel) {
  Editor editor(std::move(program));
  for (const Node& node : editor.program().nodes) {
    std::optional<AttentionPattern> pattern =
        editor.may_join(node, node) ? match_attention(editor, node) : std::nullopt;
    if (pattern) AttentionBuilder(editor, std::move(*pattern)).run(has_kernel);
  }
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite
