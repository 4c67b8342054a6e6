#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/settings.h"
#include "inlay/exec/session.h"

namespace inlay::cli {

/// One run's tensors, in the order of the session's inputs and outputs.
struct RunData {
  std::vector<HostTensorND> inputs;
  /// Empty, or null for each output that is not compared.
  std::vector<ConstantPtr> expected_outputs;
};

/// One run's data, which takes memory only once it is read.
struct InputSet {
  /// Where it comes from, for messages.
  std::string source;
  std::function<RunData()> read;
};

// Both sets refer to `inputs`.

/// From the NAME=FILE of each --input.
InputSet set_from_npy_files(const std::vector<std::string>& assignments,
                            std::span<const Session::Port> inputs);
/// The same values each time. `dims` has every symbol of the inputs.
InputSet made_up_set(const DimSettings& dims, std::span<const Session::Port> inputs);

}  // namespace inlay::cli
