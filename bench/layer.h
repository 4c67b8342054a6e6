#pragma once

// One convolution or matrix product, and its time in inlay.

#include <cstdint>
#include <functional>
#include <iosfwd>

#include "inlay/core/comp_node.h"

namespace inlay::bench {

/// A matrix product has a width of 1.
struct Case {
  int64_t channels, height, width, filters, taps_high, taps_wide, stride, pad_high, pad_wide, groups;

  int64_t output_height() const { return (height + 2 * pad_high - taps_high) / stride + 1; }
  int64_t output_width() const { return (width + 2 * pad_wide - taps_wide) / stride + 1; }
  double flops() const {
    const int64_t depth = channels / groups * taps_high * taps_wide;
    return 2.0 * static_cast<double>(output_height() * output_width() * filters * depth);
  }
};

/// In the order of the fields.
std::istream& operator>>(std::istream& in, Case& c);

/// After a first run that does not count.
double median_gflops(const Case& shape, const std::function<void()>& run);
/// In GFLOP/s, with channels last and the input in the node's memory already. A CPU uses one thread.
double time_inlay(const Case& c, CompNode comp_node);

}  // namespace inlay::bench
