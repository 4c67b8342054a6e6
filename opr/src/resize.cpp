#include "inlay/opr/resize.h"

#include <algorithm>
#include <cmath>

#include "compose.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/make.h"
#include "inlay/opr/resize_op.h"
#include "resize_scale.h"

namespace inlay::opr {
namespace {

using Scale = ResizeOp::Scale;

std::vector<size_t> resized_axes(const Resize::Param& param, size_t rank) {
  std::vector<size_t> axes;
  for (size_t i = 0; i < (param.axes.empty() ? rank : param.axes.size()); ++i) {
    const size_t axis = param.axes.empty() ? i : normalize_axis(param.axes[i], rank);
    if (std::ranges::count(axes, axis) > 0) fail("axis {} is given twice", axis);
    axes.push_back(axis);
  }
  return axes;
}

// The one scale that fits the input inside `sizes`, or around them. Absent until all extents are numbers.
std::optional<Scale> common_scale(Resize::Aspect aspect, const Dims& shape, const std::vector<size_t>& axes,
                                  const Dims& sizes) {
  std::optional<Scale> best;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!sizes[i].is_constant() || !shape[axes[i]].is_constant()) return std::nullopt;
    if (shape[axes[i]] == 0) fail("an empty axis has no aspect ratio to keep");
    const Scale scale{static_cast<double>(sizes[i].value()), static_cast<double>(shape[axes[i]].value())};
    const bool is_smaller = best && scale.output * best->input < best->output * scale.input;
    if (!best || is_smaller == (aspect == Resize::Aspect::kNotLarger)) best = scale;
  }
  return best;
}

Dims extents_from_sizes(Resize::Aspect aspect, const Dims& shape, const std::vector<size_t>& axes,
                        Dims sizes) {
  if (aspect == Resize::Aspect::kStretch) return sizes;
  const std::optional<Scale> scale = common_scale(aspect, shape, axes, sizes);
  if (!scale) return Dims(axes.size(), Dim::unknown());
  for (size_t i = 0; i < axes.size(); ++i) {
    sizes[i] =
        truncated_extent(static_cast<double>(shape[axes[i]].value()) * scale->output / scale->input + 0.5);
  }
  return sizes;
}

Dims extents_from_scales(const Dims& shape, const std::vector<size_t>& axes, const VarType& operand) {
  Dims extents(axes.size(), Dim::unknown());
  if (const std::optional<std::vector<double>> scales = real_operand(operand, "the scales")) {
    for (size_t i = 0; i < axes.size(); ++i) extents[i] = scaled_extent(shape[axes[i]], (*scales)[i]);
  }
  return extents;
}

bool is_given(SymbolVar operand) { return operand.node() && product(operand.type().shape) != 0; }

}  // namespace

VarTypes ResizeOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 3);
  const VarType& input = context.input(0);
  const VarType& target = context.input(1);
  if (param_.mode != Resize::Mode::NEAREST) expect_number(input);
  const std::vector<size_t> axes = resized_axes(param_, input.rank());
  context.require_equal(product(target.shape), axes.size(), "the numbers of scales or sizes and of axes");
  if (context.inputs().size() > 2) {
    context.require_equal(product(context.input(2).shape), 2 * axes.size(),
                          "the roi's length and twice the axes");
    for (const double bound : real_operand(context.input(2), "the roi").value_or(std::vector<double>())) {
      if (!std::isfinite(bound)) fail("the roi must be finite, but holds {}", bound);
    }
  }
  const Dims extents =
      has_sizes_ ? extents_from_sizes(param_.aspect, input.shape, axes, integer_operand(target, "the sizes"))
                 : extents_from_scales(input.shape, axes, target);
  Dims shape = input.shape;
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = extents[i];
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!has_sizes_ || extents[i] == input.shape[axes[i]]) continue;
    context.require_at_least(input.shape[axes[i]], has_elements(shape), "the extent of a sampled axis");
  }
  return {{input.dtype, shape}};
}

std::vector<ResizeOp::Axis> ResizeOp::sampling(std::span<const VarType> inputs) const {
  const std::vector<size_t> axes = resized_axes(param_, inputs[0].rank());
  std::vector<Axis> sampling(inputs[0].rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    Axis& axis = sampling[axes[i]];
    if (!has_sizes_) {
      axis.scale = as_fraction(real_operand(inputs[1], "the scales").value()[i]);
    } else if (param_.aspect != Resize::Aspect::kStretch) {
      axis.scale =
          common_scale(param_.aspect, inputs[0].shape, axes, integer_operand(inputs[1], "the sizes"));
    }
    if (inputs.size() <= 2) continue;
    const std::vector<double> roi = real_operand(inputs[2], "the roi").value();
    axis.roi_start = roi[i];
    axis.roi_end = roi[axes.size() + i];
  }
  return sampling;
}

SymbolVar Resize::make(SymbolVar input, const Target& target, const Param& param,
                       const OperatorNodeConfig& config) {
  const bool has_sizes = is_given(target.sizes);
  if (has_sizes == is_given(target.scales)) {
    fail("resize of {}: it needs either scales or sizes", input.type().to_string());
  }
  SymbolVarArray inputs{input, has_sizes ? target.sizes : target.scales};
  if (param.coordinates == Coordinates::kTfCropAndResize && is_given(target.roi))
    inputs.push_back(target.roi);
  return make_var<ResizeOp>(inputs, config, param, has_sizes);
}

}  // namespace inlay::opr
