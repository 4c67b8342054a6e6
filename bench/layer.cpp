#include "layer.h"

#include <algorithm>
#include <chrono>
#include <istream>

#include "inlay/inlay.h"

namespace inlay::bench {
namespace {

HostTensorND filled(std::initializer_list<int64_t> extents) {
  const std::vector<size_t> shape(extents.begin(), extents.end());
  HostTensorND tensor({}, TensorShape(shape));
  std::fill_n(tensor.ptr<float>(), tensor.shape().total_nr_elems(), 0.5F);
  return tensor;
}

}  // namespace

std::istream& operator>>(std::istream& in, Case& c) {
  return in >> c.channels >> c.height >> c.width >> c.filters >> c.taps_high >> c.taps_wide >> c.stride >>
         c.pad_high >> c.pad_wide >> c.groups;
}

double median_gflops(const Case& shape, const std::function<void()>& run) {
  using Clock = std::chrono::steady_clock;
  run();
  std::vector<double> times;
  for (const auto begin = Clock::now();
       times.size() < 5 || Clock::now() - begin < std::chrono::milliseconds(150);) {
    const auto start = Clock::now();
    run();
    times.push_back(std::chrono::duration<double, std::nano>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return shape.flops() / times[times.size() / 2];
}

double time_inlay(const Case& c, CompNode comp_node) {
  const auto graph = ComputingGraph::make();
  graph->options().threads = 1;
  const SymbolVar x =
      opr::SharedDeviceTensor::make(*graph, filled({1, c.height, c.width, c.channels}), comp_node);
  SymbolVar y;
  if (c.width == 1) {
    y = opr::matmul(x.reshape({c.height, c.channels}),
                    opr::ImmutableTensor::make(*graph, filled({c.channels, c.filters})));
  } else {
    const SymbolVar filter = opr::ImmutableTensor::make(
        *graph, filled({c.filters, c.channels / c.groups, c.taps_high, c.taps_wide}));
    const opr::Window window{.strides = {c.stride, c.stride},
                             .pads_begin = {c.pad_high, c.pad_wide},
                             .pads_end = {c.pad_high, c.pad_wide}};
    y = opr::Dimshuffle::make(
        opr::conv(opr::Dimshuffle::make(x, {0, 3, 1, 2}), filter, {}, {window, c.groups}), {0, 2, 3, 1});
  }
  const auto executable = graph->compile({{y, {}}});
  return median_gflops(c, [&] { executable->run(); });
}

}  // namespace inlay::bench
