#pragma once

// Products by their definitions, in double.

#include <random>

#include "inlay/opr/window.h"
#include "kernel_check.h"

namespace inlay::test {

struct Sums {
  Index shape;
  std::vector<double> values;
};

enum class Ending { kNone, kResidualAndClip, kScaleShiftAndRelu, kResidualAndSilu };

// A convolution whose window has every list filled in. Here `x`, `y` and `taps` are spatial extents.
struct Conv {
  Index x;
  Index taps;
  opr::Window window;
  int64_t groups = 1;
  int64_t inputs_in_group = 1;
  int64_t outputs_in_group = 1;
  Ending ending = Ending::kNone;
  bool has_bias = true;
  bool transposed = false;
  Index output_padding;
  int64_t batch = 1;
  DType dtype;

  static Index join(Index leading, const Index& spatial) {
    leading.insert(leading.end(), spatial.begin(), spatial.end());
    return leading;
  }

  Index y() const {
    Index extents;
    for (size_t i = 0; i < x.size(); ++i) {
      const int64_t overhang =
          (taps[i] - 1) * window.dilations[i] + 1 - window.pads_begin[i] - window.pads_end[i];
      extents.push_back(transposed ? (x[i] - 1) * window.strides[i] + overhang + output_padding[i]
                                   : (x[i] - overhang + window.strides[i]) / window.strides[i]);
    }
    return extents;
  }

  Tensors inputs() const {
    const Index filter = transposed ? Index{groups * inputs_in_group, outputs_in_group}
                                    : Index{groups * outputs_in_group, inputs_in_group};
    Tensors tensors{noise(join({batch, groups * inputs_in_group}, x), 1, dtype),
                    noise(join(filter, taps), 2, dtype)};
    if (has_bias) tensors.push_back(noise({groups * outputs_in_group}, 3, dtype));
    return tensors;
  }
};

int64_t volume(const Index& shape);

/// The inputs are the two factors, and for a convolution perhaps the bias.
Sums multiply_plainly(const Tensors& inputs, const Index& shape);
Sums convolve_plainly(const Conv& conv, const Tensors& inputs);

/// A small one. By `number` it has 1 to 3 axes, and is dense, grouped, depthwise or transposed.
Conv random_conv(std::minstd_rand& random, int64_t number);

}  // namespace inlay::test
