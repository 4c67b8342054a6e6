#pragma once

#include "quantized_editor.h"

namespace inlay::rewrite {

/// Has a gather from an encoded table widen only the elements that it picks. False if it changes nothing.
bool gather_from_encoding(QuantizedEditor& editor, const Node& gather);

}  // namespace inlay::rewrite
