#include "window_layout.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace inlay::exec {
namespace {

constexpr size_t kAlignment = 64;
constexpr double kRereadNanoseconds = 1.0 / 18;
/// Parts are not cut below this size just so that several fit the window: for a large model, the list of
/// their transfers would take more memory than a larger window does.
constexpr size_t kSmallPartBytes = 256 << 10;

size_t aligned(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

Packing packing_of(const Plan& plan, const WeightRead& read) {
  return plan.schedule.weights[plan.weight_in(read.chunk).value()].packing.value();
}

/// The bytes that these rows of each tiled weight take together.
size_t tile_bytes(std::span<const WeightRead> reads, int64_t rows) {
  size_t bytes = 0;
  for (const WeightRead& read : reads)
    bytes += read.access == Access::kTile ? aligned(read.unit_bytes * rows) : 0;
  return bytes;
}

size_t least_part(std::span<const WeightRead> reads) {
  size_t bytes = tile_bytes(reads, 1);
  for (const WeightRead& read : reads) {
    if (read.access == Access::kSlice || read.access == Access::kOnDemand)
      bytes = std::max(bytes, aligned(read.unit_bytes));
  }
  return bytes;
}

size_t bytes_with(std::span<const WeightRead> reads, Access access) {
  size_t bytes = 0;
  for (const WeightRead& read : reads) bytes += read.access == access ? aligned(read.bytes) : 0;
  return bytes;
}

/// A loop holds for all its turns those weights that fit, and first those that it reads most often.
void hold_for_loop(std::span<const WeightRead> reads, size_t window, StepLayout& layout) {
  const bool holds_all = layout.whole_bytes + bytes_with(reads, Access::kOnDemand) <= window;
  layout.part_bytes = holds_all ? 0
                                : std::max(least_part(reads), std::min((window - layout.whole_bytes) / 8,
                                                                       WeightCosts().largest_part) /
                                                                  kAlignment * kAlignment);
  std::vector<size_t> order(reads.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return reads[i].count; });
  for (const size_t i : order) {
    const size_t bytes = aligned(reads[i].bytes);
    if (reads[i].access != Access::kOnDemand || layout.whole_bytes + bytes + layout.part_bytes > window)
      continue;
    layout.accesses[i] = Access::kWhole;
    layout.whole_bytes += bytes;
  }
  // What no weight could use goes to the slices.
  const size_t left = std::min(window - layout.whole_bytes, WeightCosts().largest_part);
  if (!holds_all) layout.part_bytes = std::max(layout.part_bytes, left / kAlignment * kAlignment);
}

void cut_into_parts(const Plan& plan, const WeightUse& use, std::span<const WeightRead> reads, size_t window,
                    StepLayout& layout) {
  const auto cut = std::ranges::find_if(reads, [](const WeightRead& read) {
    return read.access == Access::kSlice || read.access == Access::kTile;
  });
  if (cut == reads.end()) return;
  const size_t left = window - layout.whole_bytes;
  const size_t share = std::max(left / kPartsInWindow, std::min(left, kSmallPartBytes));
  const size_t room = std::max(least_part(reads), std::min(share, use.costs[cut->chunk].largest_part));
  layout.room = room;
  if (cut->access == Access::kSlice) {
    const Packing packing = packing_of(plan, *cut);
    const Slicing slicing(packing, room);
    layout.calls = slicing.count();
    layout.part_bytes = aligned(slice_bytes(packing, slicing.at(0)));
  } else {
    const auto most_rows = static_cast<int64_t>(room / tile_bytes(reads, kAlignment) * kAlignment);
    const int64_t rows = std::max(most_rows, static_cast<int64_t>(room / tile_bytes(reads, 1)));
    layout.calls = (cut->count + rows - 1) / rows;
    layout.part_bytes = tile_bytes(reads, (cut->count + layout.calls - 1) / layout.calls);
  }
  if (layout.calls > 1) return;
  std::ranges::replace(layout.accesses, cut->access, Access::kWhole);
  layout.whole_bytes += std::exchange(layout.part_bytes, 0);
}

/// Hands out the window's bytes as a ring, so that each transfer replaces the oldest ones.
class Ring {
 public:
  explicit Ring(size_t window) : window_(window) {}

  /// Places what a step holds throughout, so that there is room for its parts beside it.
  size_t pin(size_t bytes, size_t part_bytes) {
    const bool fits =
        cursor_ + bytes <= window_ && std::max(cursor_, window_ - cursor_ - bytes) >= part_bytes;
    pinned_ = fits ? cursor_ : 0;
    cursor_ = pinned_end_ = pinned_ + bytes;
    return pinned_;
  }

  size_t place(size_t bytes) {
    const auto meets_pinned = [&] {
      return cursor_ < pinned_end_ && pinned_ < std::min(cursor_ + bytes, pinned_end_);
    };
    while (cursor_ + bytes > window_ || meets_pinned()) cursor_ = meets_pinned() ? pinned_end_ : 0;
    return std::exchange(cursor_, cursor_ + bytes);
  }

  /// Notes who has the bytes, and returns when the last who had any of them is done.
  size_t occupy(size_t offset, size_t bytes, size_t end) {
    size_t start = 0;
    auto entry = occupants_.upper_bound(offset);
    while (entry != occupants_.end() && entry->second.offset < offset + bytes) {
      const auto [limit, old] = *entry;
      start = std::max(start, old.end);
      entry = limit > offset + bytes ? occupants_.end() : occupants_.erase(entry);
      if (limit > offset + bytes) occupants_[limit].offset = offset + bytes;
      if (old.offset < offset) occupants_[offset] = old;
    }
    occupants_[offset + bytes] = {offset, end};
    return start;
  }

 private:
  struct Occupant {
    size_t offset;
    size_t end;
  };

  size_t window_;
  size_t cursor_ = 0;
  size_t pinned_ = 0;
  size_t pinned_end_ = 0;
  /// By the offsets at which they end.
  std::map<size_t, Occupant> occupants_;
};

class TransferLister {
 public:
  TransferLister(const Plan& plan, size_t window, size_t count) : plan_(plan), ring_(window) {
    transfers_.reserve(count);
  }

  void add(std::span<const WeightRead> reads, const StepLayout& layout) {
    const size_t end = transfers_.size() + layout.transfers;
    size_t offset = ring_.pin(layout.whole_bytes, layout.part_bytes);
    std::optional<Transfer> shared;
    for (size_t i = 0; i < reads.size(); ++i) {
      const WeightRead& read = reads[i];
      Transfer transfer{.step = read.step, .input = read.input, .access = layout.accesses[i], .end = end};
      if (transfer.access == Access::kWhole) {
        if (is_packed(read)) transfer.slice = packing_of(plan_, read).whole();
        append(transfer, std::exchange(offset, offset + aligned(read.bytes)), read.bytes);
      } else if (transfer.access == Access::kLookup) {
        transfers_.push_back(transfer);
      } else if (transfer.access == Access::kOnDemand && !shared) {
        append(transfer, ring_.place(layout.part_bytes), layout.part_bytes);
        shared = transfers_.back();
      } else if (transfer.access == Access::kOnDemand) {
        transfers_.emplace_back(*shared).input = read.input;
      }
    }
    for (int64_t call = 0; layout.calls > 1 && call < layout.calls; ++call) add_call(reads, layout, call);
  }

  std::vector<Transfer> take() && { return std::move(transfers_); }

 private:
  bool is_packed(const WeightRead& read) const {
    return plan_.schedule.weights[plan_.weight_in(read.chunk).value()].packing.has_value();
  }

  void append(Transfer transfer, size_t offset, size_t bytes) {
    transfer.offset = offset;
    transfer.bytes = bytes;
    transfer.start = ring_.occupy(offset, aligned(bytes), transfer.end);
    transfers_.push_back(transfer);
  }

  void add_call(std::span<const WeightRead> reads, const StepLayout& layout, int64_t call) {
    const size_t end = transfers_.size() + std::ranges::count_if(reads, [](const WeightRead& read) {
                         return read.access == Access::kSlice || read.access == Access::kTile;
                       });
    size_t offset = ring_.place(layout.part_bytes);
    for (const WeightRead& read : reads) {
      Transfer transfer{.step = read.step,
                        .input = read.input,
                        .access = read.access,
                        .split = read.split,
                        .axis = read.axis,
                        .end = end};
      if (read.access == Access::kSlice) {
        const Packing packing = packing_of(plan_, read);
        transfer.slice = Slicing(packing, layout.room).at(call);
        append(transfer, offset, slice_bytes(packing, transfer.slice));
      } else if (read.access == Access::kTile) {
        const int64_t rows = (read.count + layout.calls - 1) / layout.calls;
        transfer.rows = Rows{call * rows, (call + 1) * rows}.within(read.count);
        const size_t bytes = read.unit_bytes * transfer.rows.count();
        append(transfer, std::exchange(offset, offset + aligned(bytes)), bytes);
      }
    }
  }

  const Plan& plan_;
  Ring ring_;
  std::vector<Transfer> transfers_;
};

}  // namespace

size_t least_window(std::span<const WeightRead> reads) {
  return bytes_with(reads, Access::kWhole) + least_part(reads);
}

StepLayout lay_out_step(const Plan& plan, const WeightUse& use, std::span<const WeightRead> reads,
                        size_t window) {
  StepLayout layout{.whole_bytes = bytes_with(reads, Access::kWhole)};
  for (const WeightRead& read : reads) layout.accesses.push_back(read.access);
  if (std::ranges::count(layout.accesses, Access::kOnDemand) > 0) {
    hold_for_loop(reads, window, layout);
  } else {
    cut_into_parts(plan, use, reads, window, layout);
  }
  for (size_t i = 0; i < reads.size(); ++i) {
    const WeightRead& read = reads[i];
    const WeightCosts& costs = use.costs[read.chunk];
    const Access access = layout.accesses[i];
    const bool is_cut = access == Access::kSlice || access == Access::kTile;
    layout.transfers += is_cut ? layout.calls : 1;
    const auto parts = static_cast<double>(access == Access::kOnDemand
                                               ? Slicing(packing_of(plan, read), layout.part_bytes).count()
                                           : is_cut ? layout.calls
                                                    : 1);
    const double once = static_cast<double>(read.bytes) * costs.byte_nanoseconds +
                        parts * costs.transfer_nanoseconds +
                        (parts - 1) * read.reread_bytes * kRereadNanoseconds;
    constexpr double kLookupNanoseconds = 1000;
    const double lookup = kLookupNanoseconds + static_cast<double>(read.unit_bytes) * costs.byte_nanoseconds;
    const auto count = static_cast<double>(read.count);
    layout.nanoseconds.push_back(access == Access::kLookup     ? count * lookup
                                 : access == Access::kOnDemand ? count * once
                                                               : once);
  }
  return layout;
}

std::vector<Transfer> list_transfers(const Plan& plan, const WeightUse& use,
                                     std::span<const WeightRead> reads, size_t window) {
  // Counted first, since a vector that grows leaves as much again behind in the heap.
  size_t count = 0;
  for_each_step(reads, [&](std::span<const WeightRead> own) {
    count += lay_out_step(plan, use, own, window).transfers;
  });
  TransferLister lister(plan, window, count);
  for_each_step(
      reads, [&](std::span<const WeightRead> own) { lister.add(own, lay_out_step(plan, use, own, window)); });
  return std::move(lister).take();
}

}  // namespace inlay::exec
