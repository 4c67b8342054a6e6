#pragma once

#include "inlay/opr/operator_bases.h"

namespace inlay::opr {

/// The axis stays, with extent 1.
class ArgBestOp final : public BuiltinOperator {
 public:
  struct Param {
    size_t axis = 0;
    bool largest = true;
    bool last_of_equals = false;
    /// Whether an empty axis gives 0, rather than an error.
    bool allows_empty_axis = false;
  };

  explicit ArgBestOp(const Param& param) : param_(param) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return param_.largest ? "argmax" : "argmin"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Param param_;
};

/// Inputs: the data and k. Outputs: the values and their indices.
class TopKOp final : public BuiltinOperator {
 public:
  TopKOp(size_t axis, bool largest) : axis_(axis), largest_(largest) {}
  size_t axis() const { return axis_; }
  bool largest() const { return largest_; }

  std::string_view name() const override { return "top_k"; }
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  VarTypes infer(InferContext& context) const override;

 private:
  size_t axis_;
  bool largest_;
};

}  // namespace inlay::opr
