#include "inlay/core/inference.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/sampling_ops.h"
#include "operands.h"

namespace inlay::opr {

void GridSampleOp::visit_fields(Fields& fields) {
  fields.choice("mode", param_.mode, {"linear", "nearest", "cubic"});
  fields.choice("outside", param_.outside, {"zeros", "border", "reflection"});
  fields("align_corners", param_.align_corners);
}

VarTypes GridSampleOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  expect_working_floats(context, 2);
  const VarType& x = context.input(0);
  const VarType& grid = context.input(1);
  const size_t spatial_axes = count_spatial_axes(x);
  if (grid.rank() != x.rank()) fail("the grid must have the rank of the images");
  context.require_equal(grid.shape[0], x.shape[0], "the batches of the grid and of the images");
  context.require_equal(grid.shape.back(), spatial_axes, "the grid's coordinates and the spatial axes");
  Dims shape = {x.shape[0], x.shape[1]};
  shape.insert(shape.end(), grid.shape.begin() + 1, grid.shape.end() - 1);
  for (size_t axis = kLeadingAxes; axis < x.rank(); ++axis)
    context.require_at_least(x.shape[axis], has_elements(shape), "the extent of a sampled axis");
  return {{x.dtype, shape}};
}

std::vector<Split> GridSampleOp::splits(std::span<const VarType> inputs, std::span<const VarType>) const {
  std::vector<Split> splits = {{size_t{0}, {InputWindow{0}, InputWindow{0}}}, {size_t{1}, {InputWindow{1}}}};
  for (size_t axis = kLeadingAxes; axis < inputs[0].rank(); ++axis)
    splits.push_back({axis, {std::nullopt, InputWindow{axis - 1}}});
  return splits;
}

SymbolVar grid_sample(SymbolVar x, SymbolVar grid, const GridSampleOp::Param& param,
                      const OperatorNodeConfig& config) {
  expect_float("grid_sample", grid);
  const DType dtype = grid.dtype() == dtype::Float64() ? grid.dtype() : working_dtype(x.dtype());
  return converted(make_var<GridSampleOp>({converted(x, dtype), converted(grid, dtype)}, config, param),
                   x.dtype());
}

SymbolVar affine_grid(SymbolVar theta, SymbolVar size, bool align_corners) {
  expect_float("affine_grid", theta);
  const size_t rank = known_length("affine_grid", "the size", size);
  if (rank != 4 && rank != 5) fail("affine_grid: the size must have 4 or 5 entries, not {}", rank);
  const size_t axes = rank - kLeadingAxes;
  const SymbolVar matrices =
      widened(expect_shape(theta, {entry(size, 0), integers(theta.graph(), {axes, axes + 1})}, "theta"));
  std::vector<int> spread(rank, -1);
  spread.front() = 0;
  spread.back() = 1;
  const auto column = [&](size_t index) {
    return Dimshuffle::make(select(matrices, 2, integer(theta, static_cast<int64_t>(index))), spread);
  };
  SymbolVar grid = column(axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    const SymbolVar count = entry(size, kLeadingAxes + axis);
    const SymbolVar pixels = converted(positions(count, axes - axis), matrices.dtype());
    const SymbolVar length = converted(count, matrices.dtype());
    const SymbolVar from_edge =
        align_corners ? pixels * 2 / max(length - 1, length.make_scalar_dt(1)) : (pixels * 2 + 1) / length;
    grid = grid + column(axes - 1 - axis) * (from_edge - 1);
  }
  return narrowed(grid, theta);
}

}  // namespace inlay::opr
