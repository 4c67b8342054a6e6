#include "inlay/mem/colouring.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace inlay::mem {

Colouring colour_intervals(std::span<const Buffer> buffers) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return buffers[index].lower; });

  Colouring colouring{.storage_of_buffer = std::vector<size_t>(buffers.size())};
  std::vector<int64_t>& sizes = colouring.storage_sizes;
  std::set<std::pair<int64_t, size_t>> free_by_size;
  std::set<std::pair<int64_t, size_t>> busy_until;
  for (const size_t index : order) {
    const Buffer& buffer = buffers[index];
    while (!busy_until.empty() && busy_until.begin()->first <= buffer.lower) {
      const size_t released = busy_until.extract(busy_until.begin()).value().second;
      free_by_size.emplace(sizes[released], released);
    }
    size_t storage = sizes.size();
    if (free_by_size.empty()) {
      sizes.push_back(0);
    } else {
      const auto fitting = free_by_size.lower_bound({buffer.size, 0});
      storage =
          free_by_size.extract(fitting == free_by_size.end() ? std::prev(fitting) : fitting).value().second;
    }
    sizes[storage] = std::max(sizes[storage], buffer.size);
    colouring.storage_of_buffer[index] = storage;
    busy_until.emplace(buffer.upper, storage);
  }
  return colouring;
}

}  // namespace inlay::mem
