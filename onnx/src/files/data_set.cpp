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

/// The number of ports if none fits.
size_t place_of(const std::string& name, size_t number, std::span<const DataSetPort> ports) {
  const auto numbered = std::ranges::find(ports, number, &DataSetPort::number);
  const auto named = std::ranges::find(ports, name, &DataSetPort::name);
  // One name may be listed twice among the outputs.
  const bool goes_by_number =
      name.empty() || named == ports.end() || (numbered != ports.end() && numbered->name == name);
  return static_cast<size_t>((goes_by_number ? numbered : named) - ports.begin());
}

std::vector<DataSetPort> ports_of(const std::vector<NamedVar>& vars, bool need_files) {
  std::vector<DataSetPort> ports;
  ports.reserve(vars.size());
  for (const NamedVar& var : vars) ports.push_back({var.name, ports.size(), need_files});
  return ports;
}

}  // namespace

std::vector<ConstantPtr> open_data_set(const fs::path& folder, const std::string& kind,
                                       std::span<const DataSetPort> ports) {
  std::vector<ConstantPtr> tensors(ports.size());
  for (const auto& [number, path] : numbered_files(folder, kind)) {
    NamedConstant tensor = open_tensor_proto(path);
    const size_t place = place_of(tensor.name, number, ports);
    if (place == ports.size())
      fail("{}: the model has no such {}; it has {}", path.string(), kind, ports.size());
    if (tensors[place])
      fail("{}: it is a second file for the {} '{}'", path.string(), kind, ports[place].name);
    tensors[place] = std::move(tensor.value);
  }
  for (size_t place = 0; place < ports.size(); ++place) {
    if (tensors[place] || !ports[place].needs_file) continue;
    fail("the data set {0} has no {1}_{2}.pb for the {1} '{3}'", folder.string(), kind, ports[place].number,
         ports[place].name);
  }
  return tensors;
}

DataSet read_data_set(const fs::path& folder, const Model& model) {
  DataSet set;
  for (const ConstantPtr& input : open_data_set(folder, "input", ports_of(model.inputs, /*need_files=*/true)))
    set.inputs.push_back(own_copy(input));
  for (const ConstantPtr& output :
       open_data_set(folder, "output", ports_of(model.outputs, /*need_files=*/false)))
    set.expected_outputs.push_back(output ? std::optional(own_copy(output)) : std::nullopt);
  return set;
}

}  // namespace inlay::onnx
