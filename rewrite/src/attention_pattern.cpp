#include "attention_pattern.h"

#include <algorithm>
#include <cmath>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/opr/normalization_ops.h"

namespace inlay::rewrite {
namespace {

using opr::AttentionOp;
using opr::Mode;

bool fits_a_head(const Dim& extent) {
  const std::optional<int64_t> most = upper_bound({&extent, 1});
  return most && *most <= AttentionOp::kMaxHeadSize;
}

class Matcher {
 public:
  Matcher(const Editor& editor, const Node& product) : editor_(editor), product_(product) {}

  std::optional<AttentionPattern> run() && {
    if (!is_matrix_product(&product_)) return std::nullopt;
    const Node* const softmax = find_softmax();
    if (!softmax || !match_scores(softmax->inputs[0], 0)) return std::nullopt;
    const Dims result = editor_.shape(product_.outputs[0]);
    if (!fits_a_head(result.back())) return std::nullopt;
    found_.operands.insert(found_.operands.begin() + AttentionOp::kValue, {product_.inputs[1], result});
    found_.param.dtype = editor_.dtype(product_.outputs[0]);
    match_tail();
    return std::move(found_);
  }

 private:
  const Node* producer(ValueId id, size_t reads = 1) const {
    return editor_.private_producer(id, product_, reads);
  }

  bool is_matrix_product(const Node* node) const {
    const auto* op = node ? as<opr::MatMulOp>(node->op) : nullptr;
    return op && !op->epilogue() && is_computed_in_float32(editor_.dtype(node->outputs[0])) &&
           !op->may_quantize_data() &&
           std::ranges::all_of(node->inputs, [&](ValueId id) { return editor_.shape(id).size() >= 2; });
  }

  // Whether the node is a reshape that leaves the matrices as they are. If so, it is noted.
  bool take_regrouping(const Node* node) {
    if (!node || !editor_.is_reshape(*node)) return false;
    const Dims from = editor_.shape(node->inputs[0]);
    const Dims to = editor_.shape(node->outputs[0]);
    if (from.size() < 2 || to.size() < 2 || !std::equal(from.end() - 2, from.end(), to.end() - 2))
      return false;
    if (from != to) found_.regrouped.insert(found_.regrouped.end(), {from, to});
    return true;
  }

  // Models in halves often take their softmax in float32, as the operator does anyway.
  bool changes_precision(const Node* node) const {
    return is_half(editor_.dtype(product_.outputs[0])) &&
           is_single_term(node, opr::Formula::Term::Kind::kCast) &&
           is_computed_in_float32(editor_.dtype(node->inputs[0])) &&
           is_computed_in_float32(editor_.dtype(node->outputs[0]));
  }

  // Whether the node is `where(condition, 0, x)` in the shape of `x`.
  bool zeroes_some(const Node* node) const {
    return single_mode(node) == Mode::WHERE && editor_.scalar(node->inputs[1]) == 0.F &&
           editor_.shape(node->inputs[2]) == editor_.shape(node->outputs[0]);
  }

  const Node* find_softmax() {
    const Node* node = producer(product_.inputs[0]);
    while (changes_precision(node) || take_regrouping(node)) node = producer(node->inputs[0]);
    if (zeroes_some(node)) {
      const Node* const test = producer(node->inputs[0]);
      if (single_mode(test) != Mode::ISNAN || test->inputs[0] != node->inputs[2]) return nullptr;
      found_.param.zeroes_nan = true;
      node = producer(node->inputs[2], 2);
    }
    const auto* op = node ? as<opr::SoftmaxOp>(node->op) : nullptr;
    return op && !op->is_log() && op->axis() + 1 == editor_.shape(node->outputs[0]).size() ? node : nullptr;
  }

  // Follows the scores back to their product, and notes the steps on returning. A failure notes nothing.
  bool match_scores(ValueId scores, size_t depth) {
    const Node* const node = producer(scores);
    if (!node || depth > AttentionOp::kMaxScoreTerms) return false;
    if (is_matrix_product(node)) {
      const Dim size = editor_.shape(node->inputs[0]).back();
      if (!fits_a_head(size) || !provably_at_least(size, 1)) return false;
      for (const ValueId input : node->inputs) found_.operands.push_back({input, editor_.shape(scores)});
      return true;
    }
    if (const size_t noted = found_.regrouped.size(); changes_precision(node) || take_regrouping(node)) {
      if (match_scores(node->inputs[0], depth + 1)) return true;
      found_.regrouped.resize(noted);
      return false;
    }
    const std::optional<Mode> mode = single_mode(node);
    for (size_t side = 0; mode && side < node->inputs.size(); ++side) {
      if (!may_be_scores(*node, *mode, side) || !match_scores(node->inputs[side], depth + 1)) continue;
      note_term(*node, *mode, side);
      return true;
    }
    return false;
  }

  bool may_be_scores(const Node& node, Mode mode, size_t side) const {
    switch (mode) {
      case Mode::ADD:
      case Mode::MUL:
      case Mode::MAX:
      case Mode::MIN: return true;
      case Mode::SUB:
      case Mode::TRUE_DIV:
      case Mode::TANH: return side == 0;
      case Mode::WHERE: return side > 0 && editor_.scalar(node.inputs[3 - side]);
      default: return false;
    }
  }

  void note_term(const Node& node, Mode mode, size_t side) {
    AttentionOp::Param& param = found_.param;
    const std::optional<Scaling> scaling = as_scaling(editor_, &node);
    if (scaling && param.score_terms.empty() && std::isnormal(param.scale * scaling->factor)) {
      param.scale *= scaling->factor;
      return;
    }
    AttentionOp::ScoreTerm& step = param.score_terms.emplace_back(AttentionOp::ScoreTerm{.mode = mode});
    if (!step.has_operand()) return;
    ValueId operand = node.inputs[mode == Mode::WHERE ? 0 : 1 - side];
    if (mode == Mode::WHERE) {
      step.fill = *editor_.scalar(node.inputs[3 - side]);
      if (side == 1) std::swap(step.if_true, step.if_false);
    } else if (const Node* choice = editor_.producer(operand, product_); chooses_constants(choice)) {
      // Also where all layers share the mask, since the bools take a quarter of its bytes.
      step.if_true = *editor_.scalar(choice->inputs[1]);
      step.if_false = *editor_.scalar(choice->inputs[2]);
      operand = choice->inputs[0];
    }
    found_.operands.push_back({operand, editor_.shape(node.outputs[0])});
  }

  bool chooses_constants(const Node* node) const {
    return single_mode(node) == Mode::WHERE && editor_.scalar(node->inputs[1]) &&
           editor_.scalar(node->inputs[2]);
  }

  bool take_blanks(const Node* node) {
    if (found_.param.has_blanks || !zeroes_some(node)) return false;
    const Dims marks = editor_.shape(node->inputs[0]);
    if (!marks.empty() && marks.back() != 1) return false;
    found_.param.has_blanks = true;
    found_.operands.push_back({node->inputs[0], editor_.shape(node->outputs[0])});
    return true;
  }

  void match_tail() {
    for (const Node* next = &product_; next == &product_ || take_regrouping(next) || take_blanks(next);
         next = editor_.only_reader(next->outputs[0], product_)) {
      found_.last = next;
    }
  }

  const Editor& editor_;
  const Node& product_;
  AttentionPattern found_;
};

}  // namespace

std::optional<AttentionPattern> match_attention(const Editor& editor, const Node& product) {
  return Matcher(editor, product).run();
}

std::optional<Scaling> as_scaling(const Editor& editor, const Node* node) {
  const std::optional<Mode> mode = single_mode(node);
  if (mode != Mode::MUL && mode != Mode::TRUE_DIV) return std::nullopt;
  for (size_t side = 0; side < (mode == Mode::MUL ? 2 : 1); ++side) {
    const std::optional<float> constant = editor.scalar(node->inputs[1 - side]);
    if (!constant || editor.shape(node->inputs[side]) != editor.shape(node->outputs[0])) continue;
    return Scaling{node->inputs[side], mode == Mode::MUL ? *constant : 1 / *constant};
  }
  return std::nullopt;
}

}  // namespace inlay::rewrite
