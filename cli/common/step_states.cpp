#include "common/step_states.h"

#include "common/made_up_tensor.h"

namespace inlay::cli {

GrowingStates growing_states(Session& session) {
  GrowingStates growing;
  for (const Session::Port& state : session.states()) {
    // A state starts empty along the axis on which it grows.
    const TensorShape first = session.state(state.name).shape();
    for (size_t axis = 0; axis < first.ndim; ++axis) {
      if (first[axis] == 0 && !state.shape[axis].is_constant())
        growing.insert_or_assign(state.name, state.shape[axis]);
    }
  }
  return growing;
}

StateReaders begin_step(Session& session, const StateReaders& given, const GrowingStates& growing,
                        bool is_first) {
  // Zeros then take their shape from this set's inputs, not from the last step.
  if (given.size() == session.states().size()) session.reset_state();
  StateReaders written;
  for (const auto& [name, read] : given) {
    const HostTensorND value = read();
    if (value.empty() && !growing.contains(name)) continue;
    session.set_state(name, value);
    written.emplace(name, read);
  }
  StateReaders zeros;
  for (const Session::Port& state : session.states()) {
    if (written.contains(state.name) || !(is_first || given.contains(state.name))) continue;
    zeros[state.name] =
        std::bind_front(repeated_zero, TensorShape(session.state(state.name).shape()), state.dtype);
  }
  if (!is_first) write_states(session, zeros);
  written.merge(zeros);
  return written;
}

void write_states(Session& session, const StateReaders& states) {
  for (const auto& [name, read] : states) session.set_state(name, read());
}

}  // namespace inlay::cli
