#pragma once

// Which of a schedule's weights stay in memory, and how the others reach their readers.
//
// A streamed weight passes through the window, whole or a slice at a time. The run asks for the transfers in
// their order, so a transfer's number serves as the clock:
//
//   offset
//     ^   |== 2 ==|--|                 |== 5 =...      == may be written: [start, own number]
//     |   |= 1 =|-|    |==== 4 ====|--|                -- in use:         [own number, end)
//     |   |0|---|  |== 3 ==|-|
//     +-----------------------------------> the transfer that the run has asked for

#include <cstdint>
#include <vector>

#include "inlay/core/chunk.h"
#include "inlay/core/packing.h"
#include "inlay/exec/stage_timing.h"
#include "inlay/plan/summary.h"

namespace inlay::exec {

/// How a step reads a weight that is not resident.
enum class Access : uint8_t {
  kWhole,
  /// A packed weight. The kernel is called once for each slice.
  kSlice,
  /// A plain weight. The kernel is called once for each tile of one of its operator's splits.
  kTile,
  /// A table, whose rows go straight into the step's result. It takes no part of the window.
  kLookup,
  /// A packed weight of a loop, read again for each call of its stage. All such weights of a loop share a
  /// place.
  kOnDemand,
};

/// Brings a weight, or a part of one, into the window for one input of a step.
struct Transfer {
  size_t step = 0;
  size_t input = 0;
  Access access = Access::kWhole;
  /// For `kTile`: which of the operator's splits, the weight's axis that it cuts, and the rows along it.
  uint8_t split = 0;
  uint8_t axis = 0;
  Rows rows;
  /// For a packed weight, unless it is looked up or read on demand.
  WeightSlice slice;

  size_t offset = 0;
  size_t bytes = 0;
  /// Its bytes may be written once the run has asked for transfer `start`, and are in use until it asks for
  /// `end`.
  size_t start = 0;
  size_t end = 0;
};

struct Residency {
  /// By chunk: true for a weight that is not resident. Empty if all are.
  std::vector<bool> is_streamed;
  /// In the order of their use.
  std::vector<Transfer> transfers;

  PlanSummary::Process process;
  /// What the process holds while it runs, but for the tensors outside the arenas.
  size_t planned_bytes = 0;
  /// The part of that for this plan's own tables.
  size_t table_bytes = 0;
  std::optional<size_t> limit;
  /// The part of the limit that is left for other plans' tables.
  size_t cache_bytes = 0;
  /// As it was given.
  std::optional<size_t> device_limit;

  /// Whether the plan must give up its memory before another takes its own.
  bool is_tight() const { return limit || (process.device.valid() && (device_limit || !transfers.empty())); }

  bool streams(ChunkId chunk) const { return chunk < is_streamed.size() && is_streamed[chunk]; }
};

/// Packed weights are cut at multiples of so many columns, which suits the panels of every vector target.
inline constexpr int64_t kSliceColumns = 32;

/// The room that a slice gets, which is the same whatever target it is packed for.
size_t slice_bytes(const Packing& packing, const WeightSlice& slice);
/// The smallest slice that the weight can be cut into.
WeightSlice least_slice(const Packing& packing);

/// A packed weight cut into slices of about equal size, which have at most `room` bytes if they can.
class Slicing {
 public:
  Slicing(const Packing& packing, size_t room);

  int64_t count() const;
  /// No slice is larger than slice 0.
  WeightSlice at(int64_t index) const;

 private:
  WeightSlice whole_;
  WeightSlice first_;
};

}  // namespace inlay::exec
