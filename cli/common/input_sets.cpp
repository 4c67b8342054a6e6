#include "common/input_sets.h"

#include <fmt/format.h>

#include "common/made_up_tensor.h"
#include "common/spelling.h"
#include "inlay/core/dim_analysis.h"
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

/// The file of each input, in the model's order.
std::vector<std::string> input_files(const std::vector<std::string>& assignments, Ports inputs) {
  std::vector<std::string> files(inputs.size());
  for (const std::string& assignment : assignments) {
    const size_t index = index_of_input(assignment, inputs);
    const std::string& name = inputs[index].name;
    if (!files[index].empty()) fail("--input names '{}' twice", name);
    files[index] = assignment.substr(name.size() + 1);
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].empty()) fail("the input '{0}' has no file: add --input {0}=FILE.npy", inputs[i].name);
  }
  return files;
}

RunData read_files(const std::vector<std::string>& files, Ports inputs) {
  RunData set;
  for (size_t i = 0; i < files.size(); ++i) {
    try {
      set.inputs.push_back(tensor_io::read_npy(files[i], inputs[i].dtype));
    } catch (const Unsupported& error) {
      // It is the file that is at fault, not the model.
      fail("{}, and input '{}' must be {}", error.what(), inputs[i].name, inputs[i].dtype.name());
    }
  }
  return set;
}

RunData make_up(const DimSettings& dims, Ports inputs) {
  DimValues values;
  for (const auto& [name, value] : dims) values.set(name, value);
  std::mt19937 random;
  RunData set;
  for (const Session::Port& input : inputs) {
    set.inputs.push_back(made_up_tensor(evaluate_shape(input.shape, values), input.dtype, random));
  }
  return set;
}

}  // namespace

InputSet set_from_npy_files(const std::vector<std::string>& assignments, Ports inputs) {
  const std::vector<std::string> files = input_files(assignments, inputs);
  return {fmt::to_string(fmt::join(files, ", ")), [=] { return read_files(files, inputs); }};
}

InputSet made_up_set(const DimSettings& dims, Ports inputs) {
  return {"made-up inputs", [=] { return make_up(dims, inputs); }};
}

}  // namespace inlay::cli
