// Times single layers on the OpenCL device that the argument names, in inlay and in CLBlast. Each line of
// standard input is a case; each line of output has the two results in GFLOP/s, with 0 for what CLBlast
// lacks.

// This comes first, since it chooses OpenCL's version.
#include "driver/context.h"
// clang-format off
#include <clblast.h>
// clang-format on

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "inlay/core/fail.h"
#include "layer.h"

namespace inlay::bench {
namespace {

/// With channels first, which is CLBlast's only order.
class Peer {
 public:
  explicit Peer(const opencl::FoundDevice& device)
      : context_(opencl::Api::system(), device), queue_(context_.make_queue()) {}

  /// The faster of its two ways: one kernel, or a matrix of the windows and then a product.
  double time(const Case& c) {
    if (c.groups > 1) return 0;
    const auto pixels = static_cast<size_t>(c.output_height() * c.output_width());
    const auto depth = static_cast<size_t>(c.channels * c.taps_high * c.taps_wide);
    const auto filters = static_cast<size_t>(c.filters);
    cl_mem image = filled(static_cast<size_t>(c.channels * c.height * c.width));
    cl_mem weights = filled(filters * depth);
    cl_mem result = filled(filters * pixels);
    cl_command_queue queue = queue_.get();
    const auto multiply = [&](cl_mem windows) {
      using enum clblast::Transpose;
      finish(clblast::Gemm<float>(clblast::Layout::kRowMajor, kNo, kNo, filters, pixels, depth, 1, weights, 0,
                                  depth, windows, 0, pixels, 0, result, 0, pixels, &queue));
    };
    if (c.taps_high * c.taps_wide * c.stride == 1) return median_gflops(c, [&] { multiply(image); });

    const auto with_window = [&](auto call, auto... others) {
      return call(clblast::KernelMode::kCrossCorrelation, c.channels, c.height, c.width, c.taps_high,
                  c.taps_wide, c.pad_high, c.pad_wide, c.stride, c.stride, 1, 1, others..., &queue, nullptr);
    };
    cl_mem windows = filled(depth * pixels);
    const auto in_two_steps = [&] {
      check(with_window(clblast::Im2col<float>, image, 0, windows, 0));
      multiply(windows);
    };
    const auto in_one = [&] {
      finish(with_window(clblast::Convgemm<float>, filters, 1, image, 0, weights, 0, result, 0));
    };
    return std::max(median_gflops(c, in_two_steps), median_gflops(c, in_one));
  }

 private:
  cl_mem filled(size_t count) {
    const std::vector<float> values(count, 0.5F);
    void* const address = context_.memory().allocate(count * sizeof(float), sizeof(float));
    cl_mem buffer = context_.memory().find(address).buffer;
    context_.check(
        context_.api().enqueue_write_buffer(queue_.get(), buffer, CL_TRUE, 0, count * sizeof(float),
                                            values.data(), 0, nullptr, nullptr),
        "copy from the host");
    return buffer;
  }

  void check(clblast::StatusCode status) const { context_.check(static_cast<cl_int>(status), "run CLBlast"); }
  void finish(clblast::StatusCode status) const {
    check(status);
    context_.check(context_.api().finish(queue_.get()), "run CLBlast");
  }

  opencl::Context context_;
  opencl::Handle<cl_command_queue> queue_;
};

int time_cases(CompNode comp_node) {
  for (const opencl::FoundDevice& device : opencl::find_devices(opencl::Api::system())) {
    if (device.info.name != comp_node.to_string()) continue;
    Peer peer(device);
    for (Case shape{}; std::cin >> shape;)
      fmt::print("{} {}\n", time_inlay(shape, comp_node), peer.time(shape));
    return std::cin.eof() ? 0 : 2;
  }
  fail("{} is no OpenCL device", comp_node.to_string());
}

}  // namespace
}  // namespace inlay::bench

int main(int argc, char** argv) try {
  return inlay::bench::time_cases(inlay::CompNode::load(argc > 1 ? argv[1] : "opencl0"));
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
