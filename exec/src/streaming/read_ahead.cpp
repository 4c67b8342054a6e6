#include "read_ahead.h"

#include <algorithm>
#include "inlay/core/threads.h"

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

std::optional<ReadAhead::Piece> ReadAhead::take_piece() {
  if (next_ == ranges_.size()) return std::nullopt;
  const Range& range = ranges_[next_];
  const double share = static_cast<double>(done_) / static_cast<double>(range.size);
  if (range.position + static_cast<size_t>(share * static_cast<double>(range.bytes)) > horizon_)
    return std::nullopt;
  const Piece piece{range.file, range.offset + done_, std::min(kPiece, range.size - done_)};
  done_ += piece.size;
  if (done_ == range.size) {
    ++next_;
    done_ = 0;
  }
  return piece;
}

void ReadAhead::advance(size_t transfer) {
  const std::lock_guard lock(mutex_);
  horizon_ = std::max(horizon_, positions_[transfer] + kHorizon);
  while (!thread_.joinable()) {
    const std::optional<Piece> piece = take_piece();
    if (!piece) return;
    // Fetching what is cached would cost a third of reading it, so the last byte speaks for all.
    if (!piece->file->is_cached(piece->offset + piece->size - 1))
      thread_ = try_start_thread([this, first = *piece] { fetch_in_background(first); });
  }
  changed_.notify_one();
}

std::optional<ReadAhead::Piece> ReadAhead::await_piece() {
  for (std::unique_lock lock(mutex_); !stops_; changed_.wait(lock)) {
    if (const std::optional<Piece> piece = take_piece()) return piece;
  }
  return std::nullopt;
}

void ReadAhead::fetch_in_background(const Piece& first) try {
  first.file->fetch(first.offset, first.size);
  while (const std::optional<Piece> piece = await_piece()) piece->file->fetch(piece->offset, piece->size);
} catch (const std::exception&) {
  // The read of that weight will report what is wrong with its file.
  return;
}

void ReadAhead::rewind() {
  {
    const std::lock_guard lock(mutex_);
    stops_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
  stops_ = false;
  horizon_ = next_ = done_ = 0;
}

}  // namespace inlay::exec
