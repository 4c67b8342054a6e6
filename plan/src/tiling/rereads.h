#pragma once

#include <cstddef>

namespace inlay::plan {

/// The weights that a loop reads for each tile. Streamed ones come from their file each time, unless the
/// window holds them for all the loop's turns.
struct Rereads {
  size_t weight_bytes = 0;
  /// Over all turns, without the first reading of each weight.
  double total_bytes = 0;

  /// What is read from the file again if so many bytes can be held.
  double beyond(double held_bytes) const {
    const auto all = static_cast<double>(weight_bytes);
    return all <= held_bytes || all == 0 ? 0 : total_bytes * (1 - held_bytes / all);
  }
};

}  // namespace inlay::plan
