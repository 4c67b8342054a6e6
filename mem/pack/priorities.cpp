#include "priorities.h"

#include <cmath>

namespace inlay::mem {
namespace {

/// Linear between powers of two. Unlike std::log2, it rounds the same way in every library.
double rough_log2(double value) {
  int exponent = 0;
  const double mantissa = std::frexp(value, &exponent);
  return exponent + 2 * mantissa;
}

/// For each item, the load of its fullest section as a share of the peak.
std::vector<double> load_shares(const Problem& problem) {
  const size_t leaves = problem.sections;
  std::vector<int64_t> tree(2 * leaves);
  std::ranges::copy(problem.loads(), tree.begin() + problem.sections);
  for (size_t node = leaves - 1; node > 0; --node) tree[node] = std::max(tree[2 * node], tree[2 * node + 1]);
  std::vector<double> shares;
  for (const Item& item : problem.items) {
    int64_t load = 0;
    for (size_t left = leaves + item.span.first, right = leaves + item.span.last; left < right;
         left = (left + 1) / 2, right /= 2) {
      load = std::max({load, tree[left], tree[right - 1]});
    }
    shares.push_back(static_cast<double>(load) / static_cast<double>(tree[1]));
  }
  return shares;
}

}  // namespace

std::vector<double> priorities(const Problem& problem, Ordering ordering) {
  constexpr double kTieBreak = 0.01;
  constexpr double kPerPeakLoad = 150;
  std::vector<double> result =
      ordering == Ordering::kLoad ? load_shares(problem) : std::vector<double>(problem.size());
  for (int i = 0; i < problem.size(); ++i) {
    const Item& item = problem.items[i];
    const double width = rough_log2(item.span.width());
    const double size = rough_log2(static_cast<double>(item.size));
    const double by_width = width + kTieBreak * size;
    switch (ordering) {
      case Ordering::kArea: result[i] = width + size; break;
      case Ordering::kWidth: result[i] = by_width; break;
      case Ordering::kSize: result[i] = size + kTieBreak * width; break;
      case Ordering::kLoad: result[i] = kPerPeakLoad * result[i] + width + size; break;
      case Ordering::kStart: result[i] = kTieBreak * by_width - item.span.first; break;
      case Ordering::kEnd: result[i] = kTieBreak * by_width + item.span.last; break;
    }
  }
  return result;
}

void add_noise(std::vector<double>& priorities, double amount, Random& random) {
  for (double& priority : priorities) priority += amount * random.fraction();
}

}  // namespace inlay::mem
