// Times single convolutions on one thread, in inlay and in oneDNN, each in the layouts that it likes best.
// A matrix product is a 1 x 1 convolution of a one-column image to oneDNN, and a matmul to inlay.
// Each line of standard input is a case, in the order of `Case`'s fields; each line of output has the FMA
// peak and the two results, in GFLOP/s.

#include <fmt/format.h>

#include <algorithm>
#include <dnnl.hpp>
#include <iostream>

#include "fma_peak.h"
#include "layer.h"

namespace inlay::bench {
namespace {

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
    fmt::print("{} {} {}\n", peak, time_inlay(shape, inlay::CompNode::default_cpu()), time_onednn(shape));
  return std::cin.eof() ? 0 : 2;
}
