// Runs a network with 216 MiB of weights in a process of 16 MiB.

#include <inlay/inlay.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

#include "random_tensor.h"

namespace {

using namespace inlay;

constexpr size_t kTokens = 32;
constexpr size_t kWidth = 768;
constexpr size_t kLimit = 16 << 20;

/// The feed-forward layers of a transformer of BERT's size.
void save_network(const std::filesystem::path& path) {
  const auto graph = ComputingGraph::make();
  const SymbolVar tokens = opr::Input::make(*graph, dtype::Float32(), {kTokens, kWidth});
  SymbolVar x = tokens;
  for (int layer = 0; layer < 12; ++layer) {
    const SymbolVar hidden = opr::relu(opr::matmul(x, random_weights(*graph, {kWidth, 4 * kWidth}, kWidth)));
    x = opr::tanh(x + opr::matmul(hidden, random_weights(*graph, {4 * kWidth, kWidth}, 4 * kWidth)));
  }
  graph->compile_session({{"tokens", tokens}}, {{"features", x}}).save(path);
}

double mebibytes(size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

/// As Linux has counted it.
size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  size_t kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kibibytes;
  return kibibytes << 10;
}

}  // namespace

int main() {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("inlay-example-" + std::to_string(getpid()) + ".inlay");
  // Another process makes the file, so that this one's peak is that of running it.
  if (fork() == 0) {
    save_network(path);
    return 0;
  }
  wait(nullptr);

  // This program links the planner too, so it reserves more for code than inlay-run would.
  Session session = Session::load(path, {.memory_limit = kLimit, .reserved_bytes = 2 << 20});
  std::filesystem::remove(path);
  const PlanSummary plan = session.summary();
  std::printf("A network with %.0f MiB of weights, under a memory limit of %.0f MiB\n\n",
              mebibytes(plan.weight_bytes), mebibytes(kLimit));
  std::printf(
      "Announced: %.1f MiB for the whole process. %.0f MiB of weights stream through a window of %.1f MiB.\n",
      mebibytes(plan.process.bytes.value()), mebibytes(plan.process.streamed_weight_bytes),
      mebibytes(plan.process.window_bytes));

  session.bind_input("tokens", random_tensor({kTokens, kWidth}));
  const auto start = std::chrono::steady_clock::now();
  session.run();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("Measured:  %.1f MiB at the process's peak. The run took %.1f ms.\n",
              mebibytes(peak_resident_bytes()), time.count());
  return std::isfinite(*session.output("features").ptr<float>()) ? 0 : 1;
}
