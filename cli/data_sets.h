#pragma once

#include "common/input_sets.h"
#include "inlay/onnx/import.h"

namespace inlay::cli {

/// The set in a folder of --data. `model` tells the names of the outputs that are state, and is null for a
/// saved plan, which knows only their numbers. The set refers to `session` and `model`.
InputSet set_from_folder(const std::string& folder, const Session& session, const onnx::Model* model);

}  // namespace inlay::cli
