#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "inlay/exec/session.h"

namespace inlay::cli {

/// The states that a set gives, by name. A tensor is read when it is written and is then dropped, so that no
/// copy of a whole cache is held.
using StateReaders = std::map<std::string, std::function<HostTensorND()>>;

/// One run's tensors, in the order of the session's inputs and outputs.
struct RunData {
  std::vector<HostTensorND> inputs;
  /// Empty, or null for each output that is not compared.
  std::vector<ConstantPtr> expected_outputs;
  StateReaders states;
};

/// One run's data, which takes memory only once it is read.
struct InputSet {
  /// Where it comes from, for messages.
  std::string source;
  std::function<RunData()> read;
};

/// From the NAME=FILE of each --input, which may also name a state. The set refers to `session`.
InputSet set_from_npy_files(const std::vector<std::string>& assignments, const Session& session);

}  // namespace inlay::cli
