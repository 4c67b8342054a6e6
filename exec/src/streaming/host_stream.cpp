#include "host_stream.h"

#include <algorithm>
#include <chrono>

#include "inlay/core/allocation_meter.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/parallel.h"
#include "inlay/core/threads.h"

namespace inlay::exec {
namespace {

/// More threads than this do not read faster.
constexpr int kMostReaders = 4;
constexpr size_t kLeastBytesForAThread = 64 << 10;

/// Waking a thread can take as long as a whole transfer, so a short wait does not sleep.
template <class Condition>
void wait_briefly_for(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!holds() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

}  // namespace

size_t HostStream::staging_bytes(int threads) {
  return SlicePacker::kStagingBytes * static_cast<size_t>(std::min(threads, kMostReaders) + 1);
}

HostStream::HostStream(const Plan& plan, int threads)
    : plan_(plan),
      transfers_(plan.residency.transfers),
      threads_(threads),
      has_spare_core_(plan.residency.process.window_bytes > 0 && threads < default_thread_count()),
      reader_(plan),
      window_(allocate_pages(plan.residency.process.window_bytes)),
      staging_(allocate_pages(reader_.needs_staging() ? staging_bytes(threads) : 0)),
      read_ahead_(plan) {}

std::span<float> HostStream::staging(size_t number) const {
  constexpr size_t kCount = SlicePacker::kStagingBytes / sizeof(float);
  return staging_.size == 0
             ? std::span<float>()
             : std::span(reinterpret_cast<float*>(staging_.data.get()) + number * kCount, kCount);
}

void HostStream::begin_run() {
  end_run();
  position_ = next_ = 0;
  next_start_ = 0;
  stops_ = false;
  error_ = nullptr;
  // A thread for each run, so that none is left between runs for a fork to lose.
  if (has_spare_core_) thread_ = try_start_thread([this] { read_in_background(); });
}

void HostStream::end_run() {
  side_work_.withdraw();
  {
    const std::lock_guard lock(mutex_);
    stops_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
  read_ahead_.rewind();
}

void HostStream::read_in_background() {
  std::unique_lock lock(mutex_);
  while (!stops_ && !error_ && next_ < transfers_.size()) {
    if (may_start_next()) {
      take_next(lock, true);
      continue;
    }
    const size_t start = transfers_[next_].start;
    lock.unlock();
    wait_briefly_for([&] { return position_ >= start; });
    lock.lock();
    changed_.wait(lock, [&] { return stops_ || position_ >= start; });
  }
}

bool HostStream::read_on_helper() {
  if (next_start_ > position_) return false;
  std::unique_lock lock(mutex_);
  if (!may_start_next()) return false;
  take_next(lock, true);
  return true;
}

void HostStream::take_next(std::unique_lock<std::mutex>& lock, bool is_reader) {
  const size_t index = next_++;
  next_start_ = next_ < transfers_.size() ? transfers_[next_].start : kNone;
  if (is_reader) in_background_ = index;
  lock.unlock();
  std::exception_ptr error;
  try {
    // Weights get the same bits as when they are loaded to stay.
    const ScopedFloatMode mode(FloatMode::standard());
    const AllocationMeter::Scope unmetered(nullptr);
    read_ahead_.advance(index);
    read(transfers_[index], is_reader);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  if (!error_) error_ = std::move(error);
  if (!is_reader) return;
  in_background_ = kNone;
  changed_.notify_all();
}

void HostStream::read(const Transfer& transfer, bool is_reader) const {
  if (transfer.access == Access::kLookup || transfer.access == Access::kOnDemand) return;
  const WeightId id = plan_.weight_of(transfer);
  const Weight& weight = plan_.schedule.weights[id];
  std::byte* const target = window_.data.get() + transfer.offset;
  if (weight.packing)
    return is_reader ? reader_.read_slice(id, transfer.slice, target, staging(0))
                     : read_now(id, transfer.slice, target);
  reader_.read_box(id, box_of(transfer, weight), target);
}

void HostStream::read_now(WeightId weight, const WeightSlice& slice, std::byte* target) const {
  const Packing& packing = plan_.schedule.weights[weight].packing.value();
  const size_t bytes = slice_bytes(packing, slice);
  // With several classes of taps, the parts of a slice do not simply follow each other.
  const bool can_share = reader_.is_read_directly(weight) && packing.periods == Packing().periods;
  const auto parts = static_cast<size_t>(
      can_share ? std::clamp<int64_t>(bytes / kLeastBytesForAThread, 1, std::min(threads_, kMostReaders))
                : 1);
  const int64_t panels = (slice.columns + packing.panel_width - 1) / packing.panel_width;
  parallel_for(threads_, static_cast<int64_t>(parts), [&](int64_t part) {
    const auto border = [&](int64_t total, int64_t number) {
      return total * number / static_cast<int64_t>(parts);
    };
    WeightSlice own{0, slice.matrices, 0, slice.columns};
    if (slice.matrices > 1) {
      own.first_matrix = border(slice.matrices, part);
      own.matrices = border(slice.matrices, part + 1) - own.first_matrix;
    } else {
      own.first_column = border(panels, part) * packing.panel_width;
      own.columns =
          std::min(border(panels, part + 1) * packing.panel_width, slice.columns) - own.first_column;
    }
    if (own.matrices == 0 || own.columns == 0) return;
    const int64_t before =
        (own.first_matrix * packing.padded(slice.columns) + own.first_column) * packing.column_words();
    own.first_matrix += slice.first_matrix;
    own.first_column += slice.first_column;
    reader_.read_slice(weight, own, target + static_cast<size_t>(before) * kWordBytes,
                       staging(static_cast<size_t>(part) + 1));
  });
}

void HostStream::advance_to(size_t transfer) {
  std::unique_lock lock(mutex_);
  position_ = transfer;
  const bool wakes = may_start_next();
  lock.unlock();
  if (wakes) changed_.notify_all();
}

std::byte* HostStream::await(size_t transfer) {
  advance_to(transfer);
  std::unique_lock lock(mutex_);
  while (!error_ && (next_ <= transfer || in_background_ == transfer)) {
    // Rather than wait for the reader, the run takes a later transfer off its hands.
    if (may_start_next()) {
      take_next(lock, false);
      continue;
    }
    lock.unlock();
    wait_briefly_for([&] { return in_background_ != transfer; });
    lock.lock();
    changed_.wait(lock, [&] { return in_background_ != transfer; });
  }
  if (error_) std::rethrow_exception(error_);
  return window_.data.get() + transfers_[transfer].offset;
}

}  // namespace inlay::exec
