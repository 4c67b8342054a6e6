#pragma once

#include <functional>
#include <typeindex>
#include <vector>

#include "inlay/opr/operator_kinds.h"

namespace inlay::opr {

struct OperatorKind {
  std::string_view name;
  std::type_index type;
  std::function<OperatorPtr(const Attributes&)> restore;

  /// `blank` makes an operator whose fields the attributes then fill.
  template <class Op, class... Arguments>
  static OperatorKind of(std::string_view name, Arguments... blank) {
    return {name, typeid(Op), [=](const Attributes& attributes) {
              const auto op = std::make_shared<Op>(blank...);
              Fields::read(attributes, [&](Fields& fields) { op->visit_fields(fields); });
              return op;
            }};
  }
};

using OperatorKinds = std::vector<OperatorKind>;

// For the operators that are private to the sources of these names.
OperatorKinds indexing_kinds();
OperatorKinds rearrange_kinds();
OperatorKinds reduce_to_shape_kinds();
OperatorKinds reshape_kinds();
OperatorKinds split_kinds();
OperatorKinds storage_kinds();

bool is_injected_callback(const Operator& op);

/// Absent unless the operator is an extern call. The function is saved by its registered name.
std::optional<Attributes> save_extern_call(const Operator& op);
OperatorPtr restore_extern_call(const Attributes& attributes);

}  // namespace inlay::opr
