#include "data_sets.h"

#include <algorithm>

#include "inlay/onnx/stored_data_set.h"

namespace inlay::cli {
namespace {

using Ports = std::vector<onnx::DataSetPort>;

/// The session's inputs, then its states.
Ports input_ports(const Session& session) {
  Ports ports;
  for (const Session::Port& input : session.inputs()) ports.push_back({input.name, input.number, true});
  for (const Session::Port& state : session.states()) ports.push_back({state.name, state.number, false});
  return ports;
}

/// The session's outputs, then those that are state, which have the numbers that are left.
Ports output_ports(const Session& session, const onnx::Model* model) {
  Ports ports;
  for (const Session::Port& output : session.outputs()) ports.push_back({output.name, output.number});
  const size_t count = model ? model->outputs.size() : ports.size() + session.states().size();
  for (size_t number = 0; number < count; ++number) {
    if (std::ranges::count(session.outputs(), number, &Session::Port::number) == 0)
      ports.push_back({model ? model->outputs[number].name : "", number});
  }
  return ports;
}

RunData read_folder(const std::string& folder, const Session& session, const onnx::Model* model) {
  const Ports ports = input_ports(session);
  const std::vector<ConstantPtr> inputs = onnx::open_data_set(folder, "input", ports);
  RunData set;
  for (size_t place = 0; place < ports.size(); ++place) {
    if (place < session.inputs().size()) {
      set.inputs.push_back(onnx::own_copy(inputs[place]));
    } else if (inputs[place]) {
      set.states[ports[place].name] = std::bind_front(onnx::own_copy, inputs[place]);
    }
  }
  set.expected_outputs = onnx::open_data_set(folder, "output", output_ports(session, model));
  set.expected_outputs.resize(session.outputs().size());
  return set;
}

}  // namespace

InputSet set_from_folder(const std::string& folder, const Session& session, const onnx::Model* model) {
  return {folder, [folder, &session, model] { return read_folder(folder, session, model); }};
}

}  // namespace inlay::cli
