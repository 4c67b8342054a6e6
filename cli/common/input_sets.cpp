#include "common/input_sets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "common/spelling.h"
#include "inlay/core/fail.h"
#include "inlay/tensor_io/npy.h"

namespace inlay::cli {
namespace {

using Ports = std::span<const Session::Port>;

/// Either half of NAME=FILE may hold an equals sign, so the longest name that fits decides.
size_t index_of_input(const std::string& assignment, Ports inputs) {
  std::optional<size_t> best;
  std::vector<std::string> names;
  for (const Session::Port& input : inputs) {
    const bool is_longer = !best || input.name.size() > names[*best].size();
    if (is_longer && assignment.starts_with(input.name + '=')) best = names.size();
    names.push_back(input.name);
  }
  if (names.empty()) fail("--input {}: the model has no inputs", assignment);
  if (best) return *best;
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos)
    fail("--input {0}: expected NAME=FILE.npy, as in --input {1}={0}", assignment, names[0]);
  const std::string name = assignment.substr(0, equals);
  fail("--input: the model has no input '{}'; {}", name, suggest(name, names, "it has"));
}

/// The file of each input and state that has one, by name.
using Files = std::map<std::string, std::string>;

Files input_files(const std::vector<std::string>& assignments, Ports ports) {
  Files files;
  for (const std::string& assignment : assignments) {
    const std::string& name = ports[index_of_input(assignment, ports)].name;
    const std::string file = assignment.substr(name.size() + 1);
    if (file.empty()) fail("--input {}: expected a file's name after the =", assignment);
    if (!files.emplace(name, file).second) fail("--input names '{}' twice", name);
  }
  return files;
}

HostTensorND read_file(const std::string& file, const Session::Port& input) try {
  return tensor_io::read_npy(file, input.dtype);
} catch (const Unsupported& error) {
  // It is the file that is at fault, not the model.
  fail("{}, and input '{}' must be {}", error.what(), input.name, input.dtype.name());
}

RunData read_files(const Files& files, const Session& session) {
  RunData set;
  for (const Session::Port& input : session.inputs())
    set.inputs.push_back(read_file(files.at(input.name), input));
  for (const Session::Port& state : session.states()) {
    if (files.contains(state.name))
      set.states[state.name] = [file = files.at(state.name), &state] { return read_file(file, state); };
  }
  return set;
}

}  // namespace

InputSet set_from_npy_files(const std::vector<std::string>& assignments, const Session& session) {
  std::vector<Session::Port> ports = session.inputs();
  ports.insert(ports.end(), session.states().begin(), session.states().end());
  const Files files = input_files(assignments, ports);
  for (const Session::Port& input : session.inputs()) {
    if (!files.contains(input.name))
      fail("the input '{0}' has no file: add --input {0}=FILE.npy", input.name);
  }
  std::vector<std::string> source;
  for (const Session::Port& port : ports) {
    if (files.contains(port.name)) source.push_back(files.at(port.name));
  }
  return {fmt::to_string(fmt::join(source, ", ")), [files, &session] { return read_files(files, session); }};
}

}  // namespace inlay::cli
