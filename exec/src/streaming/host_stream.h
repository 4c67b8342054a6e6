#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "read_ahead.h"
#include "weight_reader.h"
#include "weight_stream.h"

namespace inlay::exec {

/// Streams weights into host memory. A reader works as far ahead of the run as the window allows: a thread of
/// its own if the kernels leave a core free, and otherwise one of their helpers. The run itself reads
/// whatever it needs and the reader has not begun.
class HostStream final : public WeightStream {
 public:
  /// What it keeps for each transfer.
  static constexpr size_t kBytesPerTransfer = 24;
  static size_t staging_bytes(int threads);

  HostStream(const Plan& plan, int threads);
  ~HostStream() override { end_run(); }

  SideWork* side_work() override { return has_spare_core_ || window_.size == 0 ? nullptr : &side_work_; }
  void begin_run() override;
  void advance_to(size_t transfer) override;
  std::byte* await(size_t transfer) override;
  /// Reads on the kernels' threads.
  void read_now(WeightId weight, const WeightSlice& slice, std::byte* target) const override;
  void look_up(ValueId table, size_t axis, const KernelContext& context) const override {
    reader_.look_up(table, axis, context);
  }
  void end_run() override;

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
