#include "inlay/rewrite/fuse_skews.h"

#include <algorithm>

#include "editor.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/opr/pad_op.h"
#include "inlay/opr/skew_op.h"

namespace inlay::rewrite {
namespace {

using Amounts = std::pair<Dim, Dim>;

/// What the node puts before and after the last axis, if that is zeros and all that it does.
std::optional<Amounts> zeros_around_last_axis(const Editor& editor, const Node& node) {
  const auto* const op = as<opr::PadOp>(node.op);
  if (!op || op->mode() != opr::Padding::Mode::CONSTANT || editor.program().is_late(node) ||
      editor.scalar(node.inputs[1]) != 0)
    return std::nullopt;
  const auto [front, back] = opr::PadOp::amounts(editor.program().types_of(node.inputs));
  for (size_t axis = 0; axis < front.size(); ++axis) {
    const bool is_last = axis + 1 == front.size();
    if (is_last ? !provably_at_least(front[axis], 0) || !provably_at_least(back[axis], 0)
                : front[axis] != 0 || back[axis] != 0)
      return std::nullopt;
  }
  return front.empty() ? std::nullopt : std::optional(Amounts(front.back(), back.back()));
}

/// Follows a chain from a padded matrix, whose rows are taken as one long vector.
class Chain {
 public:
  Chain(const Editor& editor, const Node& pad, Amounts amounts)
      : editor_(editor), amounts_(std::move(amounts)), batch_(editor.shape(pad.outputs[0])) {
    extents_.assign(batch_.end() - 2, batch_.end());
    batch_.resize(batch_.size() - 2);
    rows_ = extents_[0];
    stride_ = width_ = extents_[1];
  }

  /// False if the node's result is no window on that vector.
  bool follow(const Node& node) {
    if (editor_.program().is_late(node)) return false;
    const Dims shape = editor_.shape(node.outputs[0]);
    if (shape.size() <= batch_.size() || shape.size() > batch_.size() + 2 ||
        !std::ranges::equal(batch_, std::span(shape).first(batch_.size())))
      return false;
    const Dims extents(shape.begin() + std::ssize(batch_), shape.end());
    if (!(follow_pad(node) || follow_reshape(node, extents) || follow_slice(node))) return false;
    extents_ = extents;
    return true;
  }

  /// A row's window may reach into its neighbours only as far as their padding goes.
  std::optional<opr::SkewOp::Param> as_skew() const {
    const Dim slope = stride_ - width_;
    if (extents_.size() != 2 || extents_[0] != rows_ || (slope != 1 && slope != -1)) return std::nullopt;
    const Dim least = offset_ + (slope == 1 ? 0 : 1 - rows_);
    const Dim end = offset_ + (slope == 1 ? rows_ - 1 : 0) + extents_[1];
    if (!provably_at_least(least, -amounts_.second) || !provably_at_least(width_ + amounts_.first, end))
      return std::nullopt;
    return opr::SkewOp::Param{offset_ - amounts_.first, slope.value(), extents_[1]};
  }

 private:
  bool follow_pad(const Node& node) {
    const std::optional<Amounts> amounts = zeros_around_last_axis(editor_, node);
    if (!amounts || offset_ != 0 || extents_ != Dims{rows_ * width_}) return false;
    offset_ = -amounts->first;
    return true;
  }

  bool follow_reshape(const Node& node, const Dims& extents) {
    if (!editor_.is_reshape(node) || (extents_.size() == 2 && stride_ != extents_[1])) return false;
    stride_ = extents.back();
    return true;
  }

  bool follow_slice(const Node& node) {
    const std::optional<View> view = editor_.view_of(node);
    const auto* const slice = view ? std::get_if<AxisView>(&*view) : nullptr;
    if (!slice || editor_.shape(node.outputs[0]).size() != slice->axes.size()) return false;
    for (size_t axis = 0; axis < slice->axes.size(); ++axis) {
      const auto& [output_axis, start, step] = slice->axes[axis];
      if (output_axis != axis || step != 1 || (axis < batch_.size() && start != 0)) return false;
      if (axis >= batch_.size()) offset_ = offset_ + start * (axis + 1 == slice->axes.size() ? 1 : stride_);
    }
    return true;
  }

  const Editor& editor_;
  Amounts amounts_;
  Dims batch_;
  /// Of the padded matrix.
  Dim rows_;
  Dim width_;
  /// The present tensor's one or two last extents, where it starts in the vector, and the distance of its
  /// rows.
  Dims extents_;
  Dim offset_;
  Dim stride_;
};

void fuse_chain(Editor& editor, const Node& pad, const Amounts& amounts, const KernelTest& has_kernel) {
  Chain chain(editor, pad, amounts);
  std::optional<Node> fused;
  const Node* last = nullptr;
  for (const Node* node = &pad;;) {
    const ValueId result = node->outputs[0];
    node = editor.only_reader(result, pad);
    if (!node || node->outputs.size() != 1 || node->inputs[0] != result || !chain.follow(*node)) break;
    if (const std::optional<opr::SkewOp::Param> param = chain.as_skew()) {
      fused = *(last = node);
      fused->op = std::make_shared<const opr::SkewOp>(*param);
      fused->inputs = {pad.inputs[0]};
    }
  }
  if (fused && has_kernel(editor.program(), *fused)) editor.replace(*last, fused->op, fused->inputs);
}

}  // namespace

Program fuse_skews(Program program, const KernelTest& has_kernel) {
  if (std::ranges::none_of(program.nodes, [](const Node& node) { return as<opr::PadOp>(node.op); }))
    return program;
  Editor editor(std::move(program));
  for (const Node& node : editor.program().nodes) {
    const std::optional<Amounts> amounts = zeros_around_last_axis(editor, node);
    if (amounts && editor.shape(node.outputs[0]).size() >= 2) fuse_chain(editor, node, *amounts, has_kernel);
  }
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite
