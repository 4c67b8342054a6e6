#pragma once

// The products of one step of a recurrence. They call the tiles of gathered products directly, since a step
// of a small layer takes less time than it takes to set up a general product.

#include "gathered/tiles.h"

namespace inlay::cpu {

/// A square matrix for each gate, packed as `recurrence_packing` says or in an encoding.
class GateWeights {
 public:
  GateWeights(const Packing& packing, const float* packed) : packing_(packing), packed_(packed) {}

  /// Adds `states` times the matrices from `first_gate` on to each of `sums`, whose rows lie as far apart as
  /// those of `states` and are padded to `kEncodedLanes`. Both begin at column 0. The columns that are
  /// computed begin at a multiple of `kGroupWidth`, and are at most that many.
  void add_products(const Plane& states, int64_t rows, Interval columns, int64_t first_gate,
                    std::span<float* const> sums) const;

 private:
  void add_plain(int64_t gate, gathered::Piece piece) const;
  void add_encoded(int64_t gate, gathered::Piece piece) const;

  const Packing& packing_;
  const float* packed_;
  const gathered::FloatTiles& tiles_ = gathered::FloatTiles::get();
};

/// Packs weights that are no constant, and widens them if they are halves.
void pack_gate_weights(const DeviceTensorND& weights, const Packing& packing, float* packed);

}  // namespace inlay::cpu
