#pragma once

// 3 x 3 convolutions by Winograd's F(2x4, 3x3): a patch of 4 x 6 inputs gives 2 x 4 results with 24 products
// for each pair of channels, where the direct way takes 72.
//
// The weights are transformed as they are used, so they take no more memory than for any convolution. Down
// the image the method is F(2, 3), in which a result depends on its own three rows alone. So a band of rows
// has the bits that it has in the whole image.

#include "products/product.h"

namespace inlay::cpu {

/// Whether it pays for a group with so many channels, and results of this height and width.
bool winograd_pays(int64_t inputs, int64_t results, int64_t height, int64_t width);

/// `first_row` is the number of the results' first row in the whole image.
void convolve_by_winograd(const Product& product, const FloatSetup& setup, int64_t first_row);

}  // namespace inlay::cpu
