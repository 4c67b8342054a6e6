#include <cmath>
#include <numbers>

#include "compose.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/fourier_ops.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/views.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

/// Up to this frame length a convolution is several times as fast as the transform, and its filter is small.
constexpr int64_t kLongestConvolvedFrame = 128;

void expect_signal(InferContext& context, bool must_be_real) {
  const VarType& signal = context.input(0);
  expect_float(signal);
  if (signal.rank() < 2) fail("the signal must have rank 2 at least");
  context.require_at_least(signal.shape.back(), 1, "the number of parts of a sample");
  context.require_at_least(2, signal.shape.back(), "2 and the number of parts of a sample");
  if (must_be_real)
    context.require_equal(signal.shape.back(), 1, "the parts of a sample and 1, as `onesided` needs");
}

Dim bin_count(const Dim& length, bool onesided) { return onesided ? floor_div(length, 2) + 1 : length; }

/// The filter (bins * 2, 1, length) that gives each bin's real and imaginary part.
HostTensorND fourier_basis(size_t length, size_t bins) {
  std::vector<double> values;
  for (size_t row = 0; row < 2 * bins; ++row) {
    for (size_t sample = 0; sample < length; ++sample) {
      // In quarter turns times the length. The zeros are exact, so that a real bin has a phase of just 0 or
      // pi.
      const size_t angle = (4 * (row / 2 * sample % length) + row % 2 * length) % (4 * length);
      const double radians = std::numbers::pi / 2 * static_cast<double>(angle) / static_cast<double>(length);
      values.push_back(angle % (2 * length) == length ? 0 : std::cos(radians));
    }
  }
  return make_real_tensor(values, {2 * bins, 1, length}, dtype::Float32());
}

}  // namespace

std::optional<size_t> DftOp::axis(std::span<const VarType> inputs) {
  const Dim given = scalar_operand(inputs[1], "the axis");
  if (!given.is_constant()) return std::nullopt;
  const size_t axis = normalize_axis(given.value(), inputs[0].rank());
  if (axis + 1 == inputs[0].rank()) fail("the axis cannot be the last, which has the parts of a sample");
  return axis;
}

Dim DftOp::length(std::span<const VarType> inputs) const {
  if (inputs.size() > 2) return scalar_operand(inputs[2], "the length");
  const std::optional<size_t> along = axis(inputs);
  if (!along) return Dim::unknown();
  const Dim& extent = inputs[0].shape[*along];
  return param_.inverse && param_.onesided ? 2 * (extent - 1) : extent;
}

void DftOp::visit_fields(Fields& fields) {
  fields("inverse", param_.inverse);
  fields("onesided", param_.onesided);
}

VarTypes DftOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 3);
  expect_signal(context, param_.onesided && !param_.inverse);
  const bool gives_reals = param_.onesided && param_.inverse;
  Dims shape = context.input(0).shape;
  if (gives_reals) context.require_equal(shape.back(), 2, "the parts of a onesided spectrum's bin and 2");
  const Dim points = length(context.inputs());
  context.require_at_least(points, 1, "the transform's length");
  if (const std::optional<size_t> along = axis(context.inputs())) {
    shape[*along] = bin_count(points, param_.onesided && !param_.inverse);
  } else {
    shape.assign(shape.size(), Dim::unknown());
  }
  shape.back() = gives_reals ? 1 : 2;
  return {{context.input(0).dtype, shape}};
}

Dim StftOp::step(std::span<const VarType> inputs) { return scalar_operand(inputs[2], "the frame step"); }

VarTypes StftOp::infer(InferContext& context) const {
  expect_input_count(context, 3, 3);
  expect_signal(context, onesided_);
  const VarType& signal = context.input(0);
  const VarType& window = context.input(1);
  expect_same_dtype(signal, window);
  if (signal.rank() != 3 || window.rank() != 1) fail("the signal must have rank 3, and the window rank 1");
  const Dim& length = window.shape[0];
  const Dim hop = step(context.inputs());
  context.require_at_least(length, 1, "the frame length");
  context.require_at_least(hop, 1, "the frame step");
  const Dim frames = inlay::max(floor_div(signal.shape[1] - length, inlay::max(hop, 1)) + 1, 0);
  return {{signal.dtype, {signal.shape[0], frames, bin_count(length, onesided_), 2}}};
}

SymbolVar stft(SymbolVar signal, SymbolVar window, SymbolVar step, bool onesided,
               const OperatorNodeConfig& config) {
  // It is made in any case, for its checks.
  const SymbolVar transform = make_var<StftOp>({signal, window, step}, config, onesided);
  const Dim length = window.type().shape[0];
  const Dim hop = scalar_operand(step.type(), "the frame step");
  if (!hop.is_constant() || !length.is_constant() || length.value() > kLongestConvolvedFrame ||
      signal.type().shape[2] != 1 || !is_computed_in_float32(signal.dtype()))
    return transform;
  const int64_t bins = bin_count(length, onesided).value();
  const SymbolVar basis = ImmutableTensor::make(
      signal.graph(), fourier_basis(static_cast<size_t>(length.value()), static_cast<size_t>(bins)));
  const SymbolVar parts = conv(Dimshuffle::make(widened(signal), {0, 2, 1}), basis * widened(window), {},
                               {.window = {.strides = {hop.value()}}}, config);
  const SymbolVar by_frame = Dimshuffle::make(narrowed(parts, signal), {0, 2, 1});
  return reshape_to(by_frame,
                    {extent(by_frame, 0), extent(by_frame, 1), integers(signal.graph(), {bins, 2})});
}

}  // namespace inlay::opr
