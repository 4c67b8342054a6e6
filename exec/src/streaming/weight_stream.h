#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "inlay/core/parallel.h"
#include "read_ahead.h"
#include "weight_reader.h"

namespace inlay::exec {

/// Carries out a plan's transfers. A reader works as far ahead of the run as the window allows: a thread of
/// its own if the kernels leave a core free, and otherwise one of their helpers. The run itself reads
/// whatever it needs and the reader has not begun.
class WeightStream {
 public:
  /// What it keeps for each transfer.
  static constexpr size_t kBytesPerTransfer = 24;
  static size_t staging_bytes(int threads);

  WeightStream(const Plan& plan, int threads);
  WeightStream(const WeightStream&) = delete;
  WeightStream& operator=(const WeightStream&) = delete;
  ~WeightStream() { end_run(); }

  const WeightReader& reader() const { return reader_; }

  /// To be offered while kernels run. Null if no helper is to read.
  SideWork* side_work() { return has_spare_core_ || window_.size == 0 ? nullptr : &side_work_; }

  void begin_run();
  /// Gives up the transfers that end here or earlier.
  void advance_to(size_t transfer);
  /// Transfers must be asked for in their order. Returns when this one has arrived, or throws the error of a
  /// read.
  std::byte* await(size_t transfer);
  /// Reads on the kernels' threads, and at once.
  void read_now(WeightId weight, const WeightSlice& slice, std::byte* target) const;
  /// Returns when nothing writes the window any more. It may be called at any time.
  void end_run();

 private:
  static constexpr size_t kNone = SIZE_MAX;

  bool may_start_next() const {
    return next_ < transfers_.size() && transfers_[next_].start <= position_ && !error_;
  }
  /// Takes the next transfer, and lets go of the lock while it reads.
  void take_next(std::unique_lock<std::mutex>& lock, bool is_reader);
  void read(const Transfer& transfer, bool is_reader) const;
  void read_in_background();
  bool read_on_helper();
  std::span<float> staging(size_t number) const;

  const Plan& plan_;
  const std::vector<Transfer>& transfers_;
  int threads_;
  bool has_spare_core_;
  WeightReader reader_;
  TensorStorage window_;
  TensorStorage staging_;

  ReadAhead read_ahead_;

  std::thread thread_;
  SideWork side_work_{[this] { return read_on_helper(); }};
  /// The start of the next transfer, which a helper can watch without the lock.
  std::atomic<size_t> next_start_ = kNone;
  /// Guards all that follows.
  std::mutex mutex_;
  std::condition_variable changed_;
  /// The transfer that the run has asked for, the first that nobody has begun, and the reader's.
  std::atomic<size_t> position_ = 0;
  size_t next_ = 0;
  std::atomic<size_t> in_background_ = kNone;
  bool stops_ = false;
  std::exception_ptr error_;
};

}  // namespace inlay::exec
