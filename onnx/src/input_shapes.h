#pragma once

#include <span>
#include <vector>

#include "description.h"
#include "inlay/core/dim.h"

namespace inlay::onnx {

/// The symbolic shape of each input; empty for one that declares none. A dim's name is a symbol, unless it
/// is arithmetic on the names of other dims, like "past + seq". A dim without a name gets one like
/// "image[0]".
std::vector<Dims> input_shapes(std::span<const Declaration> inputs);

}  // namespace inlay::onnx
