// Times single convolutions on one thread, in inlay and in oneDNN, each in the layouts that it likes best.
// A matrix product is a 1 x 1 convolution of a one-column image to oneDNN, and a matmul to inlay.
// Each line of standard input is a case, in the order of `Case`'s fields; each line of output has the FMA
// peak and the two results, in GFLOP/s.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <dnnl.hpp>
#include <functional>
#include <iostream>

#include "fma_peak.h"
#include "inlay/inlay.h"

namespace inlay::bench {
namespace {

struct Case {
  int64_t channels, height, width, filters, taps_high, taps_wide, stride, pad_high, pad_wide, groups;

  int64_t output_height() const { return (height + 2 * pad_high - taps_high) / stride + 1; }
  int64_t output_width() const { return (width + 2 * pad_wide - taps_wide) / stride + 1; }
  double flops() const {
    const int64_t depth = channels / groups * taps_high * taps_wide;
    return 2.0 * static_cast<double>(output_height() * output_width() * filters * depth);
  }
};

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

HostTensorND filled(std::initializer_list<int64_t> extents) {
  const std::vector<size_t> shape(extents.begin(), extents.end());
  HostTensorND tensor({}, TensorShape(shape));
  std::fill_n(tensor.ptr<float>(), tensor.shape().total_nr_elems(), 0.5F);
  return tensor;
}

double time_inlay(const Case& c) {
  const auto graph = ComputingGraph::make();
  graph->options().threads = 1;
  const SymbolVar x = opr::Host2DeviceCopy::make(
      *graph, std::make_shared<HostTensorND>(filled({1, c.height, c.width, c.channels})));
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

double time_onednn(const Case& c) {
  using dnnl::memory;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const auto any_layout = [](const memory::dims& extents) {
    return memory::desc(extents, memory::data_type::f32, memory::format_tag::any);
  };
  memory::dims filter = {c.filters / c.groups, c.channels / c.groups, c.taps_high, c.taps_wide};
  if (c.groups > 1) filter.insert(filter.begin(), c.groups);
  const dnnl::convolution_forward::primitive_desc choice(
      {dnnl::prop_kind::forward_inference,
       dnnl::algorithm::convolution_direct,
       any_layout({1, c.channels, c.height, c.width}),
       any_layout(filter),
       any_layout({1, c.filters, c.output_height(), c.output_width()}),
       {c.stride, c.stride},
       {c.pad_high, c.pad_wide},
       {c.pad_high, c.pad_wide}},
      engine);
  const auto filled_memory = [&](const memory::desc& layout) {
    memory block(layout, engine);
    std::fill_n(static_cast<float*>(block.get_data_handle()), layout.get_size() / sizeof(float), 0.5F);
    return block;
  };
  const std::unordered_map<int, memory> arguments = {{DNNL_ARG_SRC, filled_memory(choice.src_desc())},
                                                     {DNNL_ARG_WEIGHTS, filled_memory(choice.weights_desc())},
                                                     {DNNL_ARG_DST, filled_memory(choice.dst_desc())}};
  const dnnl::convolution_forward convolution(choice);
  return median_gflops(c, [&] {
    convolution.execute(stream, arguments);
    stream.wait();
  });
}

}  // namespace
}  // namespace inlay::bench

int main() {
  using namespace inlay::bench;
  const double peak = fma_peak();
  for (Case shape{}; std::cin >> shape;)
    fmt::print("{} {} {}\n", peak, time_inlay(shape), time_onednn(shape));
  return std::cin.eof() ? 0 : 2;
}
