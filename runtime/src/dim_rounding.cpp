#include "dim_rounding.h"

#include <algorithm>
#include <bit>

#include "inlay/exec/dim_rule.h"

namespace inlay {
namespace {

constexpr size_t kMostRefusedKeys = 256;
/// Up to here a range would hold a single value, or one that broadcasts.
constexpr int64_t kMostExactValue = 2;

}  // namespace

void DimRounding::round(Key& key) {
  if (dims_.empty()) return;
  const std::lock_guard lock(mutex_);
  if (first_.empty()) first_ = key;
  rounded_ = key;
  for (size_t i = 1; i <= dims_.size(); ++i) {
    if (key[i] != first_[i] && key[i] > kMostExactValue && key[i] <= INT64_MAX / 2)
      rounded_[i] = -static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(key[i])));
  }
  if (std::ranges::count(refused_, rounded_) == 0) key = rounded_;
}

bool DimRounding::is_rounded(const Key& key) {
  return std::ranges::any_of(key, [](int64_t entry) { return entry < 0; });
}

void DimRounding::widen(const Key& key, const GraphOptions& options, plan::ShapeChoice& choice) const {
  for (size_t i = 0; i < dims_.size(); ++i) {
    const int64_t most = -key[i + 1];
    if (most <= 0) continue;
    const std::string& name = dims_[i];
    const int64_t least = std::max(most / 2 + 1, exec::DimRule(name, options).lowest());
    choice.symbols[name] =
        exec::DimRule(name, {{name, least}}, {{name, most}}, options.dim_multiples).symbol();
  }
}

void DimRounding::refuse(const Key& key) {
  const std::lock_guard lock(mutex_);
  if (refused_.size() == kMostRefusedKeys) refused_.pop_front();
  refused_.push_back(key);
}

}  // namespace inlay
