#pragma once

#include "quantized_editor.h"

namespace inlay::rewrite {

/// Whether the node is a float matrix product whose left factor is constant weights, and whose right is not.
bool has_left_weights(const Program& program, const Node& node);

/// Kernels read only a right factor in its encoding. So where such left weights W are encoded, this computes
/// W x as the transpose of x' W'.
void move_weights_right(QuantizedEditor& editor, const Node& product);

}  // namespace inlay::rewrite
