#pragma once

// Products with so few columns that most lanes of a tile would idle, as in a convolution to 1 to 3 channels.
// Each sum is made in the same order as in any other product, and so has the same bits for finite weights.

#include "products/product.h"

namespace inlay::cpu {

/// For a product that is all float32.
bool is_narrow(const Product& product, const FloatSetup& setup);
void multiply_narrow(const Product& product, const FloatSetup& setup);

}  // namespace inlay::cpu
