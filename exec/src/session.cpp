#include "inlay/exec/session.h"

#include <fmt/format.h>

#include <algorithm>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/exec/executor.h"
#include "inlay/exec/session_access.h"
#include "saved/plan_file.h"

namespace inlay {
namespace {

size_t find_port(const std::vector<Session::Port>& ports, std::string_view name, std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &Session::Port::name);
  if (found != ports.end()) return static_cast<size_t>(found - ports.begin());
  std::set<std::string> names;
  for (const Session::Port& port : ports) names.insert(port.name);
  fail("the model has no {} '{}'; it has {}", kind, name, names.empty() ? "none" : exec::quoted_list(names));
}

}  // namespace

class Session::Impl {
 public:
  Impl(std::shared_ptr<exec::PlanSource> source, std::shared_ptr<const exec::Ports> names, Graph* owner)
      : ports(std::move(names)),
        graph(owner),
        executor(std::move(source), {owner, nullptr}),
        given(ports->outputs.size()),
        own_(executor.source()->signature().outputs.size()),
        written_ports_(own_.size()) {
    executor.on_release([this] {
      for (size_t place = 0; place < own_.size(); ++place) {
        own_[place] = HostTensorND().dtype(executor.source()->signature().outputs[place].dtype);
        executor.bind_output(place, own_[place]);
      }
    });
  }

  /// Each place is computed straight into the first buffer that was given for it, or else into our own.
  void provide_buffers() {
    std::ranges::fill(written_ports_, std::nullopt);
    for (size_t port = given.size(); port-- > 0;) {
      if (given[port]) written_ports_[ports->output_places[port]] = port;
    }
    for (size_t place = 0; place < own_.size(); ++place) {
      std::optional<size_t>& port = written_ports_[place];
      const std::optional<TensorShape> shape = executor.output_shape(place);
      if (!shape) {
        port.reset();
      } else if (port) {
        check_room(*port, *shape);
        own_[place] = {};
        executor.bind_output(place, *given[*port]);
      } else {
        const DType dtype = executor.source()->signature().outputs[place].dtype;
        executor.bind_output(place, own_[place].dtype(dtype).resize(*shape));
      }
    }
  }

  /// Fills the given buffers that the run has not written itself.
  void copy_to_other_buffers() {
    for (size_t port = 0; port < given.size(); ++port) {
      if (!given[port]) continue;
      const HostTensorND result = executor.output(ports->output_places[port]);
      if (result.raw_ptr() == given[port]->raw_ptr()) continue;
      check_room(port, result.shape());
      copy_elements(given[port]->sub({result.shape(), result.dtype()}, 0), result);
    }
  }

  std::shared_ptr<const exec::Ports> ports;
  Graph* graph;
  exec::Executor executor;
  /// By output port.
  std::vector<std::optional<HostTensorND>> given;
  bool has_results = false;

 private:
  void check_room(size_t port, const TensorShape& shape) const {
    const size_t width = given[port]->dtype().size();
    const size_t needed = shape.total_nr_elems() * width;
    const size_t held = given[port]->shape().total_nr_elems() * width;
    if (held >= needed) return;
    throw NotEnoughMemory(fmt::format("output '{}' of the shape {} needs {} bytes, but its buffer has {}",
                                      ports->outputs[port].name, shape.to_string(), needed, held),
                          needed);
  }

  /// Both by place in the signature.
  std::vector<HostTensorND> own_;
  std::vector<std::optional<size_t>> written_ports_;
};

Session SessionAccess::make(std::shared_ptr<exec::PlanSource> source, exec::Ports ports, Graph* graph) {
  auto impl = std::make_unique<Session::Impl>(std::move(source),
                                              std::make_shared<const exec::Ports>(std::move(ports)), graph);
  impl->executor.plan_if_possible();
  return Session(std::move(impl));
}

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session Session::fork() const {
  auto sibling = std::make_unique<Impl>(impl_->executor.source(), impl_->ports, impl_->graph);
  if (!states().empty()) sibling->executor.states().copy_from(impl_->executor.states());
  return Session(std::move(sibling));
}

void Session::save(const std::filesystem::path& path) {
  exec::Executor& executor = impl_->executor;
  executor.source()->check_files();
  const exec::Signature signature = executor.signature_of_plan();
  exec::write_plan_file(path, {executor.plan_to_save(), signature, *impl_->ports},
                        *executor.source()->run_options().cpu);
}

const std::vector<Session::Port>& Session::inputs() const { return impl_->ports->inputs; }
const std::vector<Session::Port>& Session::outputs() const { return impl_->ports->outputs; }

const std::map<std::string, int64_t>& Session::fixed_dims() const {
  return impl_->executor.source()->signature().fixed_dims;
}

const std::map<std::string, int64_t>& Session::max_dims() const {
  return impl_->executor.source()->signature().max_dims;
}

const std::map<std::string, int64_t>& Session::min_dims() const {
  return impl_->executor.source()->signature().min_dims;
}

const std::map<std::string, int64_t>& Session::dim_multiples() const {
  return impl_->executor.source()->signature().dim_multiples;
}

std::optional<size_t> Session::memory_limit() const { return impl_->executor.source()->memory_limit(); }

void Session::bind_input(std::string_view name, const HostTensorND& tensor) {
  if (std::ranges::count(states(), name, &Port::name) > 0)
    fail("'{}' is state, which the session keeps; set_state writes it", name);
  if (const std::optional<size_t> place = impl_->ports->input_places[find_port(inputs(), name, "input")])
    impl_->executor.bind_input(*place, tensor);
}

void Session::bind_output(std::string_view name, const HostTensorND& buffer) {
  const size_t port = find_port(outputs(), name, "output");
  if (buffer.dtype() != outputs()[port].dtype) {
    fail("the buffer for output '{}' must be {}, not {}", name, outputs()[port].dtype.name(),
         buffer.dtype().name());
  }
  if (!buffer.layout().is_contiguous()) fail("the buffer for output '{}' must be contiguous", name);
  impl_->given[port] = buffer;
}

void Session::unbind_output(std::string_view name) {
  impl_->given[find_port(outputs(), name, "output")].reset();
}

std::optional<TensorShape> Session::output_shape(std::string_view name) {
  return impl_->executor.output_shape(impl_->ports->output_places[find_port(outputs(), name, "output")]);
}

void Session::run() {
  impl_->has_results = false;
  impl_->provide_buffers();
  impl_->executor.run();
  impl_->copy_to_other_buffers();
  if (!states().empty()) impl_->executor.commit_states();
  impl_->has_results = true;
}

const std::vector<Session::Port>& Session::states() const { return impl_->ports->states; }

HostTensorND Session::state(std::string_view name) {
  return impl_->executor.read_state(find_port(states(), name, "state"));
}

void Session::set_state(std::string_view name, const HostTensorND& value) {
  impl_->executor.states().write(find_port(states(), name, "state"), value);
}

void Session::reset_state() { impl_->executor.states().reset(); }
size_t Session::state_length() const { return impl_->executor.states().length(); }
void Session::truncate_state(size_t length) { impl_->executor.states().truncate(length); }

void Session::cancel() { impl_->executor.cancel(); }

HostTensorND Session::output(std::string_view name) {
  const size_t port = find_port(outputs(), name, "output");
  if (!impl_->has_results) fail("output '{}' has no value, as the last run failed or there was none", name);
  return impl_->executor.output(impl_->ports->output_places[port]);
}

void Session::release_outputs() {
  impl_->has_results = false;
  impl_->executor.release_outputs();
}

size_t Session::arena_bytes() { return impl_->executor.announced_plan().arena_bytes(); }
PlanSummary Session::summary() { return impl_->executor.summary(); }
size_t Session::plan_count() const { return impl_->executor.source()->plan_count(); }
std::string Session::schedule_text() {
  const exec::Plan& plan = impl_->executor.announced_plan();
  return exec::to_text(plan.schedule) + exec::transfers_text(plan);
}
EventBus& Session::event() { return impl_->executor.source()->events(); }

void Session::set_arena(CompNode comp_node, void* block, size_t bytes) {
  impl_->executor.set_arena(comp_node, block, bytes);
}

}  // namespace inlay
