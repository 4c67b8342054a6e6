#pragma once

#include "inlay/core/kernel.h"

namespace inlay::rewrite {

/// The constants side by side on `axis`, read in pieces. The result is encoded if all of them are, with codes
/// of one dtype. At least one is not empty.
ConstantPtr concatenated(std::vector<ConstantPtr> inputs, size_t axis, const Backend& cpu);

}  // namespace inlay::rewrite
