// One model over two comp nodes, each with its own arena: the host, and a simulated accelerator.

#include <inlay/inlay.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "random_tensor.h"

namespace {

using namespace inlay;

/// Its weights have no placement, so they go wherever `x` is.
SymbolVar three_layers(SymbolVar x, size_t width) {
  for (int layer = 0; layer < 3; ++layer) {
    const size_t inputs = x.shape()[1];
    x = opr::relu(opr::matmul(x, random_weights(x.graph(), {inputs, width}, inputs)));
  }
  return x;
}

}  // namespace

int main() {
  const CompNode host = CompNode::load("cpu0");
  const CompNode accelerator = CompNode::load("sim0");

  const auto graph = ComputingGraph::make();
  // Without this, the tensor that crosses over would be allocated during each run.
  graph->options().static_across_comp_nodes = true;
  graph->event().register_receiver_permanent<event::StaticMemAlloc>([](const event::StaticMemAlloc& arena) {
    if (!arena.comp_node.valid()) return;  // The closing event of a round.
    std::printf("%s needs an arena of %zu bytes.\n", arena.comp_node.to_string().c_str(), arena.alloc_size);
  });

  const auto batch = std::make_shared<HostTensorND>(random_tensor({32, 128}));
  const SymbolVar front = three_layers(opr::Host2DeviceCopy::make(*graph, batch, host), 256);
  const SymbolVar back = three_layers(opr::Copy::make(front, accelerator), 512);

  // Host code may not touch the accelerator's memory, so the callback copies the result out.
  HostTensorND result;
  const auto executable = graph->compile({{back, [&](DeviceTensorND& value) { result.copy_from(value); }}});
  executable->execute().wait();

  const float* const values = result.ptr<float>();
  const float largest = *std::max_element(values, values + result.shape().total_nr_elems());
  std::printf("\n%s\nThe result has the shape %s, and its largest value is %.3f.\n",
              report::to_text(executable->summary()).c_str(), result.shape().to_string().c_str(), largest);
  return largest > 0 ? 0 : 1;
}
