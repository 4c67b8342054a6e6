#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "inlay/core/tensor.h"

namespace inlay {

/// Counts the tensors that threads allocate or map while they are in a `Scope`, until those are released.
class AllocationMeter : public std::enable_shared_from_this<AllocationMeter> {
 public:
  class Scope {
   public:
    /// Null suspends the counting.
    explicit Scope(AllocationMeter* meter);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    AllocationMeter* outer_;
  };

  /// The calling thread's, or null.
  static AllocationMeter* current();

  /// From now on, an allocation throws `NotEnoughMemory` if it would take `others` and the counted bytes
  /// together past `limit`. So does this call, if they are past it already.
  void set_limit(size_t limit, size_t others);
  bool has_limit() const { return limit_.has_value(); }
  const std::optional<size_t>& limit() const { return limit_; }
  /// `others` and the counted bytes together.
  size_t committed() const { return others_ + live_; }
  size_t peak() const { return peak_; }

  /// Counts the bytes for as long as the result is held.
  std::shared_ptr<void> charge(size_t bytes);
  /// The storage, holding the charge until it is released or forgotten.
  static TensorStorage attach(std::shared_ptr<void> charge, const TensorStorage& storage);
  /// Stops counting a storage that came from `attach`, and does nothing for another.
  static void forget(const TensorStorage& storage);

 private:
  void check(size_t live, size_t wanted) const;

  std::optional<size_t> limit_;
  size_t others_ = 0;
  std::atomic<size_t> live_ = 0;
  std::atomic<size_t> peak_ = 0;
};

/// Host memory that goes back to the system as soon as it is released, which the heap's does not.
TensorStorage allocate_pages(size_t bytes);

/// Gives the heap's free pages back to the system.
void trim_heap();

}  // namespace inlay
