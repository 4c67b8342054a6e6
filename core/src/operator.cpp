#include "inlay/core/operator.h"

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"

namespace inlay {

using Relation = Requirement::Relation;

bool VarType::has_known_shape() const { return !any_unknown(shape); }

bool VarType::has_known_value() const { return constant || (values && !any_unknown(*values)); }

std::string VarType::to_string() const { return fmt::format("{} {}", dtype.name(), inlay::to_string(shape)); }

const VarType& InferContext::input(size_t index) const {
  if (index >= inputs_.size()) fail("input {} is missing", index);
  return inputs_[index];
}

void InferContext::require(Relation relation, const Dim& left, const Dim& right, std::string_view what) {
  Requirement requirement{relation, left, right, std::string(what)};
  if (left.is_constant() && right.is_constant()) return check_requirement(requirement, {});
  requirements_.push_back(std::move(requirement));
}

void InferContext::require_equal(const Dim& left, const Dim& right, std::string_view what) {
  if (left == right) return;
  if (!(left.is_constant() && right.is_constant()) && (left - right).is_constant()) {
    fail("{} must be equal, but are {} and {}", what, left.to_string(), right.to_string());
  }
  require(Relation::kEqual, left, right, what);
}

void InferContext::require_at_least(const Dim& value, const Dim& least, std::string_view what) {
  if (!provably_at_least(value, least)) require(Relation::kAtLeast, value, least, what);
}

Dims InferContext::broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Dim& extent = result[result.size() - shorter.size() + axis];
    if (extent != shorter[axis] && extent != 1 && shorter[axis] != 1) {
      require(Relation::kBroadcastable, extent, shorter[axis], "the extents of broadcast operands");
    }
    extent = broadcast_extent(extent, shorter[axis]);
  }
  return result;
}

}  // namespace inlay
