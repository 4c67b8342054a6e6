#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "inlay/core/constant.h"
#include "inlay/core/kernel.h"

namespace inlay::plan {

/// A constant that is loaded once for all the slices that are cut from it, rather than once for each.
class HeldConstant {
 public:
  explicit HeldConstant(ConstantPtr source)
      : source_(std::move(source)),
        proxy_(source_->layout().dtype, source_->layout(), [this] { return load(); }) {}

  /// The same for all plans, so that they share their slices.
  static std::shared_ptr<const HeldConstant> of(const ConstantPtr& source, WeightCache& cache) {
    return cache.get<HeldConstant>("held " + std::to_string(source->id()),
                                   [&] { return std::make_shared<const HeldConstant>(source); });
  }

  /// Has the source's data, and keeps it from the first load until `drop_data`.
  const Constant& proxy() const { return proxy_; }

  void drop_data() const {
    const std::lock_guard lock(mutex_);
    data_.reset();
  }

 private:
  HostTensorND load() const {
    const std::lock_guard lock(mutex_);
    if (!data_) data_ = source_->load();
    return *data_;
  }

  ConstantPtr source_;
  Constant proxy_;
  mutable std::mutex mutex_;
  mutable std::optional<HostTensorND> data_;
};

}  // namespace inlay::plan
