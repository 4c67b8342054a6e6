#pragma once

#include "problem.h"
#include "random.h"

namespace inlay::mem {

/// Which items go first. No one ordering suits every problem, so the solvers rotate through them.
enum class Ordering {
  kArea,
  kWidth,
  kSize,
  kLoad,  ///< Those that meet the fullest section, then by area.
  kStart,
  kEnd,
};
constexpr int kOrderingCount = 6;

/// A priority for each item, the highest first, on a scale where 1 is worth a factor of two.
std::vector<double> priorities(const Problem& problem, Ordering ordering);

/// Adds up to `amount` to each priority.
void add_noise(std::vector<double>& priorities, double amount, Random& random);

/// The indices below `count`, by rising key.
template <class Key>
Order least_first(int count, Key key) {
  std::vector<std::pair<decltype(key(0)), int>> keyed;
  keyed.reserve(count);
  for (int i = 0; i < count; ++i) keyed.emplace_back(key(i), i);
  std::sort(keyed.begin(), keyed.end());
  Order order;
  order.reserve(count);
  for (const auto& entry : keyed) order.push_back(entry.second);
  return order;
}

}  // namespace inlay::mem
