#include "inlay/opr/pooling.h"

#include <utility>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/pool_op.h"

namespace inlay::opr {
namespace {

SymbolVarArray make_pool(SymbolVar x, const PoolParam& param, PoolOp::Kind kind, PoolOp::Indices indices,
                         const OperatorNodeConfig& config) {
  const size_t rank = count_spatial_axes(x.type());
  if (param.kernel.empty()) fail("a pool needs its kernel's extents");
  PoolOp::Param made{kind, indices, per_axis(param.kernel, rank, 1, "the kernel's extents"),
                     split_window(param.window, rank), param.ceil_mode};
  return inlay::apply(std::make_shared<const PoolOp>(std::move(made)), {x}, config);
}

}  // namespace

VarTypes PoolOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  const VarType& x = context.input(0);
  const DType result = param_.quantization ? param_.quantization->dtype : x.dtype;
  if (param_.quantization) {
    if (param_.kind == Kind::kMax || !is_8_bit_integer(x.dtype) || !is_8_bit_integer(result))
      fail("only an average of int8 or uint8 is quantised");
  } else if (param_.kind == Kind::kMax ? x.dtype == dtype::Bool() : !x.dtype.is_float()) {
    fail("it does not take {}", x.dtype.name());
  }
  if (param_.axes.size() != count_spatial_axes(x) || param_.taps.size() != param_.axes.size())
    fail("its window must have {} axes", count_spatial_axes(x));
  if (param_.kind != Kind::kMax && param_.indices != Indices::kNone) fail("only a max pool gives indices");
  per_axis(param_.taps, param_.axes.size(), 1, "the kernel's extents");
  const int64_t taps = product(Dims(param_.taps.begin(), param_.taps.end())).value();
  if (!std::in_range<int32_t>(taps)) fail("a window of {} taps is too large", taps);
  Dims shape = x.shape;
  for (size_t axis = 0; axis < param_.axes.size(); ++axis) {
    Dim& extent = shape[kLeadingAxes + axis];
    extent = param_.axes[axis].count_windows(context, extent, param_.taps[axis], param_.ceil_mode);
  }
  if (param_.indices == Indices::kNone) return {{result, shape}};
  return {{x.dtype, shape}, {dtype::Int64(), shape}};
}

std::vector<Split> PoolOp::splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const {
  std::vector<Split> splits;
  for (size_t axis = 0; outputs.size() == 1 && axis < inputs[0].rank(); ++axis) {
    InputWindow window{axis};
    if (axis >= kLeadingAxes) {
      window = param_.axes[axis - kLeadingAxes].input_window(axis, inputs[0].shape[axis],
                                                             param_.taps[axis - kLeadingAxes]);
    }
    splits.push_back({axis, {window}});
  }
  return splits;
}

SymbolVar max_pool(SymbolVar x, const PoolParam& param, const OperatorNodeConfig& config) {
  return make_pool(x, param, PoolOp::Kind::kMax, PoolOp::Indices::kNone, config)[0];
}

std::pair<SymbolVar, SymbolVar> max_pool_with_indices(SymbolVar x, const PoolParam& param, bool column_major,
                                                      const OperatorNodeConfig& config) {
  const auto indices = column_major ? PoolOp::Indices::kColumnMajor : PoolOp::Indices::kRowMajor;
  const SymbolVarArray outputs = make_pool(x, param, PoolOp::Kind::kMax, indices, config);
  return {outputs[0], outputs[1]};
}

SymbolVar average_pool(SymbolVar x, const PoolParam& param, bool count_include_pad,
                       const OperatorNodeConfig& config) {
  const auto kind = count_include_pad ? PoolOp::Kind::kAverageWithPads : PoolOp::Kind::kAverage;
  return make_pool(x, param, kind, PoolOp::Indices::kNone, config)[0];
}

SymbolVar Pooling::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  const PoolParam general{{param.window_h, param.window_w},
                          {.strides = {param.stride_h, param.stride_w},
                           .pads_begin = {param.pad_h, param.pad_w},
                           .pads_end = {param.pad_h, param.pad_w}}};
  if (param.mode == Param::Mode::MAX) return max_pool(x, general, config);
  return average_pool(x, general, param.mode == Param::Mode::AVERAGE, config);
}

}  // namespace inlay::opr
