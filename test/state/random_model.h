#pragma once

// Random graphs with state. Their values are small whole numbers, so that no option changes a bit.

#include <random>

#include "control/fixture.h"

namespace inlay::test {

/// Its inputs are "x" with "seq" rows, the bools "flag0" to "flag2", the int64s "count" (0 to 3) and "at",
/// which fails the run unless it is 0, and the states "past.N". Their next values are "present.N".
struct RandomModel {
  static constexpr size_t kFixedRows = 4;
  static constexpr size_t kCapacity = 9;
  static constexpr size_t kMostNewRows = 3;
  static constexpr size_t kMostBatch = 2;
  static constexpr size_t kFlags = 3;

  struct State {
    std::string input;
    std::string output;
    /// The symbol of its rows if it grows. Otherwise it has `kFixedRows`.
    std::string length;
  };

  RandomModel(Graph& graph, uint32_t seed);

  /// All tensors have these three axes, in an order that depends on the seed.
  template <class Shape, class Extent>
  Shape shape(Extent batch, Extent rows) const {
    if (row_axis == 0) return {rows, batch, Extent(columns)};
    return row_axis == 1 ? Shape{batch, rows, Extent(columns)} : Shape{batch, Extent(columns), rows};
  }

  int row_axis = 0;
  size_t columns = 0;
  /// Absent for the symbol "batch".
  std::optional<size_t> batch;
  std::vector<State> states;
  std::vector<NamedVar> inputs;
  std::vector<NamedVar> outputs;
};

}  // namespace inlay::test
