#pragma once

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/window_axis.h"

namespace inlay::opr {

/// Adds each column of (batch, channels * taps, windows) into its window of an image. Inputs: those columns,
/// the image's spatial shape, and the window's.
class Col2ImOp final : public BuiltinOperator {
 public:
  explicit Col2ImOp(WindowAxes axes) : axes_(std::move(axes)) {}
  const WindowAxes& axes() const { return axes_; }

  std::string_view name() const override { return "col2im"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  InputUse input_use(size_t input) const override {
    return input == 0 ? InputUse::kDeviceValue : InputUse::kHostValue;
  }
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  WindowAxes axes_;
};

}  // namespace inlay::opr
