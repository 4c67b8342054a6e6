#pragma once

#include <vector>

#include <condition_variable>
#include <mutex>
#include <thread>
#include "inlay/exec/plan.h"

namespace inlay::exec {

/// Fetches weights into the system's cache long before the window has room for them, so that the disk stays
/// busy while layers compute. That takes a thread, which mostly waits, from the first uncached piece of a
/// run.
class ReadAhead {
 public:
  explicit ReadAhead(const Plan& plan);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead() { rewind(); }

  /// Ends the thread, and goes back to a run's start.
  void rewind();
  /// Tells that this transfer is about to be read. Any thread may call it.
  void advance(size_t transfer);

 private:
  struct Range {
    const TensorFile* file;
    uint64_t offset;
    uint64_t size;
    /// The streamed bytes that come before it in a run, and its own.
    size_t position;
    size_t bytes;
  };

  struct Piece {
    const TensorFile* file;
    uint64_t offset;
    uint64_t size;
  };

  /// Absent if the next piece lies beyond the horizon.
  std::optional<Piece> take_piece();
  /// Absent once the run is over.
  std::optional<Piece> await_piece();
  void fetch_in_background(const Piece& first);
  void add(const Constant& constant, size_t position, size_t bytes);

  std::vector<Range> ranges_;
  /// By transfer, the streamed bytes that come before it.
  std::vector<size_t> positions_;

  std::thread thread_;
  std::condition_variable changed_;
  /// Guards the members below.
  std::mutex mutex_;
  bool stops_ = false;
  /// The streamed bytes of a run that may have been fetched by now.
  size_t horizon_ = 0;
  /// The first range that has not been asked for whole, and the bytes of it that have.
  size_t next_ = 0;
  uint64_t done_ = 0;
};

}  // namespace inlay::exec
