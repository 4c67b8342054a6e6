#include "inlay/core/inference.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/sampling_ops.h"
#include "operands.h"

namespace inlay::opr {
namespace {

std::vector<int64_t> taps_of(SymbolVar filter) {
  std::vector<int64_t> taps;
  for (const Dim& extent : std::span(filter.type().shape).subspan(kLeadingAxes)) {
    if (!extent.is_constant()) fail<Unsupported>("a deformable filter whose taps are not known beforehand");
    taps.push_back(extent.value());
  }
  return taps;
}

}  // namespace

void DeformSampleOp::visit_fields(Fields& fields) {
  fields("taps", param_.taps);
  fields("dilations", param_.dilations);
  fields("groups", param_.groups);
  fields("offset_groups", param_.offset_groups);
}

VarTypes DeformSampleOp::infer(InferContext& context) const {
  const VarType& x = context.input(0);
  const size_t axes = count_spatial_axes(x);
  const size_t mask = kFirstStarts + axes;
  expect_input_count(context, mask, mask + 1);
  expect_working_floats(context, 2);
  if (param_.dilations.size() != axes || param_.taps.size() != axes)
    fail("its window must have {} axes", axes);
  per_axis(param_.taps, axes, 1, "the kernel's extents");
  per_axis(param_.dilations, axes, 1, "the dilations");
  for (const int64_t groups : {param_.groups, param_.offset_groups}) {
    if (groups < 1) fail("a count of groups must be positive, not {}", groups);
    context.require_equal(floor_div(x.shape[1], groups) * groups, x.shape[1],
                          "the channels in whole groups and all channels");
  }
  Dims shape = x.shape;
  for (size_t axis = 0; axis < axes; ++axis) {
    const VarType& starts = context.input(kFirstStarts + axis);
    if (starts.dtype != dtype::Int64() || starts.rank() != 1)
      fail("the windows' starts must be int64 vectors");
    shape[kLeadingAxes + axis] = starts.shape[0];
  }
  const Dim taps = product(Dims(param_.taps.begin(), param_.taps.end()));
  shape[1] = taps * param_.offset_groups * axes;
  require_shape(context, context.input(1), shape, "the offsets");
  shape[1] = taps * param_.offset_groups;
  if (context.inputs().size() > mask) {
    expect_same_dtype(x, context.input(mask));
    require_shape(context, context.input(mask), shape, "the mask");
  }
  shape[1] = taps * x.shape[1];
  return {{x.dtype, shape}};
}

std::vector<Split> DeformSampleOp::splits(std::span<const VarType> inputs, std::span<const VarType>) const {
  std::vector<Split> splits;
  for (size_t axis = 0; axis < inputs[0].rank(); ++axis) {
    if (axis == 1) continue;
    Split& split = splits.emplace_back(Split{axis});
    split.windows.resize(inputs.size());
    split.windows[1] = InputWindow{axis};
    if (inputs.size() > kFirstStarts + count_spatial_axes(inputs[0]))
      split.windows.back() = InputWindow{axis};
    // An offset can lead anywhere in an image, so only the batch of the images is cut.
    split.windows[axis == 0 ? 0 : kFirstStarts + axis - kLeadingAxes] = InputWindow{0};
  }
  return splits;
}

SymbolVar deform_conv(SymbolVar x, SymbolVar filter, SymbolVar offsets, SymbolVar bias, SymbolVar mask,
                      const DeformConvParam& param, const OperatorNodeConfig& config) {
  expect_float("deform_conv", x);
  const size_t axes = count_spatial_axes(x.type());
  expect_rank("deform_conv", "the filter", filter, x.rank(), x.rank());
  const std::vector<int64_t> taps =
      per_axis(param.taps.empty() ? taps_of(filter) : param.taps, axes, 1, "the kernel's extents");
  DeformSampleOp::Param sampling{
      .taps = taps, .groups = param.conv.groups, .offset_groups = param.offset_groups};
  SymbolVarArray inputs = {widened(x), widened(offsets)};
  for (const WindowAxis& axis : split_window(param.conv.window, axes)) {
    if (axis.padding != Window::Padding::kExplicit) fail("deform_conv: it takes only explicit pads");
    const size_t index = sampling.dilations.size();
    const SymbolVar limit =
        extent(x, static_cast<int>(kLeadingAxes + index)) + (axis.pad_end - axis.span(taps[index]) + 1);
    inputs.push_back(range(integer(x, -axis.pad_begin), limit, integer(x, axis.stride)));
    sampling.dilations.push_back(axis.dilation);
  }
  if (mask.node()) inputs.push_back(widened(mask));
  const SymbolVar samples = make_var<DeformSampleOp>(inputs, {}, std::move(sampling));

  const Dims window(taps.begin(), taps.end());
  const SymbolVar checked =
      expect_shape(filter, {extents(filter, 0, 2), integers(x.graph(), window)}, "the filter");
  std::vector<int> channels_last = {0};
  for (size_t axis = kLeadingAxes; axis < x.rank(); ++axis) channels_last.push_back(static_cast<int>(axis));
  channels_last.push_back(1);
  const SymbolVar pointwise = reshape_to(
      Dimshuffle::make(checked, channels_last),
      {extent(filter, 0), extent(filter, 1) * product(window).value(), integers(x.graph(), Dims(axes, 1))});
  return conv(narrowed(samples, x), pointwise, bias, {.groups = param.conv.groups}, config);
}

}  // namespace inlay::opr
