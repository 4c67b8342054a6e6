#pragma once

#include "inlay/core/builtin_operator.h"
#include "inlay/core/graph.h"

namespace inlay::opr {

/// A view of its first input, which marks that as the next value of the second. The compiler makes a state of
/// the shared tensor behind it.
class AddUpdateOp final : public BuiltinOperator {
 public:
  static constexpr size_t kNew = 0;
  static constexpr size_t kOld = 1;

  std::string_view name() const override { return "add_update"; }
  InputUse input_use(size_t input) const override {
    return input == kNew ? InputUse::kDeviceValue : InputUse::kShape;
  }
  bool takes_any_rank() const override { return true; }
  VarTypes infer(InferContext& context) const override;
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.view = ReshapeView()};
  }
};

/// `var`, or the var that it is the result of updating.
VarNode* updated_tensor(VarNode* var);

}  // namespace inlay::opr
