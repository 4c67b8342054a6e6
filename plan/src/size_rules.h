#pragma once

#include "inlay/mem/footprint.h"
#include "inlay/plan/options.h"

namespace inlay::plan {

/// The options that decide what a chunk costs.
inline mem::SizeRules size_rules(const GraphOptions& options) {
  return {.alignment = options.alignment, .bound_method = options.bound_method};
}

}  // namespace inlay::plan
