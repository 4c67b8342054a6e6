#pragma once

// Fits the streamed weights of each step into a window of a given size.

#include "weight_reads.h"

namespace inlay::exec {

/// While one part is used, the window should have room for the next ones to arrive.
inline constexpr size_t kPartsInWindow = 3;

/// How one step gets its streamed weights.
struct StepLayout {
  /// By read.
  std::vector<Access> accesses;
  /// Of the weights that come whole.
  size_t whole_bytes = 0;
  /// For the parts that one call of the kernel reads: the most that they may take, and what they do take.
  size_t room = 0;
  size_t part_bytes = 0;
  int64_t calls = 1;
  size_t transfers = 0;
  /// By read, the estimated time that it adds to a run.
  std::vector<double> nanoseconds;
};

/// The reads are those of one step.
size_t least_window(std::span<const WeightRead> reads);
StepLayout lay_out_step(const Plan& plan, const WeightUse& use, std::span<const WeightRead> reads,
                        size_t window);

/// Calls `visit` with the reads of each step in turn.
template <class Visit>
void for_each_step(std::span<const WeightRead> reads, const Visit& visit) {
  for (size_t first = 0, end = 1; first < reads.size(); first = end++) {
    while (end < reads.size() && reads[end].step == reads[first].step) ++end;
    visit(reads.subspan(first, end - first));
  }
}

/// Gives each of the reads its transfers, and those their places and lifetimes.
std::vector<Transfer> list_transfers(const Plan& plan, const WeightUse& use,
                                     std::span<const WeightRead> reads, size_t window);

}  // namespace inlay::exec
