#include <algorithm>
#include <deque>
#include <map>

#include "descriptions.h"
#include "dtype.h"
#include "error.h"
#include "inlay/core/elements.h"
#include "options.h"

using namespace inlay;
using namespace inlay::c_api;

struct inlay_session {
  /// What the caller has been handed of one output.
  struct Output {
    DType dtype;
    /// The last run's result. It is taken at once, so that new bindings and plans leave it as it is.
    std::optional<HostTensorND> value;
    TensorDescription result;
    TensorDescription next_result;
  };

  explicit inlay_session(Session opened) : session(std::move(opened)) {
    for (const Session::Port& port : session.inputs()) input_ports.emplace_back(port, session);
    for (const Session::Port& port : session.outputs()) {
      output_ports.emplace_back(port, session);
      outputs[port.name].dtype = port.dtype;
    }
    for (const Session::Port& port : session.states()) state_ports.emplace_back(port, session);
  }

  Output& output(const char* name) {
    const auto found = outputs.find(not_null(name, "name"));
    if (found != outputs.end()) return found->second;
    std::string names;
    for (const auto& [known, entry] : outputs)
      names += fmt::format("{}'{}'", names.empty() ? "" : ", ", known);
    fail("the model has no output '{}'; it has {}", name, names);
  }

  void run() {
    // First, so that the results of two runs are never held at once.
    for (auto& [name, entry] : outputs) entry.value.reset();
    session.run();
    for (auto& [name, entry] : outputs) {
      const HostTensorND value = session.output(name);
      entry.value = value.layout().is_contiguous() ? value : HostTensorND().copy_from(value);
    }
  }

  Session session;
  std::deque<PortDescription> input_ports;
  std::deque<PortDescription> output_ports;
  std::deque<PortDescription> state_ports;
  std::map<std::string, Output, std::less<>> outputs;
  std::map<std::string, TensorDescription> state_shapes;
};

namespace {

Session& session_of(inlay_session* session) { return not_null(session, "session")->session; }

const inlay_port* port_at(const std::deque<PortDescription>& ports, size_t index, const char* kind) {
  if (index >= ports.size()) fail("there is no {} {}: the model has {}", kind, index, ports.size());
  return ports[index].get();
}

size_t size_of(Session& session, inlay_size_kind kind) {
  switch (kind) {
    case INLAY_SIZE_ARENA: return session.arena_bytes();
    case INLAY_SIZE_WEIGHTS: return session.summary().weight_bytes;
    case INLAY_SIZE_IO: return session.summary().io_bytes;
    case INLAY_SIZE_STATE: return session.summary().state_bytes;
    case INLAY_SIZE_PROCESS: return session.summary().process.bytes.value_or(SIZE_MAX);
    case INLAY_SIZE_RESIDENT_WEIGHTS: return session.summary().process.resident_weight_bytes;
    case INLAY_SIZE_STREAMED_WEIGHTS: return session.summary().process.streamed_weight_bytes;
    case INLAY_SIZE_ARENA_ALIGNMENT: {
      size_t alignment = 1;
      for (const PlanSummary::Arena& arena : session.summary().arenas)
        alignment = std::max(alignment, arena.alignment);
      return alignment;
    }
    default: fail("there is no kind of size with the number {}", kind);
  }
}

/// `kind` is "input" or "state".
TensorShape given_shape(const char* kind, const char* name, const int64_t* extents, size_t rank) {
  if (rank > TensorShape::MAX_NDIM)
    fail("{} '{}' was given the rank {}, but the most is {}", kind, name, rank, TensorShape::MAX_NDIM);
  TensorShape shape;
  shape.ndim = rank;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t extent = not_null(extents, "shape")[axis];
    if (extent < 0) fail("axis {} of {} '{}' cannot be {}", axis, kind, name, extent);
    shape[axis] = static_cast<size_t>(extent);
  }
  return shape;
}

HostTensorND borrow(const void* data, const TensorLayout& layout) {
  if (!layout.is_empty()) not_null(data, "data");
  // A tensor has no constant form, but a session never writes its inputs.
  return HostTensorND::borrow(const_cast<void*>(data), layout);
}

HostTensorND given_tensor(const char* kind, const char* name, inlay_dtype dtype, const int64_t* shape,
                          size_t rank, const void* data, size_t bytes) {
  const TensorLayout layout(given_shape(kind, not_null(name, "name"), shape, rank), from_c(dtype));
  if (const size_t needed = layout.span().dist_byte(); bytes < needed) {
    fail("{} '{}' of {} {} takes {} bytes, but was given {}", kind, name, layout.dtype.name(),
         layout.to_string(), needed, bytes);
  }
  return borrow(data, layout);
}

}  // namespace

inlay_error* inlay_session_open(const char* path, const inlay_options* options,
                                inlay_session** session) noexcept {
  return guarded([&] {
    inlay_session*& result = cleared(session, "session");
    not_null(path, "path");
    result = new inlay_session(options ? options->open(path) : inlay_options().open(path));
  });
}

inlay_error* inlay_session_fork(const inlay_session* session, inlay_session** fork) noexcept {
  return guarded([&] {
    inlay_session*& result = cleared(fork, "fork");
    result = new inlay_session(not_null(session, "session")->session.fork());
  });
}

void inlay_session_free(inlay_session* session) noexcept { delete session; }

inlay_error* inlay_session_save(inlay_session* session, const char* path) noexcept {
  return guarded([&] { session_of(session).save(not_null(path, "path")); });
}

inlay_error* inlay_session_input_count(const inlay_session* session, size_t* count) noexcept {
  return guarded([&] {
    size_t& result = cleared(count, "count");
    result = not_null(session, "session")->input_ports.size();
  });
}

inlay_error* inlay_session_output_count(const inlay_session* session, size_t* count) noexcept {
  return guarded([&] {
    size_t& result = cleared(count, "count");
    result = not_null(session, "session")->output_ports.size();
  });
}

inlay_error* inlay_session_input_port(const inlay_session* session, size_t index,
                                      const inlay_port** port) noexcept {
  return guarded([&] {
    const inlay_port*& result = cleared(port, "port");
    result = port_at(not_null(session, "session")->input_ports, index, "input");
  });
}

inlay_error* inlay_session_output_port(const inlay_session* session, size_t index,
                                       const inlay_port** port) noexcept {
  return guarded([&] {
    const inlay_port*& result = cleared(port, "port");
    result = port_at(not_null(session, "session")->output_ports, index, "output");
  });
}

inlay_error* inlay_session_size(inlay_session* session, inlay_size_kind kind, size_t* bytes) noexcept {
  return guarded([&] {
    size_t& result = cleared(bytes, "bytes");
    result = size_of(session_of(session), kind);
  });
}

inlay_error* inlay_session_set_arena(inlay_session* session, void* block, size_t bytes) noexcept {
  return guarded([&] {
    if (bytes > 0) not_null(block, "block");
    session_of(session).set_arena(CompNode::default_cpu(), block, bytes);
  });
}

inlay_error* inlay_session_bind_input(inlay_session* session, const char* name, inlay_dtype dtype,
                                      const int64_t* shape, size_t rank, const void* data,
                                      size_t bytes) noexcept {
  return guarded([&] {
    const HostTensorND tensor = given_tensor("input", name, dtype, shape, rank, data, bytes);
    session_of(session).bind_input(name, tensor);
  });
}

inlay_error* inlay_session_bind_output(inlay_session* session, const char* name, inlay_dtype dtype,
                                       void* data, size_t bytes) noexcept {
  return guarded([&] {
    const DType element = from_c(dtype);
    session_of(session).bind_output(not_null(name, "name"),
                                    borrow(data, {{bytes / element.size()}, element}));
  });
}

inlay_error* inlay_session_run(inlay_session* session) noexcept {
  return guarded([&] { not_null(session, "session")->run(); });
}

inlay_error* inlay_session_cancel(inlay_session* session) noexcept {
  return guarded([&] { not_null(session, "session")->session.cancel(); });
}

inlay_error* inlay_session_output(inlay_session* session, const char* name,
                                  const inlay_tensor** tensor) noexcept {
  return guarded([&] {
    const inlay_tensor*& result = cleared(tensor, "tensor");
    inlay_session::Output& output = not_null(session, "session")->output(name);
    if (!output.value) fail("output '{}' has no value, as the last run failed or there was none", name);
    result = output.result.describe(output.value->layout(), output.value->raw_ptr());
  });
}

inlay_error* inlay_session_output_shape(inlay_session* session, const char* name,
                                        const inlay_tensor** tensor) noexcept {
  return guarded([&] {
    const inlay_tensor*& result = cleared(tensor, "tensor");
    inlay_session::Output& output = not_null(session, "session")->output(name);
    const std::optional<TensorShape> shape = session->session.output_shape(name);
    if (shape) result = output.next_result.describe({*shape, output.dtype}, nullptr);
  });
}

inlay_error* inlay_session_state_count(const inlay_session* session, size_t* count) noexcept {
  return guarded([&] {
    size_t& result = cleared(count, "count");
    result = not_null(session, "session")->state_ports.size();
  });
}

inlay_error* inlay_session_state_port(const inlay_session* session, size_t index,
                                      const inlay_port** port) noexcept {
  return guarded([&] {
    const inlay_port*& result = cleared(port, "port");
    result = port_at(not_null(session, "session")->state_ports, index, "state");
  });
}

inlay_error* inlay_session_state_shape(inlay_session* session, const char* name,
                                       const inlay_tensor** tensor) noexcept {
  return guarded([&] {
    const inlay_tensor*& result = cleared(tensor, "tensor");
    const HostTensorND state = session_of(session).state(not_null(name, "name"));
    result = session->state_shapes[name].describe({state.shape(), state.dtype()}, nullptr);
  });
}

inlay_error* inlay_session_read_state(inlay_session* session, const char* name, inlay_dtype dtype, void* data,
                                      size_t bytes) noexcept {
  return guarded([&] {
    const HostTensorND state = session_of(session).state(not_null(name, "name"));
    const TensorLayout dense(state.shape(), from_c(dtype));
    if (dense.dtype != state.dtype())
      fail("the buffer for state '{}' must be {}, not {}", name, state.dtype().name(), dense.dtype.name());
    if (const size_t needed = dense.span().dist_byte(); bytes < needed) {
      throw NotEnoughMemory(fmt::format("state '{}' of the shape {} needs {} bytes, but its buffer has {}",
                                        name, dense.to_string(), needed, bytes),
                            needed);
    }
    copy_elements(borrow(data, dense), state);
  });
}

inlay_error* inlay_session_write_state(inlay_session* session, const char* name, inlay_dtype dtype,
                                       const int64_t* shape, size_t rank, const void* data,
                                       size_t bytes) noexcept {
  return guarded([&] {
    const HostTensorND value = given_tensor("state", name, dtype, shape, rank, data, bytes);
    session_of(session).set_state(name, value);
  });
}

inlay_error* inlay_session_reset_state(inlay_session* session) noexcept {
  return guarded([&] { session_of(session).reset_state(); });
}

inlay_error* inlay_session_state_length(const inlay_session* session, size_t* length) noexcept {
  return guarded([&] {
    size_t& result = cleared(length, "length");
    result = not_null(session, "session")->session.state_length();
  });
}

inlay_error* inlay_session_truncate_state(inlay_session* session, size_t length) noexcept {
  return guarded([&] { session_of(session).truncate_state(length); });
}
