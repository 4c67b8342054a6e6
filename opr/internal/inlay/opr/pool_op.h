#pragma once

#include <optional>
#include <vector>

#include "inlay/core/builtin_operator.h"
#include "inlay/opr/window_axis.h"

namespace inlay::opr {

class PoolOp final : public BuiltinOperator {
 public:
  enum class Kind : uint8_t { kMax, kAverage, kAverageWithPads };
  /// Whether a max pool has a second output, and how that flattens the spatial axes.
  enum class Indices : uint8_t { kNone, kRowMajor, kColumnMajor };

  /// For an average of int8 or uint8: the mean of the inputs less `input_zero`, in float32, goes through
  /// `Formula::quantize`.
  struct Quantization {
    float input_zero = 0;
    float scale = 1;
    float output_zero = 0;
    DType dtype = dtype::Uint8();
  };

  struct Param {
    Kind kind = Kind::kMax;
    Indices indices = Indices::kNone;
    std::vector<int64_t> taps;
    WindowAxes axes;
    bool ceil_mode = false;
    std::optional<Quantization> quantization;
  };

  explicit PoolOp(Param param) : param_(std::move(param)) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return param_.kind == Kind::kMax ? "max_pool" : "average_pool"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Param param_;
};

}  // namespace inlay::opr
