#pragma once

#include <functional>
#include <string>
#include <vector>

#include "inlay/onnx/tensor_files.h"
#include "loaded_model.h"

namespace inlay::cli {

/// One run's inputs, which take memory only once they are read.
struct InputSet {
  /// Where they come from, for messages.
  std::string source;
  std::function<onnx::DataSet()> read;
};

/// Each --data folder, then the --input files as one more set; without either, one made-up set.
/// The sets refer to both arguments.
std::vector<InputSet> input_sets(const RunArguments& arguments, const LoadedModel& loaded);

}  // namespace inlay::cli
