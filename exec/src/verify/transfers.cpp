// Plays the transfers in their order, and keeps track of which one each range of the window holds.

#include <algorithm>
#include <map>

#include "inlay/core/accelerator.h"
#include "inlay/core/fail.h"
#include "inlay/exec/control.h"
#include "inlay/exec/verify.h"
#include "inlay/opr/gather_ops.h"

namespace inlay::exec {
namespace {

class TransferVerifier {
 public:
  explicit TransferVerifier(const Plan& plan)
      : plan_(plan), schedule_(plan.schedule), transfers_(plan.residency.transfers) {}

  void run() {
    for (step_ = 0; step_ < schedule_.steps.size(); ++step_) {
      size_t end = index_;
      while (end < transfers_.size() && transfers_[end].step == step_) ++end;
      progress_.assign(step().inputs.size(), 0);
      has_parts_ = false;
      for (; index_ < end; ++index_) check_transfer(end);
      for (size_t input = 0; input < step().inputs.size(); ++input) check_read(input);
    }
    if (index_ < transfers_.size())
      fail<InternalError>("the plan is unsafe: transfer {} is out of order", index_);
  }

 private:
  static constexpr int64_t kComplete = INT64_MAX;

  const Step& step() const { return schedule_.steps[step_]; }
  const Value& value_of(size_t input) const { return schedule_.values[step().inputs.at(input)]; }
  /// Whether the step calls several kernels, each of which gets its weights when its turn comes.
  bool asks_for_weights() const { return as<LoopOp>(step().op) || as<ControlOp>(step().op); }

  void require(bool holds, size_t input, std::string_view fault) const {
    if (holds) return;
    fail<InternalError>("the plan is unsafe at step {} ('{}'): the streamed weight '{}' {}", step_,
                        step().name, value_of(input).name, fault);
  }

  void check_read(size_t input) const {
    if (step().kind == Step::Kind::kView || !schedule_.needs(step(), input)) return;
    if (plan_.residency.streams(value_of(input).chunk))
      require(progress_[input] == kComplete, input, "is read, but does not arrive");
  }

  void check_transfer(size_t step_end) {
    const Transfer& transfer = transfers_[index_];
    const size_t input = transfer.input;
    const std::optional<WeightId> id = plan_.weight_in(value_of(input).chunk);
    require(id && step().runs_kernel() && !step().op->traits().retains_arguments &&
                (step().comp_node.is_host() || Accelerator::of(step().comp_node)) &&
                queue_.value_or(step().comp_node) == step().comp_node,
            input, "has a reader that is not done with it in turn");
    queue_ = step().comp_node;
    const bool is_part = transfer.access == Access::kSlice || transfer.access == Access::kTile;
    require(is_part || !has_parts_, input, "is read before it arrives");
    has_parts_ = is_part;
    require(transfer.start <= index_, input, "is read before it arrives");
    require(transfer.end >= (is_part ? end_of_call(step_end) : step_end), input,
            "is given up while it is in use");
    require(transfer.bytes >= take_part(transfer, schedule_.weights[*id]), input, "does not fit its place");
    if (transfer.bytes > 0) occupy(transfer);
  }

  /// One call of the kernel reads the tiles that have the same rows.
  size_t end_of_call(size_t step_end) const {
    size_t end = index_ + 1;
    while (end < step_end && transfers_[end].access == Access::kTile &&
           transfers_[end].rows.begin == transfers_[index_].rows.begin)
      ++end;
    return end;
  }

  /// Checks that the part follows the weight's earlier ones, and gives its size.
  size_t take_part(const Transfer& transfer, const Weight& weight) {
    const size_t input = transfer.input;
    const int64_t done = std::exchange(progress_[input], kComplete);
    const size_t whole = weight.held_layout().span().dist_byte();
    const WeightSlice& slice = transfer.slice;
    switch (transfer.access) {
      case Access::kLookup:
        require(asks_for_weights() || (as<opr::GatherOp>(step().op) && input == 0), input, "is no table");
        return 0;
      case Access::kOnDemand:
        require(weight.packing && asks_for_weights(), input, "cannot be read on demand");
        return packed_bytes(*weight.packing, Slicing(*weight.packing, transfer.bytes).at(0));
      case Access::kTile: {
        const int64_t extent = weight.shape.extent(transfer.axis);
        require(!weight.packing && transfer.rows.begin == done && transfer.rows.end <= extent, input,
                "has a gap between its tiles");
        if (transfer.rows.end < extent) progress_[input] = transfer.rows.end;
        return whole / static_cast<size_t>(extent) * static_cast<size_t>(transfer.rows.count());
      }
      case Access::kWhole:
        if (!weight.packing) return whole;
        break;
      case Access::kSlice: require(weight.packing && !asks_for_weights(), input, "cannot be sliced"); break;
    }
    const Packing& packing = *weight.packing;
    const int64_t end = done + slice.matrices * slice.columns;
    require(slice.first_matrix * packing.columns + slice.first_column == done &&
                slice.first_column % packing.panel_width == 0 &&
                slice.first_column + slice.columns <= packing.columns &&
                (slice.matrices == 1 || slice.columns == packing.columns) &&
                end <= packing.matrices * packing.columns,
            input, "has a gap between its slices");
    if (end < packing.matrices * packing.columns) progress_[input] = end;
    return packed_bytes(packing, slice);
  }

  static size_t packed_bytes(const Packing& packing, const WeightSlice& slice) {
    return packing.of_slice(slice).layout().span().dist_byte();
  }

  void occupy(const Transfer& transfer) {
    const size_t end = transfer.offset + transfer.bytes;
    require(transfer.offset % 64 == 0 && end <= plan_.residency.process.window_bytes, transfer.input,
            "lies outside the window");
    auto entry = held_.upper_bound(transfer.offset);
    if (entry != held_.begin()) --entry;
    while (entry != held_.end() && entry->first < end) {
      const Transfer& old = *entry->second;
      const size_t old_end = old.offset + old.bytes;
      // A loop reads one weight on demand at a time, and itself.
      const bool takes_turns = old.step == transfer.step && old.access == Access::kOnDemand &&
                               transfer.access == Access::kOnDemand;
      require(old_end <= transfer.offset || takes_turns || old.end <= transfer.start, transfer.input,
              "replaces one that is still in use");
      const auto next = std::next(entry);
      if (old_end > end && (next == held_.end() || next->first > end)) held_.try_emplace(end, &old);
      entry = entry->first >= transfer.offset ? held_.erase(entry) : next;
    }
    held_[transfer.offset] = &transfer;
  }

  const Plan& plan_;
  const Schedule& schedule_;
  const std::vector<Transfer>& transfers_;
  size_t step_ = 0;
  size_t index_ = 0;
  std::optional<CompNode> queue_;
  /// By input of the step, the columns or rows that have arrived.
  std::vector<int64_t> progress_;
  bool has_parts_ = false;
  /// Each holds the bytes from its key to its own end or the next key.
  std::map<size_t, const Transfer*> held_;
};

}  // namespace

void verify_transfers(const Plan& plan) { TransferVerifier(plan).run(); }

}  // namespace inlay::exec
