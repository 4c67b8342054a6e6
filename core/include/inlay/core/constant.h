#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "inlay/core/tensor.h"

namespace inlay {

/// A tensor that never changes. Its data may be in a file or still to be computed, so that planning
/// reads no weights, and a weight that a kernel has packed is not held twice.
class Constant {
 public:
  using Loader = std::function<HostTensorND()>;

  /// Holds `value`, which nobody may write afterwards.
  explicit Constant(HostTensorND value);
  /// `loader` returns a contiguous tensor of this dtype and shape, and may be called many times.
  Constant(DType dtype, const TensorShape& shape, Loader loader);

  /// Unique in the process.
  uint64_t id() const { return id_; }
  /// Contiguous.
  const TensorLayout& layout() const { return layout_; }
  /// The data, contiguous. It takes memory only while the caller keeps the tensor.
  HostTensorND load() const { return loader_(); }

 private:
  friend struct ConstantAccess;

  uint64_t id_;
  TensorLayout layout_;
  Loader loader_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

}  // namespace inlay
