#include "read_ahead.h"

#include <algorithm>

namespace inlay::exec {
namespace {

/// Pages that were fetched much earlier could be dropped again in a small container.
constexpr size_t kHorizon = 32 << 20;
constexpr uint64_t kPiece = 2 << 20;

}  // namespace

ReadAhead::ReadAhead(const Plan& plan) {
  size_t position = 0;
  positions_.reserve(plan.residency.transfers.size());
  for (const Transfer& transfer : plan.residency.transfers) {
    positions_.push_back(position);
    if (transfer.access == Access::kLookup) continue;
    const WeightId id = plan.weight_of(transfer);
    const size_t bytes = plan.schedule.weights[id].held_layout().span().dist_byte();
    const auto& [elements, ready] = plan.sources[id];
    if (transfer.rows.begin + transfer.slice.first_matrix + transfer.slice.first_column == 0)
      add(ready ? *ready : *elements, position, bytes);
    position += transfer.access == Access::kOnDemand ? bytes : transfer.bytes;
  }
}

void ReadAhead::add(const Constant& constant, size_t position, size_t bytes) {
  if (const std::optional<StoredTensor> stored = stored_view(constant)) {
    ranges_.push_back(
        {stored->file.get(), stored->offset, stored->layout.span().dist_byte(), position, bytes});
  } else if (const PieceRecipe* recipe = PieceRecipe::of(constant)) {
    const std::vector<ConstantPtr> sources = recipe->sources();
    const auto size_of = [](const ConstantPtr& source) { return source->layout().total_nr_elems(); };
    add(**std::ranges::max_element(sources, {}, size_of), position, bytes);
  }
}

void ReadAhead::advance(size_t transfer) {
  const size_t horizon = positions_[transfer] + kHorizon;
  while (next_ < ranges_.size()) {
    const Range& range = ranges_[next_];
    const double share = static_cast<double>(done_) / static_cast<double>(range.size);
    if (range.position + static_cast<size_t>(share * static_cast<double>(range.bytes)) > horizon) return;
    const uint64_t size = std::min(kPiece, range.size - done_);
    range.file->read_ahead(range.offset + done_, size);
    done_ += size;
    if (done_ < range.size) continue;
    ++next_;
    done_ = 0;
  }
}

}  // namespace inlay::exec
