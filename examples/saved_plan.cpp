// Plans a network once and saves the plan with its weights, then loads the file as another program would.
// The argument is the file to write, which `inlay-run` and c/run_model.c can run too.

#include <inlay/inlay.h>

#include <cstdio>
#include <vector>

#include "random_tensor.h"

namespace {

using namespace inlay;

constexpr size_t kMostRows = 8;
constexpr size_t kFeatures = 64;
constexpr size_t kHidden = 256;
constexpr size_t kClasses = 10;

Session compile_classifier() {
  const auto graph = ComputingGraph::make();
  const SymbolVar features =
      opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("batch"), kFeatures}, "features");
  const SymbolVar hidden =
      opr::relu(opr::matmul(features, random_weights(*graph, {kFeatures, kHidden}, kFeatures)));
  const SymbolVar scores = opr::matmul(hidden, random_weights(*graph, {kHidden, kClasses}, kHidden));
  graph->options().max_dims["batch"] = kMostRows;
  return graph->compile_session({{"features", features}}, {{"scores", scores}});
}

std::vector<float> classify(Session& session, const HostTensorND& features) {
  session.bind_input("features", features);
  session.run();
  const HostTensorND scores = session.output("scores");
  return {scores.ptr<float>(), scores.ptr<float>() + scores.shape().total_nr_elems()};
}

bool save_and_load(const char* path) {
  Session compiled = compile_classifier();
  compiled.save(path);

  // No graph is built and nothing is planned: the file is mapped, and its schedule verified.
  Session loaded = Session::load(path);
  std::printf("%s needs an arena of %zu bytes for any batch up to %zu.\n", path, loaded.arena_bytes(),
              kMostRows);
  bool all_agree = true;
  for (const size_t rows : {size_t{1}, kMostRows}) {
    const HostTensorND features = random_tensor({rows, kFeatures});
    const bool agree = classify(loaded, features) == classify(compiled, features);
    std::printf("On a batch of %zu, the file and the graph %s.\n", rows,
                agree ? "agree exactly" : "DISAGREE");
    all_agree = all_agree && agree;
  }
  return all_agree;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s FILE.inlay\n", argv[0]);
    return 2;
  }
  try {
    return save_and_load(argv[1]) ? 0 : 1;
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
