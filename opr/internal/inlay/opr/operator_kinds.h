#pragma once

// The built-in operators under the names that a saved plan gives them. A name and its attributes are part of
// that format: add to them, and never change them.

#include <optional>
#include <string_view>

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

struct SavedOperator {
  std::string kind;
  Attributes attributes;
};

/// Absent for an operator that users define. Throws `Unsupported` for one of ours that cannot be saved.
std::optional<SavedOperator> save_operator(const Operator& op);
/// Throws `Unsupported` for an unknown kind or attribute.
OperatorPtr restore_operator(const SavedOperator& saved);

}  // namespace inlay::opr
