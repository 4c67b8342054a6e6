#include "inlay/opr/normalization.h"

#include "compose.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/io.h"
#include "inlay/opr/lrn_op.h"
#include "inlay/opr/make.h"
#include "inlay/opr/normalization_ops.h"
#include "inlay/opr/reduce.h"
#include "splitting.h"

namespace inlay::opr {
namespace {

using Mode = Elemwise::Mode;

SymbolVar normalize(SymbolVar input, SymbolVar scale, SymbolVar bias, const NormalizeOp::Param& param,
                    const OperatorNodeConfig& config) {
  if (!scale.node()) scale = input.make_scalar_dt(1);
  if (!bias.node()) bias = input.make_scalar_dt(0);
  return make_var<NormalizeOp>({input, scale, bias}, config, param);
}

struct Moments {
  SymbolVar mean;
  SymbolVar variance;
};

Moments moments(SymbolVar x, SymbolVar axes) {
  const SymbolVar mean = Reduce::make(x, axes, {.mode = Reduce::Mode::MEAN});
  const SymbolVar deviation = x - mean;
  return {mean, Reduce::make(deviation * deviation, axes, {.mode = Reduce::Mode::MEAN})};
}

// A vector as an operand that broadcasts along the channels. An input of rank 1 has one channel. Where
// all is constant the result is too, since it does not read the input's shape.
SymbolVar per_channel(std::string_view op, SymbolVar vector, SymbolVar input) {
  expect_rank(op, "each weight", vector, 1, 1);
  expect_float(op, vector);
  if (input.rank() < 2) return vector.reshape({1});
  const Dim& length = vector.type().shape[0];
  const Dim& channels = input.type().shape[1];
  if (length.is_constant() && channels.is_constant() && length != channels) {
    fail("{} of {}: the weight {} needs an entry for each channel", op, input.type().to_string(),
         vector.type().to_string());
  }
  return with_trailing_axes(vector, input.rank() - 2);
}

// The weights may be wider than the input.
DType batch_dtype(SymbolVar input, const BatchNorm::Weights& weights) {
  for (const SymbolVar weight : {weights.scale, weights.bias, weights.mean, weights.variance}) {
    if (weight.dtype() == dtype::Float64()) return weight.dtype();
  }
  return working_dtype(input.dtype());
}

auto batch_weight_maker(SymbolVar input, DType dtype) {
  return [=](SymbolVar vector) { return TypeCvt::make(per_channel("batch_norm", vector, input), dtype); };
}

void check_batch(SymbolVar input) {
  expect_rank("batch_norm", "the input", input, 1, TensorShape::MAX_NDIM);
  expect_float("batch_norm", input);
}

}  // namespace

VarTypes SoftmaxOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  normalize_axis(static_cast<int64_t>(axis_), context.input(0).rank());
  expect_float(context.input(0));
  return {{context.input(0).dtype, context.input(0).shape}};
}

std::vector<Split> SoftmaxOp::splits(std::span<const VarType> inputs,
                                     std::span<const VarType> outputs) const {
  return split_free_axes(inputs, 1, outputs[0].shape, [&](size_t axis) { return axis != axis_; });
}

SymbolVar softmax(SymbolVar input, int axis, const OperatorNodeConfig& config) {
  return make_var<SoftmaxOp>({input}, config, axis_of("softmax", input, axis), false);
}

SymbolVar log_softmax(SymbolVar input, int axis, const OperatorNodeConfig& config) {
  return make_var<SoftmaxOp>({input}, config, axis_of("log_softmax", input, axis), true);
}

VarTypes NormalizeOp::infer(InferContext& context) const {
  expect_input_count(context, 3, 3);
  if (param_.axis > context.input(0).rank()) fail("there is no axis {}", param_.axis);
  const VarType& input = context.input(0);
  expect_float(input);
  for (const VarType& weight : context.inputs().subspan(1)) {
    expect_float(weight);
    if (weight.rank() > input.rank()) fail("the scale and bias must not have more axes than the input");
    const Dims joint = context.broadcast(input.shape, weight.shape);
    for (size_t axis = 0; axis < joint.size(); ++axis) {
      context.require_equal(joint[axis], input.shape[axis], "the extents of the input and a weight");
    }
  }
  return {{input.dtype, input.shape}};
}

std::vector<Split> NormalizeOp::splits(std::span<const VarType> inputs,
                                       std::span<const VarType> outputs) const {
  return split_free_axes(inputs, inputs.size(), outputs[0].shape,
                         [&](size_t axis) { return axis < param_.axis; });
}

VarTypes MomentsOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  const VarType& input = context.input(0);
  expect_float(input);
  if (axis_ >= input.rank()) fail("there is no axis {}", axis_);
  Dims shape = input.shape;
  shape.resize(axis_);
  shape.emplace_back(kEntries);
  return {{dtype::Float32(), shape}};
}

std::vector<Split> MomentsOp::splits(std::span<const VarType> inputs, std::span<const VarType>) const {
  std::vector<Split> splits;
  for (size_t axis = 0; axis < inputs[0].rank(); ++axis) {
    splits.push_back({axis, {InputWindow{axis}}});
    if (axis >= axis_) splits.back().along = Split::Combine::kMoments;
  }
  return splits;
}

SymbolVar layer_norm(SymbolVar input, SymbolVar scale, SymbolVar bias, const NormParam& param,
                     const OperatorNodeConfig& config) {
  return normalize(input, scale, bias, {axis_of("layer_norm", input, param.axis), param.epsilon}, config);
}

NormStatistics layer_norm_statistics(SymbolVar input, const NormParam& param, DType dtype) {
  const SymbolVar axes = axis_list(input, axis_of("layer_norm", input, param.axis), input.rank());
  const DType wide = input.dtype() == dtype::Float64() ? input.dtype() : working_dtype(dtype);
  const auto [mean, variance] = moments(TypeCvt::make(input, wide), axes);
  return {TypeCvt::make(mean, dtype), TypeCvt::make(1 / sqrt(variance + param.epsilon), dtype)};
}

SymbolVar rms_norm(SymbolVar input, SymbolVar scale, const NormParam& param,
                   const OperatorNodeConfig& config) {
  const DType result = scale.node() ? scale.dtype() : input.dtype();
  if (result.size() > input.dtype().size() && input.dtype().is_float()) input = TypeCvt::make(input, result);
  const NormalizeOp::Param uncentered{axis_of("rms_norm", input, param.axis), param.epsilon, false};
  return TypeCvt::make(normalize(input, scale, {}, uncentered, config), result);
}

SymbolVar instance_norm(SymbolVar input, SymbolVar scale, SymbolVar bias, float epsilon,
                        const OperatorNodeConfig& config) {
  expect_rank("instance_norm", "the input", input, 2, TensorShape::MAX_NDIM);
  return normalize(input, per_channel("instance_norm", scale, input),
                   per_channel("instance_norm", bias, input), {2, epsilon}, config);
}

SymbolVar GroupNorm::make(SymbolVar input, SymbolVar scale, SymbolVar bias, const Param& param,
                          const OperatorNodeConfig& config) {
  expect_rank("group_norm", "the input", input, 2, TensorShape::MAX_NDIM - 1);
  const Dim& channels = input.type().shape[1];
  if (param.groups < 1 || (channels.is_constant() && channels.value() % param.groups != 0)) {
    fail("group_norm of {}: its channels cannot form {} groups", input.type().to_string(), param.groups);
  }
  const SymbolVar groups = integer(input, param.groups);
  const SymbolVar members = extent(input, 1) / groups;
  SymbolVarArray grouped{extent(input, 0), groups, members};
  SymbolVarArray weight{groups, param.scales_groups ? integer(input, 1) : members};
  // The later axes stay apart, so that this is a view of a channels-last input too.
  for (size_t axis = 2; axis < input.rank(); ++axis) {
    grouped.push_back(extent(input, static_cast<int>(axis)));
    weight.push_back(integer(input, 1));
  }
  return normalize(reshape_to(input, grouped), reshape_to(scale, weight), reshape_to(bias, weight),
                   {2, param.epsilon}, config)
      .reshape(input.symshape());
}

SymbolVar BatchNorm::make(SymbolVar input, const Weights& weights, float epsilon,
                          const OperatorNodeConfig& config) {
  check_batch(input);
  const auto weight = batch_weight_maker(input, batch_dtype(input, weights));
  const SymbolVar factor = weight(weights.scale) / sqrt(weight(weights.variance) + epsilon);
  const SymbolVar shift = weight(weights.bias) - weight(weights.mean) * factor;
  return TypeCvt::make(Elemwise::make({input * factor, shift}, Mode::ADD, config), input.dtype());
}

BatchNorm::Training BatchNorm::make_training(SymbolVar input, const Weights& weights, float epsilon,
                                             float momentum, const OperatorNodeConfig& config) {
  check_batch(input);
  Dims axes{0};
  for (size_t axis = 2; axis < input.rank(); ++axis) axes.emplace_back(axis);
  const SymbolVar x = TypeCvt::make(input, batch_dtype(input, weights));
  const auto weight = batch_weight_maker(input, x.dtype());
  const Moments batch = moments(x, integers(input.graph(), axes));
  const SymbolVar scaled = (x - batch.mean) * (weight(weights.scale) / sqrt(batch.variance + epsilon));
  const SymbolVar output = Elemwise::make({scaled, weight(weights.bias)}, Mode::ADD, config);

  const auto like = [](SymbolVar value, SymbolVar given) {
    return TypeCvt::make(value.reshape(given.symshape()), given.dtype());
  };
  const auto running = [&](SymbolVar value, SymbolVar given) {
    return like(weight(given) * momentum + value * (1 - static_cast<double>(momentum)), given);
  };
  return {TypeCvt::make(output, input.dtype()), running(batch.mean, weights.mean),
          running(batch.variance, weights.variance), like(batch.mean, weights.mean),
          like(batch.variance, weights.variance)};
}

SymbolVar lp_normalization(SymbolVar input, int axis, int p, const OperatorNodeConfig& config) {
  expect_float("lp_normalization", input);
  if (p != 1 && p != 2) fail("lp_normalization: p must be 1 or 2, not {}", p);
  const SymbolVar x = TypeCvt::make(input, working_dtype(input.dtype()));
  const SymbolVar norm = Reduce::make(x, p == 1 ? Reduce::Mode::L1 : Reduce::Mode::L2, axis, config);
  const SymbolVar zero = x.make_scalar_dt(0);
  return TypeCvt::make(where(equal(norm, zero), zero, x / norm), input.dtype());
}

VarTypes LrnOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  const VarType& input = context.input(0);
  expect_float(input);
  if (input.rank() < 2) fail("the input has no axis of channels");
  if (param_.size < 1) fail("the size must be at least 1, but is {}", param_.size);
  return {{input.dtype, input.shape}};
}

std::vector<Split> LrnOp::splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const {
  return split_free_axes(inputs, 1, outputs[0].shape, [](size_t axis) { return axis != 1; });
}

SymbolVar LRN::make(SymbolVar input, const Param& param, const OperatorNodeConfig& config) {
  return make_var<LrnOp>({input}, config, param);
}

}  // namespace inlay::opr
