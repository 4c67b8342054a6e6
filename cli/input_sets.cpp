#include "input_sets.h"

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "spelling.h"

namespace inlay::cli {
namespace {

/// Either half of NAME=FILE may hold an equals sign, so the longest name that fits decides.
size_t index_of_input(const std::string& assignment, const onnx::Model& model) {
  std::optional<size_t> best;
  std::vector<std::string> names;
  for (const onnx::NamedVar& input : model.inputs) {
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
std::vector<std::string> input_files(const std::vector<std::string>& assignments, const onnx::Model& model) {
  std::vector<std::string> files(model.inputs.size());
  for (const std::string& assignment : assignments) {
    const size_t index = index_of_input(assignment, model);
    const std::string& name = model.inputs[index].name;
    if (!files[index].empty()) fail("--input names '{}' twice", name);
    files[index] = assignment.substr(name.size() + 1);
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].empty()) fail("the input '{0}' has no file: add --input {0}=FILE.npy", model.inputs[i].name);
  }
  return files;
}

onnx::DataSet read_files(const std::vector<std::string>& files, const onnx::Model& model) {
  onnx::DataSet set;
  for (size_t i = 0; i < files.size(); ++i) {
    try {
      set.inputs.push_back(onnx::read_npy(files[i]));
    } catch (const Unsupported& error) {
      // It is the file that is at fault, not the model.
      fail("{}, and input '{}' must be {}", error.what(), model.inputs[i].name,
           model.inputs[i].var.dtype().name());
    }
  }
  return set;
}

HostTensorND made_up_tensor(const TensorShape& shape, DType dtype, std::mt19937& random) {
  const HostTensorND tensor(CompNode(), shape, dtype);
  // No finer than the dtype, or a value could round up to 1.
  const int bits = dtype == dtype::Float16() ? 11 : 24;
  for (size_t i = 0, count = shape.total_nr_elems(); i < count; ++i) {
    const double value = dtype.is_float() ? std::ldexp(random() >> (32 - bits), 1 - bits) - 1 : 1;
    store_real(tensor.raw_ptr() + i * dtype.size(), dtype, value);
  }
  return tensor;
}

onnx::DataSet make_up(const LoadedModel& loaded) {
  DimValues values;
  for (const auto& [name, value] : loaded.options.max_dims) values.set(name, value);
  for (const auto& [name, value] : loaded.options.fixed_dims) values.set(name, value);
  std::mt19937 random;
  onnx::DataSet set;
  for (const onnx::NamedVar& input : loaded.model.inputs) {
    const TensorShape shape = evaluate_shape(input.var.type().shape, values);
    set.inputs.push_back(made_up_tensor(shape, input.var.dtype(), random));
  }
  return set;
}

}  // namespace

std::vector<InputSet> input_sets(const RunArguments& arguments, const LoadedModel& loaded) {
  std::vector<InputSet> sets;
  for (const std::string& folder : arguments.data) {
    sets.push_back({folder, [&] { return onnx::read_data_set(folder, loaded.model); }});
  }
  if (!arguments.inputs.empty()) {
    const std::vector<std::string> files = input_files(arguments.inputs, loaded.model);
    sets.push_back({fmt::to_string(fmt::join(files, ", ")),
                    [files, &loaded] { return read_files(files, loaded.model); }});
  }
  if (sets.empty()) {
    loaded.require_all_dims();
    sets.push_back({"made-up inputs", [&] { return make_up(loaded); }});
  }
  return sets;
}

}  // namespace inlay::cli
