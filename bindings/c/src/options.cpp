#include "options.h"

#include "error.h"
#include "inlay/exec/plan_residency.h"
#include "inlay/onnx/import.h"
#include "inlay/runtime/computing_graph.h"

using namespace inlay;
using namespace inlay::c_api;

namespace {

/// The setter of an option that shapes the plan and is not at its default, or null.
const char* planning_setter(const GraphOptions& options) {
  if (options.default_comp_node.valid()) return "inlay_options_set_device";
  if (!options.fixed_dims.empty()) return "inlay_options_set_dim";
  if (!options.max_dims.empty()) return "inlay_options_set_max_dim";
  if (!options.min_dims.empty()) return "inlay_options_set_min_dim";
  if (!options.dim_multiples.empty()) return "inlay_options_set_dim_multiple";
  if (options.memory_budget) return "inlay_options_set_arena_budget";
  if (options.lean) return "inlay_options_set_lean";
  if (!options.enable_winograd) return "inlay_options_set_winograd";
  if (options.weights != WeightEncoding::kAsGiven) return "inlay_options_set_weights";
  if (!options.state.empty()) return "inlay_options_set_state";
  if (options.float16_state) return "inlay_options_set_float16_state";
  if (!options.last_position.empty()) return "inlay_options_set_last_position";
  return nullptr;
}

GraphOptions& graph_options(inlay_options* options) { return not_null(options, "options")->graph; }

void set_dim(std::map<std::string, int64_t>& dims, const char* name, int64_t value) {
  not_null(name, "name");
  if (value < 0) fail("dim '{}' cannot be {}", name, value);
  dims[name] = value;
}

WeightEncoding weight_encoding(inlay_weight_encoding number) {
  switch (number) {
    case INLAY_WEIGHTS_AS_GIVEN: return WeightEncoding::kAsGiven;
    case INLAY_WEIGHTS_FLOAT16: return WeightEncoding::kFloat16;
    case INLAY_WEIGHTS_INT8: return WeightEncoding::kInt8;
    case INLAY_WEIGHTS_INT4: return WeightEncoding::kInt4;
    default: fail("there is no encoding of weights with the number {}", number);
  }
}

}  // namespace

Session inlay_options::open(const char* path) const {
  if (Session::is_saved_plan(path)) {
    if (const char* setter = planning_setter(graph))
      fail("{} is a saved plan, which {} cannot change; open the ONNX file for that", path, setter);
    return Session::load(path, {.threads = graph.threads,
                                .flush_denormals = graph.flush_denormals,
                                .check_weights = check_weights,
                                .memory_limit = graph.memory_limit,
                                .reserved_bytes = exec::kPlannerExtraBytes,
                                .device_memory_limit = graph.device_memory_limit});
  }
  const auto computing_graph = ComputingGraph::make();
  const onnx::Model model = onnx::import_model(*computing_graph, path);
  if (check_weights) model.check_weight_files();
  computing_graph->options() = graph;
  return computing_graph->compile_session(model.inputs, model.outputs);
}

inlay_error* inlay_options_create(inlay_options** options) noexcept {
  return guarded([&] {
    inlay_options*& result = cleared(options, "options");
    result = new inlay_options;
  });
}

void inlay_options_free(inlay_options* options) noexcept { delete options; }

inlay_error* inlay_options_set_threads(inlay_options* options, int threads) noexcept {
  return guarded([&] {
    if (threads < 0) fail("the thread count cannot be {}", threads);
    graph_options(options).threads = threads;
  });
}

inlay_error* inlay_options_set_flush_denormals(inlay_options* options, int enabled) noexcept {
  return guarded([&] { graph_options(options).flush_denormals = enabled != 0; });
}

inlay_error* inlay_options_set_check_weights(inlay_options* options, int enabled) noexcept {
  return guarded([&] { not_null(options, "options")->check_weights = enabled != 0; });
}

inlay_error* inlay_options_set_memory_limit(inlay_options* options, size_t bytes) noexcept {
  return guarded([&] { graph_options(options).memory_limit = bytes; });
}

inlay_error* inlay_options_set_device_memory_limit(inlay_options* options, size_t bytes) noexcept {
  return guarded([&] { graph_options(options).device_memory_limit = bytes; });
}

inlay_error* inlay_options_set_device(inlay_options* options, const char* name) noexcept {
  return guarded([&] {
    GraphOptions& graph = graph_options(options);
    graph.default_comp_node = CompNode::load(not_null(name, "name"));
    graph.insert_copies = true;
  });
}

inlay_error* inlay_options_set_dim(inlay_options* options, const char* name, int64_t value) noexcept {
  return guarded([&] { set_dim(graph_options(options).fixed_dims, name, value); });
}

inlay_error* inlay_options_set_max_dim(inlay_options* options, const char* name, int64_t most) noexcept {
  return guarded([&] { set_dim(graph_options(options).max_dims, name, most); });
}

inlay_error* inlay_options_set_min_dim(inlay_options* options, const char* name, int64_t least) noexcept {
  return guarded([&] { set_dim(graph_options(options).min_dims, name, least); });
}

inlay_error* inlay_options_set_dim_multiple(inlay_options* options, const char* name,
                                            int64_t multiple) noexcept {
  return guarded([&] {
    not_null(name, "name");
    if (multiple < 1) fail("dim '{}' cannot be a multiple of {}: give 1 or more", name, multiple);
    graph_options(options).dim_multiples[name] = multiple;
  });
}

inlay_error* inlay_options_set_arena_budget(inlay_options* options, size_t bytes) noexcept {
  return guarded([&] { graph_options(options).memory_budget = bytes; });
}

inlay_error* inlay_options_set_lean(inlay_options* options, int enabled) noexcept {
  return guarded([&] { graph_options(options).lean = enabled != 0; });
}

inlay_error* inlay_options_set_winograd(inlay_options* options, int enabled) noexcept {
  return guarded([&] { graph_options(options).enable_winograd = enabled != 0; });
}

inlay_error* inlay_options_set_weights(inlay_options* options, inlay_weight_encoding encoding) noexcept {
  return guarded([&] { graph_options(options).weights = weight_encoding(encoding); });
}

inlay_error* inlay_options_set_state(inlay_options* options, const char* output, const char* input) noexcept {
  return guarded(
      [&] { graph_options(options).state[not_null(output, "output")] = not_null(input, "input"); });
}

inlay_error* inlay_options_set_float16_state(inlay_options* options, int enabled) noexcept {
  return guarded([&] { graph_options(options).float16_state = enabled != 0; });
}

inlay_error* inlay_options_set_last_position(inlay_options* options, const char* output) noexcept {
  return guarded([&] { graph_options(options).last_position.insert(not_null(output, "output")); });
}
