#include "plain_products.h"

#include <algorithm>

namespace inlay::test {
namespace {

struct Meeting {
  size_t x;
  size_t y;
  size_t tap;
};

// Each input position, output position and tap that meet in a product.
std::vector<Meeting> meetings_of(const Conv& conv) {
  const Index windows = conv.transposed ? conv.x : conv.y();
  const Index covered = conv.transposed ? conv.y() : conv.x;
  std::vector<Meeting> meetings;
  for_each_index(windows, [&](const Index& window) {
    for_each_index(conv.taps, [&](const Index& tap) {
      Index at = window;
      for (size_t i = 0; i < at.size(); ++i) {
        at[i] = window[i] * conv.window.strides[i] + tap[i] * conv.window.dilations[i] -
                conv.window.pads_begin[i];
        if (at[i] < 0 || at[i] >= covered[i]) return;
      }
      meetings.push_back({flatten(at, covered), flatten(window, windows), flatten(tap, conv.taps)});
      if (conv.transposed) std::swap(meetings.back().x, meetings.back().y);
    });
  });
  return meetings;
}

}  // namespace

int64_t volume(const Index& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Sums multiply_plainly(const Tensors& inputs, const Index& shape) {
  const Index a_shape = shape_of(inputs[0]);
  Index b_shape = shape_of(inputs[1]);
  const std::vector<double> a = to_reals(inputs[0]);
  const std::vector<double> b = to_reals(inputs[1]);
  Index matrices = shape;
  if (b_shape.size() == 1) b_shape.push_back(1), matrices.push_back(1);
  if (a_shape.size() == 1) matrices.insert(matrices.end() - 1, 1);
  const int64_t depth = a_shape.back();
  const int64_t width = b_shape.back();
  Sums sums{shape};
  for_each_index(matrices, [&](const Index& index) {
    double& sum = sums.values.emplace_back();
    if (depth == 0) return;
    Index in_a = index;
    Index in_b = index;
    in_a.back() = in_b[index.size() - 2] = 0;
    const double* const row = &a[flatten(in_a, a_shape)];
    const double* const column = &b[flatten(in_b, b_shape)];
    for (int64_t k = 0; k < depth; ++k) sum += row[k] * column[k * width];
  });
  return sums;
}

Sums convolve_plainly(const Conv& conv, const Tensors& inputs) {
  const std::vector<double> x = to_reals(inputs[0]);
  const std::vector<double> filter = to_reals(inputs[1]);
  const std::vector<Meeting> meetings = meetings_of(conv);
  const int64_t ins = conv.inputs_in_group;
  const int64_t outs = conv.outputs_in_group;
  const std::vector<double> bias =
      conv.has_bias ? to_reals(inputs[2]) : std::vector<double>(conv.groups * outs);
  const int64_t area = volume(conv.y());
  Sums sums{Conv::join({conv.batch, conv.groups * outs}, conv.y())};
  for (int64_t plane = 0; plane < conv.batch * conv.groups * outs; ++plane) {
    sums.values.insert(sums.values.end(), area, bias[plane % bias.size()]);
    const int64_t group = plane / outs % conv.groups;
    for (int64_t in = 0; in < ins; ++in) {
      const int64_t pair = conv.transposed ? (group * ins + in) * outs + plane % outs
                                           : (group * outs + plane % outs) * ins + in;
      const double* const source = x.data() + (plane / outs * ins + in) * volume(conv.x);
      const double* const weights = filter.data() + pair * volume(conv.taps);
      double* const target = sums.values.data() + plane * area;
      for (const Meeting& meeting : std::span(meetings))
        target[meeting.y] += source[meeting.x] * weights[meeting.tap];
    }
  }
  return sums;
}

Conv random_conv(std::minstd_rand& random, int64_t number) {
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() >> 8) % limit; };
  const int64_t rank = 1 + number % 3;
  for (;;) {
    Conv conv{.has_bias = below(2) == 1, .transposed = number % 7 == 6, .batch = 1 + below(2)};
    const bool is_depthwise = number % 4 == 1;
    conv.groups = is_depthwise ? 2 + below(40) : 1 + below(2);
    conv.inputs_in_group = is_depthwise ? 1 : 1 + below(30 / rank);
    conv.outputs_in_group = is_depthwise ? 1 : 1 + below(80 / rank / rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      conv.x.push_back(1 + below(20 / rank));
      conv.taps.push_back(1 + below(6 - rank));
      conv.window.strides.push_back(1 + below(2));
      conv.window.dilations.push_back(1 + below(5) / 4);
      conv.window.pads_begin.push_back(below(3));
      conv.window.pads_end.push_back(below(3));
      conv.output_padding.push_back(0);
    }
    if (std::ranges::min(conv.y()) > 0) return conv;
  }
}

}  // namespace inlay::test
