#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay {

/// A view whose result is known, so that it needs no operand but the tensor.
class KnownViewOp final : public BuiltinOperator {
 public:
  struct Param {
    /// Of the operator that it stands for.
    std::string name;
    View view;
    DType dtype;
    Dims shape;
  };

  explicit KnownViewOp(Param param) : param_(std::move(param)) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return param_.name; }
  void visit_fields(Fields& fields) override;
  bool accepts_strides(size_t) const override { return !std::holds_alternative<BytesView>(param_.view); }
  VarTypes infer(InferContext&) const override { return {{param_.dtype, param_.shape}}; }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.view = param_.view};
  }

 private:
  Param param_;
};

}  // namespace inlay
