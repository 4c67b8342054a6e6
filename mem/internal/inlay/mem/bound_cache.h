#pragma once

#include <map>
#include <string>

#include "inlay/core/dim_analysis.h"

namespace inlay::mem {

/// Remembers upper bounds, since finding one is a search and most tensors of a network share a few shapes.
class BoundCache {
 public:
  explicit BoundCache(BoundMethod method) : method_(method) {}

  /// The largest value of the factors' product, or 0 if the product is unknown or has no bound.
  int64_t of(const Dims& factors) {
    if (any_unknown(factors)) return 0;
    if (all_constant(factors)) return product(factors).value();
    const auto [entry, is_new] = bounds_.try_emplace(to_string(factors));
    if (is_new) entry->second = upper_bound(factors, method_).value_or(0);
    return entry->second;
  }

 private:
  BoundMethod method_;
  std::map<std::string, int64_t> bounds_;
};

}  // namespace inlay::mem
