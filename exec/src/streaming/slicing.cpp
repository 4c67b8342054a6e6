#include <algorithm>
#include <numeric>

#include "inlay/exec/residency.h"

namespace inlay::exec {
namespace {

int64_t divide_up(int64_t value, int64_t divisor) { return divide_down(value + divisor - 1, divisor); }

/// The size of the parts if `total` is cut evenly into as few as hold `most` each.
int64_t even_size(int64_t total, int64_t most) {
  return divide_up(total, divide_up(total, std::max<int64_t>(most, 1)));
}

}  // namespace

size_t slice_bytes(const Packing& packing, const WeightSlice& slice) {
  if (packing.is_encoded()) return packing.of_slice(slice).layout().span().dist_byte();
  constexpr int64_t kMostLanes = 16;
  const int64_t lanes =
      packing.lanes == 1 && packing.panel_width == packing.columns ? 1 : std::lcm(packing.lanes, kMostLanes);
  return static_cast<size_t>(slice.matrices * packing.tap_count() * packing.channels *
                             divide_up(slice.columns, lanes) * lanes) *
         sizeof(float);
}

WeightSlice least_slice(const Packing& packing) {
  return {.columns = std::min(packing.columns, std::lcm(packing.panel_width, kSliceColumns))};
}

Slicing::Slicing(const Packing& packing, size_t room)
    : whole_(packing.whole()), first_{.columns = packing.columns} {
  const auto fitting = [&](const WeightSlice& part) {
    return static_cast<int64_t>(room / slice_bytes(packing, part));
  };
  if (fitting(first_) > 0) {
    first_.matrices = even_size(whole_.matrices, fitting(first_));
    return;
  }
  WeightSlice unit = least_slice(packing);
  // A product's kernel works on blocks of two such units.
  if (fitting(unit) >= 2) unit.columns *= 2;
  first_.columns = std::min(even_size(divide_up(whole_.columns, unit.columns), fitting(unit)) * unit.columns,
                            whole_.columns);
}

int64_t Slicing::count() const {
  return divide_up(whole_.matrices, first_.matrices) * divide_up(whole_.columns, first_.columns);
}

WeightSlice Slicing::at(int64_t index) const {
  const int64_t in_matrix = divide_up(whole_.columns, first_.columns);
  const int64_t matrix = index / in_matrix * first_.matrices;
  const int64_t column = index % in_matrix * first_.columns;
  return {matrix, std::min(first_.matrices, whole_.matrices - matrix), column,
          std::min(first_.columns, whole_.columns - column)};
}

}  // namespace inlay::exec
