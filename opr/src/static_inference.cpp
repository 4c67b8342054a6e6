// A var's own type cannot answer: it holds the present extents of inputs that may be resized, and no folded
// floats. So its ancestors are inferred again, with every extent that must not be relied on made unknown.

#include "inlay/opr/static_inference.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "inlay/core/control.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/utility_ops.h"

namespace inlay {
namespace {

enum class KnownFrom { kConstants, kConstantsAndInputShapes };

struct Knowledge {
  VarType type;
  /// Whether `type` may say less than the var's own does.
  bool is_weakened = false;
  bool has_shape = false;
  bool has_value = false;
};

/// With the var's own operator, by id, so that producers come first.
std::map<size_t, const OperatorNodeBase*> ancestors_of(const VarNode& var) {
  std::map<size_t, const OperatorNodeBase*> ancestors;
  std::vector<const OperatorNodeBase*> pending{var.owner_opr()};
  while (!pending.empty()) {
    const OperatorNodeBase* const node = pending.back();
    pending.pop_back();
    if (!ancestors.emplace(node->id(), node).second) continue;
    for (const VarNode* input : node->input()) pending.push_back(input->owner_opr());
  }
  return ancestors;
}

VarTypes with_unknown_extents(const OperatorNodeBase& node) {
  VarTypes types;
  for (const VarNode* output : node.output())
    types.push_back({output->dtype(), Dims(output->type().rank(), Dim::unknown())});
  return types;
}

class Analysis {
 public:
  explicit Analysis(KnownFrom basis) : basis_(basis) {}

  Knowledge of(const VarNode* var, std::string_view question) && {
    if (!var) fail("{} was given an empty var", question);
    for (const auto& [id, node] : ancestors_of(*var)) visit(*node);
    return known_.at(var);
  }

 private:
  bool is_known(const Dims& dims) const {
    return basis_ == KnownFrom::kConstants ? all_constant(dims) : !any_unknown(dims);
  }

  bool hides_extents(const OperatorPtr& op) const {
    const auto* input = as<InputSource>(op);
    return as<opr::MarkDynamicOp>(op) ||
           (input && !input->param().declared_shape && basis_ == KnownFrom::kConstants);
  }

  /// Absent if the outputs' own types hold.
  std::optional<VarTypes> weakened_outputs(const OperatorNodeBase& node) const {
    if (hides_extents(node.op())) return with_unknown_extents(node);
    if (std::ranges::none_of(node.input(),
                             [&](const VarNode* input) { return known_.at(input).is_weakened; }))
      return std::nullopt;
    if (as<ControlOperator>(node.op())) return with_unknown_extents(node);
    VarTypes inputs;
    for (const VarNode* input : node.input()) inputs.push_back(known_.at(input).type);
    try {
      return infer_outputs(*node.op(), inputs, "").outputs;
    } catch (const Error&) {
      return with_unknown_extents(node);  // The operator can say nothing without an extent that is hidden.
    }
  }

  bool can_be_evaluated(const OperatorNodeBase& node) const {
    for (size_t i = 0; i < node.input().size(); ++i) {
      const Knowledge& input = known_.at(node.input(i));
      if (!(node.op()->input_use(i) == InputUse::kShape ? input.has_shape : input.has_value)) return false;
    }
    return !node.input().empty() && (node.op()->traits().pure || as<CopyOp>(node.op()));
  }

  void visit(const OperatorNodeBase& node) {
    const std::optional<VarTypes> weakened = weakened_outputs(node);
    const bool is_evaluated = can_be_evaluated(node);
    for (size_t i = 0; i < node.output().size(); ++i) {
      const VarType& type = weakened ? weakened->at(i) : node.output(i)->type();
      const bool has_shape = is_known(type.shape);
      const bool has_value =
          type.constant || (type.values && is_known(*type.values)) || (has_shape && is_evaluated);
      known_[node.output(i)] = {type, weakened.has_value(), has_shape, has_value};
    }
  }

  KnownFrom basis_;
  std::unordered_map<const VarNode*, Knowledge> known_;
};

}  // namespace

bool is_static_var_shape(const VarNode* var) {
  return Analysis(KnownFrom::kConstantsAndInputShapes).of(var, "is_static_var_shape").has_shape;
}

bool is_static_var_value(const VarNode* var) {
  return Analysis(KnownFrom::kConstantsAndInputShapes).of(var, "is_static_var_value").has_value;
}

bool is_const_var_shape(const VarNode* var) {
  return Analysis(KnownFrom::kConstants).of(var, "is_const_var_shape").has_shape;
}

bool is_const_var_value(const VarNode* var) {
  return Analysis(KnownFrom::kConstants).of(var, "is_const_var_value").has_value;
}

}  // namespace inlay
