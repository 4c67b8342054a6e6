#include "inlay/opr/gather.h"

#include "compose.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/make.h"
#include "inlay/opr/views.h"

namespace inlay::opr {
namespace {

using Form = Picking::Form;

Dims picked_shape(InferContext& context, const Picking& picking) {
  const VarType& data = context.input(0);
  const VarType& indices = context.input(1);
  if (!indices.dtype.is_integer() || indices.dtype == dtype::Uint64()) {
    fail("the indices must be integers that fit an int64, not {}", indices.dtype.name());
  }
  Dims shape;
  for (const auto& [of_data, of_indices] : picking.axes(data, indices)) {
    shape.push_back(of_indices ? indices.shape[*of_indices] : data.shape[*of_data]);
    if (!of_data || !of_indices) continue;
    const std::string what = fmt::format("the extent of the data on axis {}", *of_data);
    if (picking.form == Form::kElements) {
      context.require_at_least(data.shape[*of_data], shape.back(), what);
    } else {
      context.require_equal(data.shape[*of_data], shape.back(), what + " and that of the indices");
    }
  }
  return shape;
}

// The row-major position in `type` of an element, given its index on each axis.
size_t flat_position(const VarType& type, const std::vector<int64_t>& index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < type.rank(); ++axis)
    position = position * type.shape[axis].value() + index[axis];
  return static_cast<size_t>(position);
}

Dim gathered_value(const Picking& picking, const VarType& data, const VarType& indices, const Dims& shape,
                   int64_t element) {
  std::vector<int64_t> in_data(data.rank());
  std::vector<int64_t> in_indices(indices.rank());
  const std::vector<Picking::Axis> axes = picking.axes(data, indices);
  for (size_t axis = axes.size(); axis-- > 0; element /= shape[axis].value()) {
    if (axes[axis].of_data) in_data[*axes[axis].of_data] = element % shape[axis].value();
    if (axes[axis].of_indices) in_indices[*axes[axis].of_indices] = element % shape[axis].value();
  }
  for (size_t i = 0; i < picking.depth(indices); ++i) {
    const Dim& index = (*indices.values)[flat_position(indices, in_indices) + i];
    if (!index.is_constant()) return Dim::unknown();
    const size_t axis = picking.first_axis + i;
    const int64_t extent = data.shape[axis].value();
    if (index.value() < -extent || index.value() >= extent) {
      fail("index {} is outside axis {}, of extent {}", index.value(), axis, extent);
    }
    in_data[axis] = index.value() + (index.value() < 0 ? extent : 0);
  }
  return (*data.values)[flat_position(data, in_data)];
}

std::optional<InputWindow> window_along(std::optional<size_t> axis) {
  return axis ? std::optional(InputWindow{*axis}) : std::nullopt;
}

}  // namespace

size_t Picking::depth(const VarType& indices) const {
  if (form != Form::kTuples) return 1;
  if (indices.rank() <= first_axis) fail("the indices need a last axis that holds the positions");
  if (!indices.shape.back().is_constant())
    fail<Unsupported>("the indices' last extent must be known beforehand");
  return static_cast<size_t>(indices.shape.back().value());
}

std::vector<Picking::Axis> Picking::axes(const VarType& data, const VarType& indices) const {
  const size_t after = first_axis + depth(indices);
  if (after > data.rank()) fail("the indices need {} axes, but the data has {}", after, data.rank());
  if (form == Form::kElements && indices.rank() != data.rank()) {
    fail("the data and the indices must have the same rank");
  }
  std::vector<Axis> axes;
  if (form == Form::kSlices) {
    for (size_t axis = 0; axis < first_axis; ++axis) axes.push_back({.of_data = axis});
  }
  for (size_t axis = 0; axis < indices.rank() - (form == Form::kTuples ? 1 : 0); ++axis) {
    const bool is_shared =
        form == Form::kElements ? axis != first_axis : form == Form::kTuples && axis < first_axis;
    axes.push_back({is_shared ? std::optional(axis) : std::nullopt, axis});
  }
  if (form != Form::kElements) {
    for (size_t axis = after; axis < data.rank(); ++axis) axes.push_back({.of_data = axis});
  }
  return axes;
}

std::string_view GatherOp::name() const {
  if (picking_.form == Form::kSlices) return "gather";
  return picking_.form == Form::kElements ? "gather_elements" : "gather_nd";
}

VarTypes GatherOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  const VarType& data = context.input(0);
  const VarType& indices = context.input(1);
  VarType result{data.dtype, picked_shape(context, picking_)};
  if (!data.values || !indices.values) return {result};
  const int64_t count = product(result.shape).value();
  if (count > static_cast<int64_t>(VarType::kMaxValues)) return {result};
  result.values.emplace();
  for (int64_t element = 0; element < count; ++element) {
    result.values->push_back(gathered_value(picking_, data, indices, result.shape, element));
  }
  return {result};
}

std::vector<Split> GatherOp::splits(std::span<const VarType> inputs, std::span<const VarType>) const {
  std::vector<Split> splits;
  for (const auto& [of_data, of_indices] : picking_.axes(inputs[0], inputs[1]))
    splits.push_back({splits.size(), {window_along(of_data), window_along(of_indices)}});
  return splits;
}

VarTypes ScatterOp::infer(InferContext& context) const {
  expect_input_count(context, 3, 3);
  if (picking_.form == Form::kSlices) fail("it scatters elements or tuples, not slices");
  const VarType& data = context.input(0);
  const VarType& updates = context.input(2);
  expect_same_dtype(data, updates);
  const Dims shape = picked_shape(context, picking_);
  if (updates.rank() != shape.size()) fail("the updates must have the shape {}", to_string(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    context.require_equal(updates.shape[axis], shape[axis],
                          "the extents of the updates and what they update");
  }
  return {{data.dtype, data.shape}};
}

std::vector<Split> ScatterOp::splits(std::span<const VarType> inputs, std::span<const VarType>) const {
  const std::vector<Picking::Axis> axes = picking_.axes(inputs[0], inputs[1]);
  std::vector<Split> splits;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto& [of_data, of_indices] = axes[axis];
    if (of_data && inputs[0].shape[*of_data] == inputs[2].shape[axis])
      splits.push_back({*of_data, {InputWindow{*of_data}, window_along(of_indices), InputWindow{axis}}});
  }
  return splits;
}

VarTypes NonZeroOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  return {{dtype::Int64(), {context.input(0).rank(), Dim::unknown()}}};
}

VarTypes PaddedNonZeroOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  const VarType& input = context.input(0);
  return {{dtype::Int64(), {input.rank(), product(input.shape)}}, {dtype::Int64(), {}}};
}

SymbolVar gather(SymbolVar data, SymbolVar indices, int axis, const OperatorNodeConfig& config) {
  const size_t indexed = axis_of("gather", data, axis);
  if (indices.rank() == 0 && indices.type().values && indices.type().has_known_value()) {
    return select(data, axis, indices, config);
  }
  return make_var<GatherOp>({data, indices}, config, Picking{Form::kSlices, indexed});
}

SymbolVar gather_elements(SymbolVar data, SymbolVar indices, int axis, const OperatorNodeConfig& config) {
  return make_var<GatherOp>({data, indices}, config,
                            Picking{Form::kElements, axis_of("gather_elements", data, axis)});
}

SymbolVar gather_nd(SymbolVar data, SymbolVar indices, int batch_dims, const OperatorNodeConfig& config) {
  if (batch_dims < 0) fail("gather_nd: batch_dims must not be negative, but is {}", batch_dims);
  return make_var<GatherOp>({data, indices}, config, Picking{Form::kTuples, static_cast<size_t>(batch_dims)});
}

SymbolVar scatter_elements(SymbolVar data, SymbolVar indices, SymbolVar updates, int axis, ScatterMode mode,
                           const OperatorNodeConfig& config) {
  return make_var<ScatterOp>({data, indices, updates}, config,
                             Picking{Form::kElements, axis_of("scatter_elements", data, axis)}, mode);
}

SymbolVar scatter_nd(SymbolVar data, SymbolVar indices, SymbolVar updates, ScatterMode mode,
                     const OperatorNodeConfig& config) {
  return make_var<ScatterOp>({data, indices, updates}, config, Picking{Form::kTuples}, mode);
}

SymbolVar nonzero(SymbolVar input, const OperatorNodeConfig& config) {
  return make_var<NonZeroOp>({input}, config);
}

SymbolVar compress(SymbolVar input, SymbolVar condition, std::optional<int> axis,
                   const OperatorNodeConfig& config) {
  expect_rank("compress", "the condition", condition, 1, 1);
  const SymbolVar chosen = select(nonzero(condition), 0, integer(input, 0));
  return gather(axis ? input : input.flatten(), chosen, axis.value_or(0), config);
}

}  // namespace inlay::opr
