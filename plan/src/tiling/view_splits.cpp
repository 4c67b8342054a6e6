#include "view_splits.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"

namespace inlay::plan {
namespace {

std::optional<InputWindow> window_of(const AxisView& view, size_t output_axis) {
  const auto follows = [&](const AxisView::Axis& axis) { return axis.output_axis == output_axis; };
  if (std::ranges::count_if(view.axes, follows) != 1) return std::nullopt;
  const auto axis = std::ranges::find_if(view.axes, follows);
  if (!axis->start.is_constant() || !axis->step.is_constant() || axis->step.value() < 1) return std::nullopt;
  return InputWindow{static_cast<size_t>(axis - view.axes.begin()), axis->step.value(), axis->start.value(),
                     axis->start.value()};
}

/// The number that `part` is multiplied by to give `whole`.
std::optional<int64_t> constant_factor(const Dim& whole, const Dim& part) {
  const int64_t most = upper_bound({&part, 1}).value_or(0);
  const int64_t factor = most == 0 ? 0 : upper_bound({&whole, 1}).value_or(0) / most;
  return factor > 0 && part * factor == whole ? std::optional(factor) : std::nullopt;
}

// An input axis and an output axis can be tiled together if each is the outermost of the axes that the
// reshape merges or splits.
std::optional<InputWindow> window_of_reshape(std::span<const Dim> input, std::span<const Dim> output,
                                             size_t output_axis) {
  const Dim outer = product(output.first(output_axis));
  const Dim inner = product(output.subspan(output_axis + 1));
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (input[axis] == 1 || product(input.first(axis)) != outer) continue;
    const Dim input_inner = product(input.subspan(axis + 1));
    if (const std::optional<int64_t> step = constant_factor(inner, input_inner))
      return InputWindow{.axis = axis, .step = *step, .last = *step - 1};
    if (const std::optional<int64_t> divisor = constant_factor(input_inner, inner))
      return InputWindow{.axis = axis, .divisor = *divisor};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Split> splits_of(const View& view, const Dims& input, const Dims& output) {
  std::vector<Split> splits;
  for (size_t axis = 0; axis < output.size() && !std::holds_alternative<BytesView>(view); ++axis) {
    if (output[axis] == 1) continue;
    const auto* selection = std::get_if<AxisView>(&view);
    const std::optional<InputWindow> window =
        selection ? window_of(*selection, axis) : window_of_reshape(input, output, axis);
    if (window) splits.push_back({axis, {window}});
  }
  return splits;
}

}  // namespace inlay::plan
