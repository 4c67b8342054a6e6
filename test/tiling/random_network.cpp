#include "tiling/random_network.h"

#include <cmath>

#include "inlay/inlay.h"
#include "support/graphs.h"
#include "tiling/window_operators.h"

namespace inlay::test {
namespace {

constexpr int64_t kLongestSide = 70;
constexpr int64_t kMostChannels = 64;

}  // namespace

RandomNetwork::RandomNetwork(ComputingGraph& graph, uint32_t seed, bool has_shared_tensors)
    : graph_(graph), random_(seed), has_shared_tensors_(has_shared_tensors) {
  const int64_t height = between(9, 45);
  const Dims shape{Dim::symbol("batch"), between(1, 5), Dim::symbol("height"), Dim::symbol("width")};
  dims_.set("batch", one_in(3) ? between(2, 4) : 1);
  dims_.set("height", height);
  dims_.set("width", between(5, 50 - height));
  input_ = opr::Input::make(graph, dtype::Float32(), shape, "x", opr::Input::Unbounded::kReplan);
  size_.ndim = shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) size_[axis] = static_cast<size_t>(extent(input_, axis));

  SymbolVar x = convolve(input_, true);
  for (int64_t layers = between(3, 12); layers > 0; --layers) {
    earlier_.push_back(x);
    x = add_layer(x);
    if (one_in(15)) outputs_.push_back(one_in(2) ? x : reduce(x));
  }
  outputs_.push_back(one_in(2) ? reduce(x)
                               : opr::conv(x, weights({2, static_cast<size_t>(extent(x, 1)), 1, 1}, 8)));
}

int64_t RandomNetwork::between(int64_t least, int64_t most) {
  return least + static_cast<int64_t>(random_() % static_cast<uint32_t>(most - least + 1));
}

int64_t RandomNetwork::extent(SymbolVar var, size_t axis) const {
  return var.type().shape[axis].evaluate(dims_);
}

// Scaled so that a sum of that many products stays near 1.
SymbolVar RandomNetwork::weights(const TensorShape& shape, size_t summed) {
  const std::shared_ptr<HostTensorND> values = random_tensor(shape, static_cast<uint32_t>(between(1, 1000)));
  const float scale = 2 / std::sqrt(static_cast<float>(summed));
  for (size_t i = 0; i < shape.total_nr_elems(); ++i) values->ptr<float>()[i] *= scale;
  return one_in(8) && has_shared_tensors_ ? opr::SharedDeviceTensor::make(graph_, *values)
                                          : opr::ImmutableTensor::make(graph_, *values);
}

SymbolVar RandomNetwork::add_layer(SymbolVar x) {
  const bool may_shrink = std::min(extent(x, 2), extent(x, 3)) >= 9;
  const bool may_grow = std::max(extent(x, 2), extent(x, 3)) <= kLongestSide / 2;
  switch (between(0, 13)) {
    case 0:
    case 1: return convolve(x, !may_shrink);
    case 2:
    case 3: return may_shrink ? pool(x) : keep_size(x);
    case 4: return may_grow ? convolve_back(x) : keep_size(x);
    case 5: return may_grow ? resize(x) : keep_size(x);
    case 6: return pad(x);
    case 7: return view(x);
    case 8: return x * opr::sigmoid(opr::global_average_pool(x));
    case 9:
    case 10:
    case 11: return join(x);
    case 12: return extent(x, 2) * extent(x, 3) < 300 ? attend(x) : join(x);
    default: return keep_size(x);
  }
}

SymbolVar RandomNetwork::keep_size(SymbolVar x) {
  switch (between(0, 8)) {
    case 0: return opr::tanh(x);
    case 1: return opr::softmax(x, one_in(3) ? 3 : 1);
    case 2: return opr::LRN::make(x, {.size = 3});
    case 3: return blur_rows(x, !one_in(4));
    case 4: return opr::average_pool(x, {{3, 3}, {.pads_begin = {2, 1}, .pads_end = {0, 1}}}, one_in(2));
    default: return opr::relu(convolve(x, true));
  }
}

SymbolVar RandomNetwork::convolve(SymbolVar x, bool keeps_size) {
  const auto channels = static_cast<size_t>(extent(x, 1));
  const bool is_depthwise = one_in(4);
  const size_t groups = is_depthwise ? channels : (channels % 2 == 0 && one_in(5) ? 2 : 1);
  const auto made =
      is_depthwise ? channels : groups * static_cast<size_t>(one_in(3) ? between(33, 50) : between(3, 12));
  TensorShape filter{made, channels / groups, 1, 1};
  opr::ConvParam param{.groups = static_cast<int64_t>(groups)};
  const bool is_same = one_in(4);
  for (size_t axis = 2; axis < 4; ++axis) {
    const int64_t taps = between(1, axis == 2 ? 5 : 3);
    const int64_t dilation = one_in(4) ? 2 : 1;
    const int64_t reach = (taps - 1) * dilation;
    filter[axis] = static_cast<size_t>(taps);
    param.window.dilations.push_back(dilation);
    param.window.strides.push_back(keeps_size ? 1 : between(1, 3));
    if (is_same) continue;
    param.window.pads_begin.push_back(between(0, keeps_size ? reach : reach + 2));
    param.window.pads_end.push_back(keeps_size ? reach - param.window.pads_begin.back() : between(0, 4));
  }
  if (is_same)
    param.window.padding = one_in(2) ? opr::Window::Padding::kSameUpper : opr::Window::Padding::kSameLower;
  const SymbolVar bias = one_in(2) ? weights({made}, 16) : SymbolVar();
  return opr::conv(x, weights(filter, filter.total_nr_elems() / made), bias, param);
}

SymbolVar RandomNetwork::convolve_back(SymbolVar x) {
  const auto channels = static_cast<size_t>(extent(x, 1));
  TensorShape filter{channels, static_cast<size_t>(between(2, 36)), 1, 1};
  opr::ConvTransposeParam param;
  const bool is_same = one_in(4);
  for (size_t axis = 2; axis < 4; ++axis) {
    const int64_t taps = between(1, 4);
    filter[axis] = static_cast<size_t>(taps);
    param.window.strides.push_back(between(1, axis == 2 ? 3 : 2));
    param.window.dilations.push_back(one_in(4) ? 2 : 1);
    if (is_same) continue;
    param.window.pads_begin.push_back(between(0, (taps - 1) / 2));
    param.window.pads_end.push_back(between(0, taps / 2));
    param.output_padding.push_back(between(0, param.window.strides.back() - 1));
  }
  if (is_same) param.window.padding = opr::Window::Padding::kSameUpper;
  const SymbolVar bias = weights({filter[1]}, 16);
  return opr::conv_transpose(x, weights(filter, channels * 2), bias, param);
}

SymbolVar RandomNetwork::pool(SymbolVar x) {
  opr::PoolParam param{.ceil_mode = one_in(2)};
  const bool is_same = one_in(5);
  for (size_t axis = 2; axis < 4; ++axis) {
    const int64_t taps = between(1, 4);
    param.kernel.push_back(taps);
    param.window.strides.push_back(between(1, 3));
    param.window.dilations.push_back(one_in(5) ? 2 : 1);
    if (is_same) continue;
    param.window.pads_begin.push_back(between(0, taps - 1));
    param.window.pads_end.push_back(between(0, taps - 1));
  }
  if (is_same) param.window.padding = opr::Window::Padding::kSameLower;
  return one_in(2) ? opr::max_pool(x, param) : opr::average_pool(x, param, one_in(2));
}

SymbolVar RandomNetwork::resize(SymbolVar x) {
  using opr::Resize;
  const Resize::Param param{.mode = static_cast<Resize::Mode>(between(0, 2)),
                            .coordinates = static_cast<Resize::Coordinates>(between(0, 5)),
                            .rounding = static_cast<Resize::Rounding>(between(0, 4)),
                            .axes = {2, 3},
                            .antialias = one_in(3),
                            .exclude_outside = one_in(3)};
  const Dims& shape = x.type().shape;
  if (one_in(3)) {
    const Dim height = one_in(2) ? shape[2] * between(1, 3) : Dim(between(1, 5) * 6);
    return Resize::make(x, {.sizes = opr::integers(graph_, {height, shape[3] + 1})}, param);
  }
  constexpr std::array kScales{2.0F, 3.0F, 1.5F, 1.0F, 0.75F, 0.5F, 1.0F / 3};
  const float scale = kScales[static_cast<size_t>(between(0, extent(x, 2) >= 6 ? 6 : 3))];
  return Resize::make(x, {.scales = opr::ImmutableTensor::make(graph_, tensor_of<float>({2}, {scale, 2}))},
                      param);
}

SymbolVar RandomNetwork::pad(SymbolVar x) {
  const auto mode = static_cast<opr::Padding::Mode>(between(0, 3));
  const int64_t least = extent(x, 2) > 6 && one_in(3) ? -2 : 0;
  return opr::Padding::make(
      x, {{0, 0, between(least, 3), between(0, 2)}, {0, between(0, 1), between(least, 3), 1}, mode, 0.5F});
}

SymbolVar RandomNetwork::view(SymbolVar x) {
  const Dims shape = x.type().shape;
  const int64_t channels = extent(x, 1);
  switch (between(0, 3)) {
    case 0: return opr::Dimshuffle::make(x, {0, 1, 3, 2});
    case 1:
      if (extent(x, 2) < 8) return x;
      return interval(x, 2, static_cast<int>(between(0, 3)), 1000, static_cast<int>(between(1, 2)));
    case 2: return channels % 4 == 0 && extent(x, 2) < kLongestSide / 2 ? opr::depth_to_space(x, 2) : x;
    default:
      if (channels % 2 != 0) return interval(x, 1, static_cast<int>(channels / 2), 1000);
      x = x.reshape({shape[0], 2, channels / 2, shape[2], shape[3]});
      return opr::Dimshuffle::make(x, {0, 2, 1, 3, 4}).reshape({shape[0], channels, shape[2], shape[3]});
  }
}

// With a branch of its own, or with an earlier tensor of the same size.
SymbolVar RandomNetwork::join(SymbolVar x) {
  SymbolVar other = x;
  for (int64_t depth = between(1, 3); depth > 0; --depth) other = keep_size(other);
  for (const SymbolVar earlier : earlier_) {
    const Dims& shape = earlier.type().shape;
    if (shape[2] == x.type().shape[2] && shape[3] == x.type().shape[3] && one_in(3)) x = earlier;
  }
  const auto channels = static_cast<size_t>(extent(x, 1));
  if (extent(x, 1) + extent(other, 1) <= kMostChannels && one_in(2)) return opr::Concat::make({x, other}, 1);
  const auto other_channels = static_cast<size_t>(extent(other, 1));
  if (other_channels != channels)
    other = opr::conv(other, weights({channels, other_channels, 1, 1}, other_channels));
  return one_in(2) ? x + other : opr::tanh(other) * x;
}

SymbolVar RandomNetwork::reduce(SymbolVar x) {
  using Mode = opr::Reduce::Mode;
  if (one_in(5)) return row_energy(x);
  const auto mode = static_cast<Mode>(between(0, 4));
  if (mode == Mode::PRODUCT) x = opr::tanh(x) * 0.01F + 1.0F;
  const Dims axes = one_in(2) ? Dims{2, 3} : Dims{between(0, 3)};
  return opr::Reduce::make(x, opr::integers(graph_, axes), {mode, one_in(2)});
}

// A transformer block over the pixels.
SymbolVar RandomNetwork::attend(SymbolVar x) {
  constexpr size_t kHeadSize = 16;
  const Dims shape = x.type().shape;
  const auto channels = static_cast<size_t>(extent(x, 1));
  const auto key_heads = static_cast<size_t>(between(2, 3));
  const size_t heads = key_heads * static_cast<size_t>(between(1, 2));
  const SymbolVar tokens =
      opr::Dimshuffle::make(x.reshape({shape[0], shape[1], shape[2] * shape[3]}), {0, 2, 1});
  const SymbolVar normal = opr::layer_norm(tokens, weights({channels}, 4), {}, {.epsilon = 0.1F});
  const auto project = [&](size_t count) {
    return opr::matmul(normal, weights({channels, count * kHeadSize}, channels * 2));
  };
  const SymbolVar mixed = opr::Attention::make({project(heads), project(key_heads), project(key_heads)},
                                               {.query_heads = static_cast<int64_t>(heads),
                                                .key_heads = static_cast<int64_t>(key_heads),
                                                .is_causal = one_in(2)})
                              .output;
  const SymbolVar sum =
      tokens + opr::matmul(mixed, weights({heads * kHeadSize, channels}, heads * kHeadSize));
  return opr::Dimshuffle::make(sum, {0, 2, 1}).reshape({shape[0], shape[1], shape[2], shape[3]});
}

}  // namespace inlay::test
