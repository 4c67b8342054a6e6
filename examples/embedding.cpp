// inlay inside a larger program: the program owns the arenas, the inputs and the outputs, and two of its
// threads run one plan over one copy of the weights.

#include <inlay/inlay.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <memory>
#include <vector>

#include "random_tensor.h"

namespace {

using namespace inlay;

constexpr size_t kFeatures = 256;
constexpr size_t kHidden = 1024;
constexpr size_t kClasses = 10;
constexpr size_t kRequests = 100;

using Features = std::array<float, kFeatures>;
using Scores = std::array<float, kClasses>;

struct Network {
  SymbolVar features;
  SymbolVar scores;
};

Network build_network(Graph& graph) {
  const SymbolVar features = opr::Input::make(graph, dtype::Float32(), {1, kFeatures}, "features");
  SymbolVar x = opr::relu(opr::matmul(features, random_weights(graph, {kFeatures, kHidden}, kFeatures)));
  x = opr::relu(opr::matmul(x, random_weights(graph, {kHidden, kHidden}, kHidden)));
  return {features, opr::matmul(x, random_weights(graph, {kHidden, kClasses}, kHidden))};
}

template <size_t kSize>
HostTensorND as_tensor(std::array<float, kSize>& values) {
  return HostTensorND::borrow(values.data(), TensorLayout({1, kSize}, dtype::Float32()));
}

/// Answers every request, in an arena of its own that has exactly the announced size.
std::vector<Scores> serve(std::unique_ptr<AsyncExecutable> executable, const Network& network,
                          std::vector<Features>& requests) {
  const PlanSummary::Arena arena = executable->summary().arenas.front();
  const std::unique_ptr<void, void (*)(void*)> block(std::aligned_alloc(arena.alignment, arena.bytes),
                                                     std::free);
  executable->set_arena(arena.comp_node, block.get(), arena.bytes);

  std::vector<Scores> answers(requests.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    // New addresses cost no copy and no new plan.
    executable->bind_input(network.features, as_tensor(requests[i]));
    executable->bind_output(network.scores, as_tensor(answers[i]));
    executable->run();
  }
  return answers;
}

}  // namespace

int main() {
  const auto graph = ComputingGraph::make();
  graph->options().threads = 1;  // The program's own threads fill the cores.
  const Network network = build_network(*graph);
  const auto executable = graph->compile({}, {.outputs = {network.scores}});
  std::printf("Each thread needs an arena of %zu bytes, and all share %zu bytes of weights.\n",
              executable->arena_bytes(), executable->summary().weight_bytes);

  std::vector<Features> requests(kRequests);
  for (Features& request : requests) as_tensor(request).copy_from_fixlayout(random_tensor({1, kFeatures}));

  auto first = std::async(std::launch::async, serve, executable->fork(), network, std::ref(requests));
  auto second = std::async(std::launch::async, serve, executable->fork(), network, std::ref(requests));
  const bool agree = first.get() == second.get();
  std::printf("Two threads answered %zu requests each from %zu plan, and %s.\n", kRequests,
              executable->plan_count(), agree ? "agree exactly" : "DISAGREE");
  return agree ? 0 : 1;
}
