#include "kernels/window.h"

#include <algorithm>

namespace inlay::opencl {

void Window::pass(Launch& launch) const {
  boost::container::static_vector<int64_t, 4 + 5 * kWindowAxes> numbers{channels, channels, input_step,
                                                                        weight_step};
  for (const TapAxis& axis : axes) {
    numbers[0] *= axis.taps;
    numbers.insert(numbers.end(), {axis.taps, axis.extent, axis.dilation, axis.input_step, axis.weight_step});
  }
  launch.numbers({numbers.data(), numbers.size()});
}

bool is_moderate(const opr::WindowAxes& axes) {
  constexpr int64_t kMost = 1 << 20;
  return axes.size() <= kWindowAxes && std::ranges::all_of(axes, [](const opr::WindowAxis& axis) {
           return std::max({axis.stride, axis.dilation, axis.pad_begin, axis.pad_end}) <= kMost;
         });
}

}  // namespace inlay::opencl
