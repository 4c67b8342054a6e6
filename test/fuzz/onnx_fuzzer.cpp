// Any bytes as a model: imported, planned, and run if that takes little. A refusal must be an
// `InvalidArgument` or an `Unsupported`, or a device's lack of room.
//
// The model's `model_version`, which inlay ignores, chooses the options, so a finding is a plain ONNX file.

#include <onnx/onnx_pb.h>

#include <set>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/error.h"
#include "inlay/onnx/import.h"
#include "inlay/runtime/computing_graph.h"
#include "support/scratch_folder.h"

namespace inlay {
namespace {

/// Hands out the digits of a number, in whatever base is asked for.
class Choices {
 public:
  explicit Choices(uint64_t number) : rest_(number) {}
  uint64_t below(uint64_t count) { return std::exchange(rest_, rest_ / count) % count; }
  /// False once the number is used up, so that 0 stands for the defaults.
  bool one_in(uint64_t count) { return below(count) == 1; }

 private:
  uint64_t rest_;
};

Choices choices_in(const std::string& bytes) {
  ::onnx::ModelProto model;
  return Choices(model.ParseFromString(bytes) ? static_cast<uint64_t>(model.model_version()) : 0);
}

GraphOptions choose_options(Choices& choices) {
  GraphOptions options{.insert_copies = true, .threads = 1};
  options.lean = choices.one_in(3);
  options.enable_fusion = !choices.one_in(5);
  options.seq_opt.enable_mem_plan_opt = !choices.one_in(11);
  options.seq_opt.order_effort = 100'000;
  if (choices.one_in(7)) options.default_comp_node = CompNode::load("sim0");
  return options;
}

/// Fixes or bounds every symbol, and returns values for a run.
DimValues choose_dims(const onnx::Model& model, Choices& choices, GraphOptions& options) {
  constexpr int64_t kExtents[] = {4, 0, 1, 2, 3, 5, 7, 64, 1000, int64_t{1} << 31, int64_t{1} << 62};
  std::set<std::string> symbols;
  for (const onnx::NamedVar& input : model.inputs) {
    for (const Dim& extent : input.var.type().shape) collect_symbols(extent, symbols);
  }
  DimValues values;
  for (const std::string& symbol : symbols) {
    const int64_t extent = kExtents[choices.below(std::size(kExtents))];
    const bool is_fixed = choices.one_in(3);
    (is_fixed ? options.fixed_dims : options.max_dims)[symbol] = extent;
    values.set(symbol, !is_fixed && choices.one_in(2) ? extent / 2 : extent);
  }
  return values;
}

bool is_small(const PlanSummary& plan) {
  constexpr size_t kMostBytes = 64 << 10;
  return plan.dynamic_tensors.empty() &&
         std::max({plan.no_reuse_bytes, plan.weight_bytes, plan.io_bytes}) <= kMostBytes;
}

void run(AsyncExecutable& executable, const onnx::Model& model, const DimValues& dims) {
  for (const auto& [name, var] : model.inputs) {
    const TensorShape shape = evaluate_shape(var.type().shape, dims);
    // The plan's size leaves out the inputs that nothing reads.
    if (shape.total_nr_elems() > (64 << 10)) return;
    executable.bind_input(
        var, make_real_tensor(std::vector<double>(shape.total_nr_elems(), 1), shape, var.dtype()));
  }
  for (const auto& [name, var] : model.outputs) {
    if (const std::optional<TensorShape> shape = executable.output_shape(var)) {
      executable.bind_output(var, HostTensorND(CompNode(), *shape, var.dtype()));
    }
  }
  executable.run();
}

void plan_and_run(const std::string& path, Choices choices) {
  const std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  const onnx::Model model = onnx::import_model(*graph, path);
  graph->options() = choose_options(choices);
  const DimValues dims = choose_dims(model, choices, graph->options());
  CallerBuffers buffers;
  for (const onnx::NamedVar& output : model.outputs) buffers.outputs.push_back(output.var);
  const std::unique_ptr<AsyncExecutable> executable = graph->compile({}, buffers);
  if (is_small(executable->summary())) run(*executable, model, dims);
}

}  // namespace
}  // namespace inlay

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const inlay::test::ScratchFolder kFolder;
  [[maybe_unused]] static const std::string kWeights = kFolder.write("weights", std::string(4096, '\1'));
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  try {
    inlay::plan_and_run(kFolder.write("model.onnx", bytes), inlay::choices_in(bytes));
  } catch (const inlay::InvalidArgument&) {
  } catch (const inlay::Unsupported&) {
  } catch (const inlay::NotEnoughMemory&) {
    // libFuzzer itself reports a large allocation, before it can fail.
  }
  return 0;
}
