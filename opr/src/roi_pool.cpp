#include "inlay/core/inference.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/make.h"
#include "inlay/opr/sampling_ops.h"
#include "operands.h"

namespace inlay::opr {

void RoiPoolOp::visit_fields(Fields& fields) {
  fields.choice("mode", param_.mode, {"average", "max_of_terms", "max_of_pixels"});
  fields("height", param_.height);
  fields("width", param_.width);
  fields("samples", param_.samples);
  fields("scale", param_.scale);
  fields("half_pixel", param_.half_pixel);
}

VarTypes RoiPoolOp::infer(InferContext& context) const {
  expect_input_count(context, 3, 3);
  expect_working_floats(context, 2);
  const VarType& x = context.input(0);
  const VarType& regions = context.input(1);
  if (x.rank() != 4 || regions.rank() != 2) fail("it takes images of rank 4 and a matrix of regions");
  if (context.input(2).dtype != dtype::Int64()) fail("the batch indices must be int64");
  per_axis({param_.height, param_.width}, 2, 1, "the output's extents");
  if (param_.samples < 0 || param_.samples > kMaxSamples)
    fail("the sampling ratio must be between 0 and {}, not {}", kMaxSamples, param_.samples);
  require_shape(context, regions, {regions.shape[0], 4}, "the regions");
  require_shape(context, context.input(2), {regions.shape[0]}, "the batch indices");
  const Dims shape = {regions.shape[0], x.shape[1], param_.height, param_.width};
  for (size_t axis = kLeadingAxes; axis < x.rank(); ++axis)
    context.require_at_least(x.shape[axis], has_elements(shape), "the extent of a sampled axis");
  return {{x.dtype, shape}};
}

std::vector<Split> RoiPoolOp::splits(std::span<const VarType>, std::span<const VarType>) const {
  return {{size_t{0}, {std::nullopt, InputWindow{0}, InputWindow{0}}}, {size_t{1}, {InputWindow{1}}}};
}

SymbolVar roi_pool(SymbolVar x, SymbolVar regions, SymbolVar images, const RoiPoolOp::Param& param,
                   const OperatorNodeConfig& config) {
  expect_float("roi_pool", x);
  return narrowed(make_var<RoiPoolOp>({widened(x), widened(regions), images}, config, param), x);
}

}  // namespace inlay::opr
