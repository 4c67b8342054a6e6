#pragma once

#include <vector>

#include "inlay/opr/product_op.h"
#include "inlay/opr/window_axis.h"

namespace inlay::opr {

/// A convolution or its transpose. Its own inputs are the data, the filter and perhaps a bias.
class ConvOp final : public ProductOp {
 public:
  static constexpr size_t kMaxSpatialAxes = 3;

  struct Param {
    /// In a transposed convolution the windows slide over the output, one for each input position.
    WindowAxes axes;
    int64_t groups = 1;
    bool has_bias = false;
    bool transposed = false;
    /// Only if transposed: one for each axis, and none or one for each axis.
    std::vector<int64_t> output_padding;
    std::vector<int64_t> output_shape;
    /// Rules out methods, such as Winograd's, that are not exact on whole numbers.
    bool sums_directly = false;
  };

  explicit ConvOp(Param param, Sums sums = Sums::kAsFactors) : ProductOp(sums), param_(std::move(param)) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return param_.transposed ? "conv_transpose" : "conv"; }
  bool has_bias() const override { return param_.has_bias; }

 private:
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<ConvOp>(*this); }
  void visit_own_fields(Fields& fields) override;
  Dims infer_shape(InferContext& context) const override;
  std::optional<Split> own_split(std::span<const VarType> inputs, const Dims& output,
                                 size_t axis) const override;

  Dim infer_channels(InferContext& context) const;
  std::optional<Split> split_channels(const VarType& filter) const;
  Dim transposed_extent(InferContext& context, size_t axis, const Dim& extent, const Dim& taps) const;

  Param param_;
};

}  // namespace inlay::opr
