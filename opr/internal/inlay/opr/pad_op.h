#pragma once

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/pad.h"

namespace inlay::opr {

/// Inputs: the data, the value, the amounts and the axes.
class PadOp final : public BuiltinOperator {
 public:
  /// An entry for each axis of the data.
  struct Amounts {
    Dims front;
    Dims back;
  };

  explicit PadOp(Padding::Mode mode) : mode_(mode) {}
  Padding::Mode mode() const { return mode_; }
  static Amounts amounts(std::span<const VarType> inputs);

  std::string_view name() const override { return "pad"; }
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 2); }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Padding::Mode mode_;
};

}  // namespace inlay::opr
