#include "inlay/opr/convolution.h"

#include <algorithm>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/make.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/views.h"

namespace inlay::opr {
namespace {

SymbolVar make_conv(SymbolVar x, SymbolVar filter, SymbolVar bias, ConvOp::Param param,
                    const OperatorNodeConfig& config) {
  SymbolVarArray inputs{x, filter};
  param.has_bias = bias.node() != nullptr;
  if (param.has_bias) inputs.push_back(bias);
  return make_var<ConvOp>(inputs, config, std::move(param));
}

// The builders have checked these, but a saved plan's have not been through them.
void check_transposed(const ConvOp::Param& param) {
  const size_t rank = param.axes.size();
  if (param.output_padding.size() != rank) fail("the output padding must have {} entries", rank);
  per_axis(param.output_padding, rank, 0, "the output padding");
  per_axis(param.output_shape, rank, 0, "the output shape");
  for (const auto& [stride, dilation, pad_begin, pad_end, padding] : param.axes) {
    split_window({.strides = {stride},
                  .dilations = {dilation},
                  .pads_begin = {pad_begin},
                  .pads_end = {pad_end},
                  .padding = padding},
                 1);
    if (!param.output_shape.empty() && padding == Window::Padding::kExplicit)
      fail("an output shape leaves no room for explicit pads");
  }
}

void check_pointwise(InferContext& context, const ConvOp::Param& param) {
  const auto is_padded = [](const WindowAxis& axis) { return axis.pad_begin != 0 || axis.pad_end != 0; };
  if (param.transposed || param.groups != 1 || std::ranges::any_of(param.axes, is_padded))
    fail("only a pointwise convolution takes a prologue");
  context.require_equal(product(std::span(context.input(1).shape).subspan(kLeadingAxes)), 1,
                        "the taps under a prologue and 1");
}

void check_zero_points(InferContext& context, size_t first) {
  context.require_equal(product(context.input(first).shape), 1, "the data's zero points and 1");
  const Dims& of_filter = context.input(first + 1).shape;
  const size_t rank = context.input(0).rank();
  const Dim by_channel = of_filter.size() + 1 < rank || of_filter.size() > rank
                             ? Dim(1)
                             : of_filter[of_filter.size() + 1 - rank];
  context.require_equal(product(of_filter), by_channel,
                        "the filter's zero points and those along the channels");
}

SymbolVar flip_taps(SymbolVar filter) {
  const SymbolVar backwards = filter.make_scalar(-1);
  return Subtensor::make(filter, {AxisIndexer::make_interval(-2, {}, {}, backwards),
                                  AxisIndexer::make_interval(-1, {}, {}, backwards)});
}

}  // namespace

Dim ConvOp::infer_channels(InferContext& context) const {
  if (param_.groups < 1) fail("there must be one group at least, not {}", param_.groups);
  const Dim& all_groups = context.input(1).shape[0];
  const Dim from_one_group = context.input(1).shape[1] * param_.groups;
  context.require_equal(context.input(0).shape[1], param_.transposed ? all_groups : from_one_group,
                        "the input's channels and those that the filter takes");
  context.require_equal(all_groups, floor_div(all_groups, param_.groups) * param_.groups,
                        "the filter's first extent and a multiple of the groups");
  const Dim& channels = param_.transposed ? from_one_group : all_groups;
  if (param_.has_bias) {
    if (context.input(2).rank() != 1) fail("the bias must be a vector");
    context.require_equal(context.input(2).shape[0], channels, "the bias's length and the output's channels");
  }
  return channels;
}

Dim ConvOp::transposed_extent(InferContext& context, size_t axis, const Dim& extent, const Dim& taps) const {
  context.require_at_least(taps, 1, "the window's taps");
  const WindowAxis& window = param_.axes[axis];
  if (!param_.output_shape.empty()) return param_.output_shape[axis];
  if (window.padding != Window::Padding::kExplicit) return extent * window.stride;
  return (extent - 1) * window.stride + window.span(taps) + param_.output_padding[axis] - window.pad_begin -
         window.pad_end;
}

Dims ConvOp::infer_shape(InferContext& context) const {
  const VarType& x = context.input(0);
  const VarType& filter = context.input(1);
  if (filter.rank() != x.rank()) fail("the filter must have the input's rank");
  if (param_.axes.size() > kMaxSpatialAxes) {
    fail<Unsupported>("it has {} spatial axes, above the limit of {}", param_.axes.size(), kMaxSpatialAxes);
  }
  if (param_.axes.size() != count_spatial_axes(x))
    fail("its window must have {} axes", count_spatial_axes(x));
  if (param_.transposed) check_transposed(param_);
  if (prologue()) check_pointwise(context, param_);
  if (is_integer()) check_zero_points(context, factor_and_bias_count());
  Dims shape{x.shape[0], infer_channels(context)};
  for (size_t axis = 0; axis < param_.axes.size(); ++axis) {
    const Dim& extent = x.shape[kLeadingAxes + axis];
    const Dim& taps = filter.shape[kLeadingAxes + axis];
    shape.push_back(param_.transposed ? transposed_extent(context, axis, extent, taps)
                                      : param_.axes[axis].count_windows(context, extent, taps));
  }
  return shape;
}

std::optional<Split> ConvOp::split_channels(const VarType& filter) const {
  Split split{size_t{1}, {std::nullopt, InputWindow{param_.transposed ? 1U : 0U}}};
  if (param_.has_bias) split.windows.emplace_back(InputWindow{0});
  if (param_.groups == 1) return split;
  // A tile has fewer groups, which its kernel counts in the tile's slice of the filter.
  const bool is_depthwise = !param_.transposed && filter.shape[0] == param_.groups && filter.shape[1] == 1;
  if (!is_depthwise || !(is_integer() || is_computed_in_float32(filter.dtype)) || prologue())
    return std::nullopt;
  split.windows[0] = InputWindow{1};
  return split;
}

std::optional<Split> ConvOp::own_split(std::span<const VarType> inputs, const Dims& output,
                                       size_t axis) const {
  if (axis == 0) return Split{axis, {InputWindow{axis}}};
  // Without a fixed count of channels, the kernel of a piece could not tell how many groups it has.
  if (axis == 1)
    return param_.groups == 1 || inputs[0].shape[1].is_constant() ? split_channels(inputs[1]) : std::nullopt;
  const WindowAxis& window = param_.axes[axis - kLeadingAxes];
  const Dim& extent = inputs[0].shape[axis];
  if (!inputs[1].shape[axis].is_constant()) return std::nullopt;
  const int64_t taps = inputs[1].shape[axis].value();
  if (!param_.transposed) return Split{axis, {window.input_window(axis, extent, taps)}};
  int64_t pad = window.pad_begin;
  if (window.padding != Window::Padding::kExplicit) {
    if (!extent.is_constant()) return std::nullopt;
    const int64_t covered = output[axis].value() - param_.output_padding[axis - kLeadingAxes];
    pad = window.resolved(covered, taps, extent.value()).pad_begin;
  }
  const int64_t first = std::min(pad - window.span(taps) + window.stride, pad);
  return Split{axis, {InputWindow{axis, 1, first, pad, window.stride}}};
}

SymbolVar conv(SymbolVar x, SymbolVar filter, SymbolVar bias, const ConvParam& param,
               const OperatorNodeConfig& config) {
  const WindowAxes axes = split_window(param.window, count_spatial_axes(x.type()));
  return make_conv(x, filter, bias, {.axes = axes, .groups = param.groups}, config);
}

SymbolVar integer_conv(SymbolVar x, SymbolVar filter, SymbolVar bias, const ZeroPoints& zeros,
                       const ConvParam& param, const OperatorNodeConfig& config) {
  const ConvOp::Param made{.axes = split_window(param.window, count_spatial_axes(x.type())),
                           .groups = param.groups,
                           .has_bias = bias.node() != nullptr};
  SymbolVarArray inputs{x, filter};
  if (made.has_bias) inputs.push_back(bias);
  inputs.insert(inputs.end(), {zeros.data, zeros.weights});
  return make_var<ConvOp>(inputs, config, made, ProductOp::Sums::kInt32);
}

SymbolVar conv_transpose(SymbolVar x, SymbolVar filter, SymbolVar bias, const ConvTransposeParam& param,
                         const OperatorNodeConfig& config) {
  const size_t rank = count_spatial_axes(x.type());
  ConvOp::Param made{.axes = split_window(param.window, rank),
                     .groups = param.groups,
                     .transposed = true,
                     .output_padding = per_axis(param.output_padding, rank, 0, "the output padding")};
  if (!param.output_shape.empty()) {
    made.output_shape = per_axis(param.output_shape, rank, 0, "the output shape");
    for (WindowAxis& axis : made.axes) {
      if (axis.padding != Window::Padding::kExplicit) continue;
      axis = {.stride = axis.stride, .dilation = axis.dilation, .padding = Window::Padding::kSameLower};
    }
  }
  return make_conv(x, filter, bias, std::move(made), config);
}

SymbolVar Convolution::make(SymbolVar x, SymbolVar filter, const Param& param, const ExecutionPolicy&,
                            const OperatorNodeConfig& config) {
  const bool grouped = param.sparse == Param::Sparse::GROUP;
  if (x.rank() != 4 || filter.rank() != (grouped ? 5 : 4)) {
    fail("conv of {} and {}: it needs an input of rank 4 and a filter of rank {}", x.type().to_string(),
         filter.type().to_string(), grouped ? 5 : 4);
  }
  ConvParam general{{.strides = {param.stride_h, param.stride_w},
                     .dilations = {param.dilate_h, param.dilate_w},
                     .pads_begin = {param.pad_h, param.pad_w},
                     .pads_end = {param.pad_h, param.pad_w}}};
  if (grouped) {
    const Dims shape = filter.type().shape;
    general.groups = shape[0].value();
    filter = filter.reshape({shape[0] * shape[1], shape[2], shape[3], shape[4]});
  }
  return conv(x, param.mode == Param::Mode::CONVOLUTION ? flip_taps(filter) : filter, {}, general, config);
}

}  // namespace inlay::opr
