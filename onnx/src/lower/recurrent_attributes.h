#pragma once

#include <vector>

#include "inlay/opr/recurrence_op.h"
#include "lower/node_view.h"

namespace inlay::onnx {

/// What a recurrent node's attributes say of each of its directions. `has_lengths` and an LSTM's `has_vector`
/// are left to the caller.
std::vector<opr::RecurrenceOp::Param> recurrent_directions(NodeView& node, opr::RecurrenceOp::Cell cell);

}  // namespace inlay::onnx
