#pragma once

#include <optional>
#include <vector>

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/resize.h"

namespace inlay::opr {

/// Inputs: the data, the scales or sizes, and for `kTfCropAndResize` the region.
class ResizeOp final : public BuiltinOperator {
 public:
  /// Output positions for so many input positions. Whole numbers, where they can be, keep sampling exact.
  struct Scale {
    double output = 1;
    double input = 1;
  };
  /// How one axis is resampled.
  struct Axis {
    /// Absent where it is the output's extent over the input's.
    std::optional<Scale> scale;
    double roi_start = 0;
    double roi_end = 1;
  };

  ResizeOp(Resize::Param param, bool has_sizes) : param_(std::move(param)), has_sizes_(has_sizes) {}
  const Resize::Param& param() const { return param_; }
  /// One for each axis of the data. The operands must be known.
  std::vector<Axis> sampling(std::span<const VarType> inputs) const;

  std::string_view name() const override { return "resize"; }
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Resize::Param param_;
  bool has_sizes_;
};

}  // namespace inlay::opr
