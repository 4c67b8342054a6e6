#pragma once

#include "problem.h"

namespace inlay::mem {

/// Items that can be packed apart from all others, on top of `base`. Each `source` indexes the whole.
struct Part {
  Problem problem;
  int64_t base = 0;
};

struct Split {
  /// The offsets of the items that are in no part.
  Offsets offsets;
  std::vector<Part> parts;
};

/// Cuts a problem at the times that no item spans, and puts an item that spans all the others of its run
/// under them, again and again. Neither move makes the best placement any higher.
Split split_into_parts(const Problem& whole);

}  // namespace inlay::mem
