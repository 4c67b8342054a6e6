// Builds MobileNetV2 with random weights, prints its memory plan, and runs it.

#include <inlay/inlay.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include "random_tensor.h"

namespace {

using namespace inlay;

struct Conv {
  size_t channels;
  size_t taps = 1;
  int64_t stride = 1;
  size_t groups = 1;
};

SymbolVar convolve(SymbolVar x, const Conv& conv, const std::string& name) {
  const size_t inputs = x.shape()[1] / conv.groups;
  const size_t terms = inputs * conv.taps * conv.taps;
  const SymbolVar filter = random_weights(x.graph(), {conv.channels, inputs, conv.taps, conv.taps}, terms);
  const SymbolVar bias = random_weights(x.graph(), {conv.channels}, terms);
  const opr::Window window{.strides = {conv.stride, conv.stride},
                           .padding = opr::Window::Padding::kSameLower};
  return opr::conv(x, filter, bias, {window, static_cast<int64_t>(conv.groups)}, name);
}

SymbolVar convolve_relu6(SymbolVar x, const Conv& conv, const std::string& name) {
  return opr::clip(convolve(x, conv, name), 0, 6).rename(name);
}

SymbolVar inverted_residual(SymbolVar x, size_t expansion, size_t channels, int64_t stride,
                            const std::string& name) {
  const size_t wide = x.shape()[1] * expansion;
  SymbolVar y = expansion == 1 ? x : convolve_relu6(x, {.channels = wide}, name + ".expand");
  y = convolve_relu6(y, {.channels = wide, .taps = 3, .stride = stride, .groups = wide}, name + ".depthwise");
  y = convolve(y, {.channels = channels}, name + ".project");
  return (y.shape() == x.shape() ? x + y : y).rename(name);
}

SymbolVar mobilenet_v2(SymbolVar image) {
  struct Stage {
    size_t expansion, channels, blocks;
    int64_t stride;
  };
  constexpr Stage kStages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                               {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};

  SymbolVar x = convolve_relu6(image, {.channels = 32, .taps = 3, .stride = 2}, "stem");
  int blocks = 0;
  for (const Stage& stage : kStages) {
    for (size_t i = 0; i < stage.blocks; ++i) {
      const std::string name = "block" + std::to_string(++blocks);
      x = inverted_residual(x, stage.expansion, stage.channels, i == 0 ? stage.stride : 1, name);
    }
  }
  x = opr::global_average_pool(convolve_relu6(x, {.channels = 1280}, "head"));
  return opr::softmax(convolve(x, {.channels = 1000}, "classifier").flatten(), 0);
}

}  // namespace

int main() {
  const auto graph = ComputingGraph::make();
  const SymbolVar image = opr::Input::make(*graph, dtype::Float32(), {1, 3, 224, 224}, "image");
  const SymbolVar probabilities = mobilenet_v2(image);

  // The plan is known now, before any arena is allocated or any kernel runs.
  const auto executable = graph->compile({}, {.outputs = {probabilities}});
  std::printf("MobileNetV2 with random weights, on one 224 x 224 image\n\n%s\n",
              report::to_text(executable->summary()).c_str());

  const HostTensorND result(CompNode(), probabilities.shape());
  executable->bind_input(image, random_tensor(image.shape()));
  executable->bind_output(probabilities, result);
  executable->run();  // The first run also packs the weights.
  const auto start = std::chrono::steady_clock::now();
  executable->run();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  const float* const first = result.ptr<float>();
  const float* const best = std::max_element(first, first + result.shape(0));
  std::printf("One run in that arena took %.1f ms. The likeliest class is %td, at %.2f%%.\n", time.count(),
              best - first, 100 * *best);
  return *best > 0 && *best <= 1 ? 0 : 1;
}
