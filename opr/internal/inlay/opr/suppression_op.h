#pragma once

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Non-maximum suppression with a result of fixed size: int32 (batch, classes, slots), with the kept boxes'
/// indices, best first, and then -1. Inputs: float32 boxes (batch, boxes, 4) and scores (batch, classes,
/// boxes); and, with one element each, the int64 limit for a class, the greatest overlap, and optionally the
/// score to exceed.
class SuppressionOp final : public BuiltinOperator {
 public:
  struct Param {
    /// Whether a box is a centre and a size, rather than two opposite corners.
    bool centred = false;
    int32_t most_slots = INT32_MAX;
  };

  explicit SuppressionOp(const Param& param) : param_(param) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return "non_max_suppression"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;

 private:
  Param param_;
};

/// Each has one element, or is an empty handle.
struct SuppressionLimits {
  SymbolVar boxes_per_class;
  SymbolVar overlap;
  SymbolVar score;
};

/// An int64 row of (image, class, box) for each box that is kept.
SymbolVar non_max_suppression(SymbolVar boxes, SymbolVar scores, const SuppressionLimits& limits,
                              bool centred, const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
