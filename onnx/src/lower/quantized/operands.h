#pragma once

// The checked inputs of quantised operators. `what` names an input in errors, as in "scale of B".

#include <string_view>

#include "lower/checked_inputs.h"
#include "lower/compose.h"

namespace inlay::onnx {

/// An input of int8 or uint8.
SymbolVar codes_input(NodeView& node, size_t index);
/// An input of the type of the input `codes`. An empty handle if it is left out.
SymbolVar zero_point_input(NodeView& node, size_t index, size_t codes, std::string_view what);

/// Whether a scale or zero point is a scalar, or a vector of one element.
bool is_per_tensor(SymbolVar parameter);
/// Such a parameter, with rank 0.
SymbolVar per_tensor(SymbolVar parameter, std::string_view what);
/// The same, or else a vector of this length, which gets `axes_after` more axes of extent 1.
SymbolVar per_axis(SymbolVar parameter, std::string_view what, const Dim& length, size_t axes_after);

/// A scale and zero point that broadcast to the tensor that they belong to.
struct Quantization {
  SymbolVar scale;
  SymbolVar zero;
};

/// The scale at `index` and the optional zero point after it, each for the whole of the tensor `name`.
Quantization per_tensor_quantization(NodeView& node, size_t index, std::string_view name);

}  // namespace inlay::onnx
