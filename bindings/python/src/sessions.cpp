// Opening a model, and all that a session does besides running.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <sstream>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/events.h"
#include "inlay/exec/input_shapes.h"
#include "inlay/exec/plan_residency.h"
#include "inlay/onnx/import.h"
#include "inlay/report/page.h"
#include "inlay/report/report.h"
#include "inlay/runtime/computing_graph.h"
#include "module.h"
#include "runner.h"
#include "text.h"

namespace inlay::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

/// Enough for all the ranges of a batch size and a length.
constexpr size_t kCachedPlans = 64;

template <const std::vector<Session::Port>& (Session::*kPorts)() const>
nb::list describe_ports(Runner& runner) {
  const std::map<std::string, int64_t>& fixed = runner.session().fixed_dims();
  const auto meaning = [&](const std::string& name) {
    return fixed.contains(name) ? Dim(fixed.at(name)) : Dim::symbol(name);
  };
  nb::list described;
  for (const Session::Port& port : (runner.session().*kPorts)()) {
    nb::list shape;
    for (const Dim& declared : port.shape) {
      const Dim extent = substitute(declared, meaning);
      shape.append(extent.is_constant()  ? nb::cast(extent.value())
                   : extent.is_unknown() ? nb::none()
                                         : nb::object(to_str(extent.to_string())));
    }
    described.append(nb::make_tuple(to_str(port.name), port.dtype.name(), shape));
  }
  return described;
}

nb::dict describe(const onnx::Metadata& metadata) {
  const nb::dict properties;
  for (const auto& [key, value] : metadata.properties) properties[to_str(key)] = to_str(value);
  const nb::dict described;
  described["producer_name"] = to_str(metadata.producer_name);
  described["graph_name"] = to_str(metadata.graph_name);
  described["domain"] = to_str(metadata.domain);
  described["description"] = to_str(metadata.description);
  described["graph_description"] = to_str(metadata.graph_description);
  described["version"] = metadata.version;
  described["custom_metadata_map"] = properties;
  return described;
}

nb::dict declared_shapes(const onnx::Metadata& metadata) {
  const nb::dict shapes;
  for (const auto& [name, extents] : metadata.shapes) {
    nb::list shape;
    for (const onnx::Metadata::Extent& extent : extents) {
      const auto* const text = std::get_if<std::string>(&extent);
      shape.append(!text           ? nb::cast(std::get<int64_t>(extent))
                   : text->empty() ? nb::none()
                                   : nb::object(to_str(*text)));
    }
    shapes[to_str(name)] = shape;
  }
  return shapes;
}

Session compile(const std::filesystem::path& path, GraphOptions options,
                const std::map<std::string, int64_t>& overrides, onnx::Metadata& metadata) {
  const auto graph = ComputingGraph::make();
  onnx::Model model = onnx::import_model(*graph, path);
  for (const auto& [name, var] : model.inputs) {
    for (const std::string& symbol : exec::symbols_of(var.type().shape)) {
      if (overrides.contains(symbol) && !options.max_dims.contains(symbol))
        options.fixed_dims.emplace(symbol, overrides.at(symbol));
    }
  }
  options.insert_copies = true;
  options.round_up_dims = true;
  options.plan_cache_size = kCachedPlans;
  graph->options() = std::move(options);
  metadata = std::move(model.metadata);
  return graph->compile_session(model.inputs, model.outputs);
}

nb::tuple open(const std::filesystem::path& path, const GraphOptions& options,
               const std::map<std::string, int64_t>& overrides, bool is_saved_plan) {
  const ForkBarrier barrier;
  std::optional<Session> session;
  onnx::Metadata metadata;
  without_gil([&] {
    session = is_saved_plan ? Session::load(path, {.threads = options.threads,
                                                   .memory_limit = options.memory_limit,
                                                   .reserved_bytes = exec::kPlannerExtraBytes,
                                                   .device_memory_limit = options.device_memory_limit})
                            : compile(path, options, overrides, metadata);
  });
  return nb::make_tuple(std::make_unique<Runner>(std::move(session).value()), describe(metadata),
                        declared_shapes(metadata));
}

void define_options(nb::module_& module) {
  nb::enum_<WeightEncoding>(module, "WeightEncoding")
      .value("as_given", WeightEncoding::kAsGiven)
      .value("float16", WeightEncoding::kFloat16)
      .value("int8", WeightEncoding::kInt8)
      .value("int4", WeightEncoding::kInt4);
  nb::class_<GraphOptions>(module, "GraphOptions")
      .def(nb::init<>())
      .def_rw("memory_limit", &GraphOptions::memory_limit, nb::arg().none())
      .def_rw("device_memory_limit", &GraphOptions::device_memory_limit, nb::arg().none())
      .def_rw("memory_budget", &GraphOptions::memory_budget, nb::arg().none())
      .def_rw("lean", &GraphOptions::lean)
      .def_rw("fixed_dims", &GraphOptions::fixed_dims)
      .def_rw("max_dims", &GraphOptions::max_dims)
      .def_rw("min_dims", &GraphOptions::min_dims)
      .def_rw("dim_multiples", &GraphOptions::dim_multiples)
      .def_rw("state", &GraphOptions::state)
      .def_rw("float16_state", &GraphOptions::float16_state)
      .def_rw("last_position", &GraphOptions::last_position)
      .def_rw("weights", &GraphOptions::weights)
      .def_rw("threads", &GraphOptions::threads)
      .def("set_device", [](GraphOptions& options, const std::string& name) {
        options.default_comp_node = CompNode::load(name);
      });
}

/// Of the round of events that this thread is in.
thread_local std::map<std::string, size_t> arenas;

/// The bus belongs to a session and all its forks. `receiver` must not keep any of them alive.
void listen(Runner& runner, const nb::callable& receiver) {
  EventBus& bus = runner.session().event();
  bus.register_receiver_permanent<event::StaticMemAlloc>([](const event::StaticMemAlloc& arena) {
    if (arena.comp_node.valid()) arenas[arena.comp_node.to_string()] = arena.alloc_size;
  });
  bus.register_receiver_permanent<event::ProcessMemory>(
      [receiver, &bus](const event::ProcessMemory& process) {
        const HeldGil gil;
        const Runner::Refusal refusal(bus);
        receiver(std::exchange(arenas, {}), process.process_bytes, process.resident_weight_bytes,
                 process.streamed_weight_bytes, process.device_bytes);
      });
}

std::string page_of(Session& session, const std::string& title) {
  std::ostringstream page;
  report::write_html(page, session.summary(), title);
  return std::move(page).str();
}

}  // namespace

void define_sessions(nb::module_& module) {
  define_options(module);
  nb::class_<Termination>(module, "Termination")
      .def(nb::init<>())
      .def_prop_rw("is_set", [](const Termination& self) { return self.is_set; }, &Termination::set);
  nb::class_<Runner>(module, "Runner")
      .def("run", &Runner::run, "names"_a.none(), "feed"_a.none(), "termination"_a.none(), "buffers"_a.none())
      .def("inputs", describe_ports<&Session::inputs>)
      .def("outputs", describe_ports<&Session::outputs>)
      .def("states", describe_ports<&Session::states>)
      .def("fork", &Runner::fork)
      .def("listen", listen)
      .def("has_memory_limit", [](Runner& self) { return self.session().memory_limit().has_value(); })
      .def("plan_count", [](Runner& self) { return self.session().plan_count(); })
      .def("summary",
           [](Runner& self) { return self.use([](Session& s) { return report::to_json(s.summary()); }); })
      .def("page",
           [](Runner& self, const std::string& title) {
             return to_str(self.use([&](Session& s) { return page_of(s, title); }));
           })
      .def("save", [](Runner& self,
                      const std::filesystem::path& path) { self.use([&](Session& s) { s.save(path); }); })
      .def("state", &Runner::state)
      .def("set_state", &Runner::set_state)
      .def("reset_state", [](Runner& self) { self.use(std::mem_fn(&Session::reset_state)); })
      .def("state_length", [](Runner& self) { return self.use(std::mem_fn(&Session::state_length)); })
      .def("truncate_state",
           [](Runner& self, size_t length) { self.use([&](Session& s) { s.truncate_state(length); }); });
  module.def("is_saved_plan", &Session::is_saved_plan);
  module.def("open", open);
}

}  // namespace inlay::python
