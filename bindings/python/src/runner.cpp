#include "runner.h"

#include <algorithm>
#include <utility>

#include "inlay/core/elements.h"
#include "inlay/core/events.h"
#include "inlay/exec/input_shapes.h"
#include "text.h"

namespace inlay::python {
namespace {

namespace nb = nanobind;

thread_local const Runner* running = nullptr;
thread_local const EventBus* refused_bus = nullptr;

[[noreturn]] void reject_name(std::string_view kind, nb::handle name,
                              const std::vector<Session::Port>& ports) {
  std::set<std::string> names;
  for (const Session::Port& port : ports) names.insert(port.name);
  fail("the model has no {} {}; it has {}", kind, nb::repr(name).c_str(),
       names.empty() ? "none" : exec::quoted_list(names));
}

}  // namespace

Termination& Termination::of_process() {
  static Termination all;
  return all;
}

void Termination::set(bool value) {
  is_set = value;
  if (!value) return;
  for (Runner* runner : runners) runner->stop();
}

Runner::Port::Port(const Session::Port& port) : name(port.name), key(to_str(port.name)), type(port.dtype) {}

Runner::Call::Call(Runner& runner) : runner_(runner) {
  if (runner.is_busy_ || &runner.session_.event() == refused_bus)
    fail("a receiver cannot use the session that calls it");
  runner.is_busy_ = true;
}

Runner::Call::~Call() {
  for (Port& input : runner_.inputs_) input.view.release();
  for (Port& output : runner_.outputs_) {
    output.view.release();
    output.array.reset();
    if (output.result.storage().data) output.result = {};
    output.is_wanted = output.is_written_in_place = false;
  }
  runner_.is_busy_ = false;
}

Runner::Runner(Session session, std::shared_ptr<Shapes> last_shapes)
    : session_(std::move(session)), last_shapes_(std::move(last_shapes)) {
  for (const Session::Port& port : session_.inputs()) inputs_.emplace_back(port);
  for (const Session::Port& port : session_.outputs()) {
    const nb::str& key = outputs_.emplace_back(port).key;
    if (!output_numbers_.contains(key)) output_numbers_[key] = outputs_.size() - 1;
  }
  shapes_.resize(outputs_.size());
  // A run forgets a cancellation that came before it.
  on_start_ = session_.event().register_receiver<event::CompSeqExecBeforeStart>([this](const auto&) {
    if (running == this && is_stopped_) session_.cancel();
  });
}

void Runner::stop() {
  is_stopped_ = true;
  session_.cancel();
}

std::unique_ptr<Runner> Runner::fork(bool is_own) const {
  return std::make_unique<Runner>(session_.fork(),
                                  is_own ? std::make_shared<Shapes>(*last_shapes_) : last_shapes_);
}

Runner::Refusal::Refusal(const EventBus& bus) : outer_(std::exchange(refused_bus, &bus)) {}
Runner::Refusal::~Refusal() { refused_bus = outer_; }

void Runner::bind_last_shapes() {
  // Only a run reads elements, and it binds its own.
  static int64_t element = 0;
  for (size_t i = 0; i < last_shapes_->size(); ++i) {
    TensorLayout layout((*last_shapes_)[i], session_.inputs()[i].dtype);
    std::ranges::fill(layout.stride, 0);
    session_.bind_input(inputs_[i].name, HostTensorND::borrow(&element, layout));
  }
}

void Runner::reject_feed(nb::handle feed) const {
  for (const nb::handle name : feed) {
    if (std::ranges::any_of(inputs_, [&](const Port& input) { return input.key.equal(name); })) continue;
    for (const Session::Port& state : session_.states()) {
      if (to_str(state.name).equal(name))
        fail("'{}' is state, which the session keeps; set_state writes it", state.name);
    }
    reject_name("input", name, session_.inputs());
  }
  std::set<std::string> missing;
  for (const Port& input : inputs_) {
    if (!nb::borrow<nb::dict>(feed).contains(input.key)) missing.insert(input.name);
  }
  fail("the feed lacks the input{} {}", missing.size() == 1 ? "" : "s", exec::quoted_list(missing));
}

void Runner::bind_inputs(nb::handle feed) {
  if (!PyDict_Check(feed.ptr()) && !nb::hasattr(feed, "keys"))
    throw nb::type_error("the feed must be a dict from names to arrays");
  const auto values =
      PyDict_Check(feed.ptr())
          ? nb::borrow<nb::dict>(feed)
          : nb::steal<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(feed).release());
  if (values.size() > inputs_.size()) reject_feed(values);
  for (Port& input : inputs_) {
    const nb::object value = nb::borrow(PyDict_GetItem(values.ptr(), input.key.ptr()));
    if (!value.is_valid()) reject_feed(values);
    input.type.read(value, input.key, input.view);
    session_.bind_input(input.name, input.view.tensor());
  }
}

Runner::Port& Runner::output_named(nb::handle name) {
  PyObject* const number = PyDict_GetItem(output_numbers_.ptr(), name.ptr());
  if (!number) reject_name("output", name, session_.outputs());
  return outputs_[PyLong_AsSize_t(number)];
}

void Runner::bind_outputs(nb::handle buffers) {
  // Asking for a shape may make a plan.
  without_gil([&] {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      session_.unbind_output(outputs_[i].name);
      if (outputs_[i].is_wanted) shapes_[i] = session_.output_shape(outputs_[i].name);
    }
  });
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Port& output = outputs_[i];
    if (!output.is_wanted) continue;
    if (!buffers.is_none() && nb::borrow<nb::dict>(buffers).contains(output.key)) {
      output.array = buffers[output.key];
      output.type.write(output.array, output.key, output.view);
      const auto overlaps = [&](const Port& other) {
        return &other != &output && other.view.overlaps(output.view);
      };
      if (!shapes_[i] || std::ranges::any_of(inputs_, overlaps) || std::ranges::any_of(outputs_, overlaps))
        continue;
      check_buffer(output, *shapes_[i]);
    } else if (shapes_[i]) {
      output.array = output.type.make(*shapes_[i], output.view);
    } else {
      continue;
    }
    session_.bind_output(output.name, output.view.tensor());
    output.is_written_in_place = true;
  }
}

void Runner::check_buffer(const Port& output, const TensorShape& shape) {
  if (output.view.tensor().shape() == shape) return;
  fail("output '{}' has the shape {}, but its buffer {}", output.name, shape.to_string(),
       output.view.tensor().shape().to_string());
}

void Runner::run_until_done(const Termination* termination) {
  while (true) {
    check_signals();
    if (termination && termination->is_set) throw Cancelled();
    is_stopped_ = false;
    try {
      const InterruptWatch watch(is_stopped_, &session_);
      running = this;
      return without_gil([&] { session_.run(); });
    } catch (const Cancelled&) {
      // Ctrl-C under a handler that raises nothing starts the run again.
      if (!is_stopped_) throw;
    }
  }
}

nb::object Runner::take_result(Port& output) {
  // An output that is asked for twice is two arrays.
  if (!std::exchange(output.is_wanted, false)) return output.array.attr("copy")();
  if (output.is_written_in_place) return output.array;
  if (!output.array.is_valid()) return output.array = output.type.adopt(std::exchange(output.result, {}));
  check_buffer(output, output.result.shape());
  copy_elements(output.view.tensor(), output.result);
  return output.array;
}

nb::list Runner::run(nb::handle names, nb::handle feed, Termination* termination, nb::handle buffers) {
  const Call call(*this);
  if (nb::isinstance<nb::str>(names)) throw nb::type_error("output_names must be a list of names, or None");
  wanted_.clear();
  if (!names.is_none()) {
    for (const nb::handle name : names) wanted_.push_back(&output_named(name));
  }
  if (wanted_.empty()) {
    for (const Port& output : outputs_) wanted_.push_back(&output_named(output.key));
  }
  for (Port* output : wanted_) output->is_wanted = true;
  bind_inputs(feed);
  bind_outputs(buffers);
  {
    const Termination::Member member(termination, this);
    const Termination::Member of_process(&Termination::of_process(), this);
    run_until_done(termination);
  }
  last_shapes_->clear();
  for (const Port& input : inputs_) last_shapes_->push_back(input.view.tensor().shape());
  for (Port* output : wanted_) {
    if (!output->is_written_in_place) output->result = session_.output(output->name);
  }
  session_.release_outputs();
  nb::list results;
  for (Port* output : wanted_) results.append(take_result(*output));
  return results;
}

nb::object Runner::state(const std::string& name) {
  const Call call(*this);
  bind_last_shapes();
  const HostTensorND value = session_.state(name);
  return ArrayType(value.dtype()).copy(value);
}

void Runner::set_state(const std::string& name, nb::handle value) {
  const Call call(*this);
  const auto port = std::ranges::find(session_.states(), name, &Session::Port::name);
  if (port == session_.states().end()) reject_name("state", to_str(name), session_.states());
  // A state that is kept as float16 takes float32 too.
  const bool is_wider = port->dtype == dtype::Float16() &&
                        nb::getattr(value, "itemsize", nb::none()).equal(nb::int_(sizeof(float)));
  ArrayView view;
  ArrayType(is_wider ? dtype::Float32() : port->dtype).read(value, to_str(name), view);
  session_.set_state(name, view.tensor());
}

}  // namespace inlay::python
