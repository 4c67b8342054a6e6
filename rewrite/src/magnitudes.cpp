#include "magnitudes.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "inlay/core/constant_pieces.h"
#include "inlay/core/elements.h"

namespace inlay::rewrite {

Magnitudes Magnitudes::of(const ConstantPtr& factors) {
  const size_t count = factors->layout().total_nr_elems();
  const ConstantPtr flat = reshaped(factors, {count});
  Magnitudes found{HUGE_VAL, 0};
  for (size_t first = 0; first < count; first += kPieceElements) {
    const size_t length = std::min<size_t>(count - first, kPieceElements);
    const std::optional<HostTensorND> piece = try_load(*viewed(flat, AxisView{{{0, first}}}, {length}));
    for (size_t i = 0; piece && i < length; ++i) {
      const double value = std::abs(load_real(piece->raw_ptr() + i * piece->dtype().size(), piece->dtype()));
      if (value != 0 && std::isfinite(value))
        found = {std::min(found.least, value), std::max(found.most, value)};
    }
  }
  return found.most == 0 ? Magnitudes() : found;
}

bool Magnitudes::is_normal_float(double magnitude) {
  return magnitude >= std::numeric_limits<float>::min() && magnitude <= std::numeric_limits<float>::max();
}

}  // namespace inlay::rewrite
