// One plan for every sentence of up to 256 tokens. docs/bounded-dims.md walks through it.
// The argument is the file onnx/model.onnx of Xenova/all-MiniLM-L6-v2.

#include <inlay/inlay.h>

#include <algorithm>
#include <cstdio>

namespace {

using namespace inlay;

constexpr size_t kMostTokens = 256;
constexpr size_t kWidth = 384;

HostTensorND row_of(size_t tokens, int64_t value) {
  HostTensorND row(CompNode(), {1, tokens}, dtype::Int64());
  std::fill_n(row.ptr<int64_t>(), tokens, value);
  return row;
}

void encode_several_lengths(const char* path) {
  const auto graph = ComputingGraph::make();
  const onnx::Model model = onnx::import_model(*graph, path);
  const SymbolVar states = model.outputs.front().var;

  graph->options().fixed_dims["batch_size"] = 1;
  graph->options().max_dims["sequence_length"] = kMostTokens;
  const auto executable = graph->compile({}, {.outputs = {states}});
  std::printf("The arena is %zu bytes for any length up to %zu.\n", executable->arena_bytes(), kMostTokens);

  // One buffer for the longest sentence takes the result of every shorter one.
  executable->bind_output(states, HostTensorND(CompNode(), {1, kMostTokens, kWidth}));
  for (const size_t tokens : {size_t{3}, size_t{40}, kMostTokens}) {
    for (const onnx::NamedVar& input : model.inputs) {
      executable->bind_input(input.var, row_of(tokens, input.name == "token_type_ids" ? 0 : 1));
    }
    const HostTensorND result = executable->run().output(states);
    std::printf("%3zu tokens give %s; plans so far: %zu\n", tokens, result.shape().to_string().c_str(),
                executable->plan_count());
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s MODEL.onnx\n", argv[0]);
    return 2;
  }
  try {
    encode_several_lengths(argv[1]);
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
