#pragma once

// What is known of a var before a run. Each question walks the var's ancestors, and needs no compile.

#include "inlay/core/graph.h"

namespace inlay {

/// Whether the shape follows from constants and the inputs' shapes.
bool is_static_var_shape(const VarNode* var);
/// Whether the value does. The contents of an input never count as known.
bool is_static_var_value(const VarNode* var);

/// Whether the shape is the same in every run, whatever shapes the inputs are given.
bool is_const_var_shape(const VarNode* var);
/// Whether the value is.
bool is_const_var_value(const VarNode* var);

}  // namespace inlay
