#pragma once

// Where a var's elements lie in a block, for all values of the symbols, and what views make of that.

#include <optional>

#include "inlay/core/operator.h"

namespace inlay {

/// The order of a dense tensor's axes in memory.
enum class AxisOrder {
  kRowMajor,
  /// Axis 1 varies fastest; the others keep their order.
  kChannelsLast,
};

/// The outermost first.
std::vector<size_t> axes_in_memory_order(size_t rank, AxisOrder order);

struct Region {
  DType dtype;
  Dims shape;
  /// In elements.
  Dims strides;
  /// Of the first element from the block's start, in bytes.
  Dim offset;

  static Region dense(const VarType& type, AxisOrder order = AxisOrder::kRowMajor);

  /// The first positions on each axis of a row-major block of the shape `capacity`. A type with exactly as
  /// many elements as the block is dense.
  static Region within(const VarType& type, const Dims& capacity);

  /// Whether both step through memory alike, offsets aside. Strides of extents 1 do not matter.
  bool has_layout_of(const Region& other) const;
  bool is_contiguous() const;
  TensorLayout evaluate(const DimValues& values) const;
};

/// The region of `view`'s result, if strides can express it.
std::optional<Region> apply_view(const Region& input, const View& view, const VarType& output);

/// Writes the strides under which `new_shape` walks the same elements in the same order, if there are any.
bool reshape_strides(std::span<const Dim> shape, std::span<const Dim> strides, std::span<const Dim> new_shape,
                     std::span<Dim> new_strides);

/// The same for one run's tensor, without allocating. Only a `ReshapeView` can fail, and a `BytesView`
/// of an input that is not contiguous.
std::optional<DeviceTensorND> apply_view(const DeviceTensorND& input, const View& view,
                                         const TensorShape& shape, DType dtype, const DimValues& values);

}  // namespace inlay
