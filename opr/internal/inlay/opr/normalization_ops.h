#pragma once

#include "inlay/opr/operator_bases.h"

namespace inlay::opr {

class SoftmaxOp final : public BuiltinOperator {
 public:
  SoftmaxOp(size_t axis, bool is_log) : axis_(axis), is_log_(is_log) {}
  size_t axis() const { return axis_; }
  bool is_log() const { return is_log_; }

  std::string_view name() const override { return is_log_ ? "log_softmax" : "softmax"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  size_t axis_;
  bool is_log_;
};

/// Inputs: the data, then a scale and a bias that broadcast to it.
class NormalizeOp final : public BuiltinOperator {
 public:
  struct Param {
    /// The statistics are taken over this axis and all later ones.
    size_t axis = 0;
    float epsilon = 0;
    /// Whether the mean is subtracted first.
    bool centers = true;
  };

  explicit NormalizeOp(const Param& param) : param_(param) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return param_.centers ? "layer_norm" : "rms_norm"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Param param_;
};

/// The first pass of a norm: the mean and the variance over `axis` and all later axes. In the float32 result,
/// one axis stands for those, with the entries that `Split::Combine::kMoments` describes.
class MomentsOp final : public BuiltinOperator {
 public:
  static constexpr int64_t kMean = 0;
  static constexpr int64_t kRestOfMean = 1;
  static constexpr int64_t kVariance = 2;
  static constexpr int64_t kEntries = 3;

  explicit MomentsOp(size_t axis) : axis_(axis) {}
  size_t axis() const { return axis_; }

  std::string_view name() const override { return "moments"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  size_t axis_;
};

}  // namespace inlay::opr
