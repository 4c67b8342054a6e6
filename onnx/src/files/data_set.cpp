#include <algorithm>
#include <map>

#include "inlay/core/fail.h"
#include "inlay/onnx/stored_data_set.h"
#include "inlay/tensor_io/text_cursor.h"

namespace inlay::onnx {
namespace {

namespace fs = std::filesystem;

/// The files called KIND_K.pb, by K.
std::map<size_t, fs::path> numbered_files(const fs::path& folder, const std::string& kind) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail("the data set {} cannot be read: {}", folder.string(), error.message());
  std::map<size_t, fs::path> files;
  for (const fs::path& path : entries) {
    const std::string name = path.filename().string();
    TextCursor text(name);
    const int64_t number = text.take(kind + "_") ? text.take_integer().value_or(-1) : -1;
    if (number >= 0 && text.take(".pb") && text.at_end()) files[static_cast<size_t>(number)] = path;
  }
  return files;
}

size_t place_of(const std::string& name, size_t number, const std::vector<NamedVar>& vars) {
  // One name may be listed twice among the outputs.
  if (number < vars.size() && vars[number].name == name) return number;
  const auto named = std::ranges::find(vars, name, &NamedVar::name);
  return named == vars.end() ? number : static_cast<size_t>(named - vars.begin());
}

std::vector<ConstantPtr> open_tensors(const fs::path& folder, const std::string& kind,
                                      const std::vector<NamedVar>& vars) {
  std::vector<ConstantPtr> tensors(vars.size());
  for (const auto& [number, path] : numbered_files(folder, kind)) {
    NamedConstant tensor = open_tensor_proto(path);
    const size_t place = place_of(tensor.name, number, vars);
    if (place >= vars.size())
      fail("{}: the model has no such {}; it has {}", path.string(), kind, vars.size());
    if (tensors[place])
      fail("{}: it is a second file for the {} '{}'", path.string(), kind, vars[place].name);
    tensors[place] = std::move(tensor.value);
  }
  return tensors;
}

}  // namespace

StoredDataSet open_data_set(const fs::path& folder, const Model& model) {
  StoredDataSet set;
  for (const ConstantPtr& input : open_tensors(folder, "input", model.inputs)) {
    const size_t number = set.inputs.size();
    if (!input) {
      fail("the data set {} has no input_{}.pb for the input '{}'", folder.string(), number,
           model.inputs[number].name);
    }
    set.inputs.push_back(own_copy(input));
  }
  set.expected_outputs = open_tensors(folder, "output", model.outputs);
  return set;
}

DataSet read_data_set(const fs::path& folder, const Model& model) {
  StoredDataSet stored = open_data_set(folder, model);
  DataSet set{std::move(stored.inputs)};
  for (const ConstantPtr& output : stored.expected_outputs)
    set.expected_outputs.push_back(output ? std::optional(own_copy(output)) : std::nullopt);
  return set;
}

}  // namespace inlay::onnx
