#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay {

/// How `opr::Split::make(input, options, config)` cuts an axis into consecutive parts, which are views.
/// A negative axis counts from the end. The config may name one comp node for all parts or one for each;
/// a part for another comp node than the input's is a copy.
struct Split::Options {
  /// From the axis's extent to the parts' sizes. It may be called many times, and from any thread.
  using callback_t = std::function<std::vector<size_t>(size_t extent)>;

  /// Sizes that differ by 1 at most, the larger ones first.
  static Options make_average(int axis, size_t nr_part);
  /// Each size is an integer var of one element. Their sum must be the axis's extent.
  static Options make_partition(int axis, const SymbolVarArray& partition);
  /// The sizes become constants in the graph of `input`.
  static Options make_partition(SymbolVar input, int axis, const std::vector<size_t>& partition);
  /// The parts of a symbolic extent are dynamic, since only the run can ask `callback`.
  static Options make_callback(int axis, size_t nr_part, callback_t callback);

  int axis = 0;
  size_t nr_part = 0;
  /// At most one of these two is set.
  SymbolVarArray partition;
  callback_t callback;
};

namespace opr {
using inlay::Split;
}  // namespace opr

}  // namespace inlay
