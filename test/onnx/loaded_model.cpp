#include "onnx/loaded_model.h"

#include <algorithm>

namespace inlay::test {

void LoadedModel::place_on(CompNode comp_node) {
  options().default_comp_node = comp_node;
  options().insert_copies = true;
}

AsyncExecutable& LoadedModel::compile() {
  CallerBuffers buffers;
  for (const onnx::NamedVar& output : model_.outputs) buffers.outputs.push_back(output.var);
  executable_ = graph_->compile({}, buffers);
  return *executable_;
}

std::vector<HostTensorND> LoadedModel::run(const std::vector<HostTensorND>& inputs) {
  if (!executable_) compile();
  for (size_t i = 0; i < inputs.size(); ++i) executable_->bind_input(model_.inputs.at(i).var, inputs[i]);
  for (const auto& [name, var] : model_.outputs) {
    if (const std::optional<TensorShape> shape = executable_->output_shape(var)) {
      executable_->bind_output(var, HostTensorND(CompNode::default_cpu(), *shape, var.dtype()));
    }
  }
  executable_->run();
  std::vector<HostTensorND> outputs;
  for (const onnx::NamedVar& output : model_.outputs) outputs.push_back(executable_->output(output.var));
  return outputs;
}

std::string LoadedModel::mismatches(const onnx::DataSet& set, onnx::Tolerance (*tolerance_for)(DType)) {
  const std::vector<HostTensorND> outputs = run(set.inputs);
  std::string text;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const HostTensorND& expected = set.expected_outputs[i].value();
    const onnx::Comparison result = onnx::compare(outputs[i], expected, tolerance_for(expected.dtype()));
    if (!result.matches) text += "output '" + model_.outputs[i].name + "': " + result.mismatch + ". ";
  }
  return text;
}

std::vector<std::filesystem::path> subfolders(const std::filesystem::path& folder,
                                              const std::string& prefix) {
  std::vector<std::filesystem::path> found;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with(prefix)) found.push_back(entry);
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace inlay::test
