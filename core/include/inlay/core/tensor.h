#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <memory>

#include "inlay/core/comp_node.h"
#include "inlay/core/layout.h"
#include "inlay/core/slice.h"

namespace inlay {

/// A reference-counted block of bytes.
struct TensorStorage {
  std::shared_ptr<std::byte> data;
  size_t size = 0;

  /// Uninitialised memory of `comp_node`'s device, aligned at least as the device asks.
  static TensorStorage allocate(CompNode comp_node, size_t size, size_t alignment = 1);
  /// Memory that stays the caller's, who must keep it alive. Allocates nothing.
  static TensorStorage borrow(void* address, size_t size);
};

/// What host and device tensors have in common. Copying one shares its storage.
class TensorND {
 public:
  CompNode comp_node() const { return comp_node_; }
  DType dtype() const { return layout_.dtype; }
  const TensorLayout& layout() const { return layout_; }
  const TensorShape& shape() const { return layout_; }
  size_t shape(size_t axis) const;
  bool empty() const { return layout_.is_empty(); }
  const TensorStorage& storage() const { return storage_; }
  /// True for a host tensor, and for a device tensor on a CPU node.
  bool in_host_memory() const { return is_host_tensor_ || !comp_node_.valid() || comp_node_.is_host(); }

  /// The address of the first element.
  std::byte* raw_ptr() const { return storage_.data.get() + offset_; }
  template <class T>
  T* ptr() const {
    if (dtype() != dtype_of<T>()) reject_element_type(dtype_of<T>());
    return reinterpret_cast<T*>(raw_ptr());
  }
  /// The address of an element; missing indices are 0.
  template <class T>
  T* ptr(std::initializer_list<size_t> index) const {
    return ptr<T>() + element_offset(index);
  }

 protected:
  TensorND(bool is_host_tensor, CompNode comp_node, DType dtype);

  void set_comp_node(CompNode comp_node);
  void set_dtype(DType dtype);
  void set_shape(const TensorShape& shape);
  void set_storage(TensorStorage storage, const TensorLayout& layout, ptrdiff_t offset);
  void queue_copy(const TensorND& source, bool resize);
  [[noreturn]] void reject_element_type(DType wanted) const;

 private:
  ptrdiff_t element_offset(std::initializer_list<size_t> index) const;

  CompNode comp_node_;
  TensorLayout layout_;
  TensorStorage storage_;
  ptrdiff_t offset_ = 0;
  bool is_host_tensor_;
};

/// A tensor in host memory (`kHost`) or in its comp node's. A new one without a shape is empty: {0}.
template <bool kHost>
class BasicTensorND : public TensorND {
 public:
  BasicTensorND() : TensorND(kHost, {}, {}) {}
  explicit BasicTensorND(CompNode comp_node, DType dtype = {}) : TensorND(kHost, comp_node, dtype) {}
  /// With an invalid comp node the tensor is in host memory and has no placement.
  BasicTensorND(CompNode comp_node, const TensorShape& shape, DType dtype = {})
      : TensorND(kHost, comp_node, dtype) {
    set_shape(shape);
  }
  BasicTensorND(CompNode comp_node, const TensorLayout& layout)
      : BasicTensorND(comp_node, layout, layout.dtype) {}

  /// A tensor over memory that stays the caller's. `first` is the address of the first element.
  static BasicTensorND borrow(void* first, const TensorLayout& layout, CompNode comp_node = {}) {
    const TensorLayout::Span span = layout.span();
    BasicTensorND tensor(comp_node);
    tensor.reset(TensorStorage::borrow(static_cast<std::byte*>(first) + span.low_byte, span.dist_byte()),
                 layout, -span.low_byte);
    return tensor;
  }
  /// The same memory as a host or device tensor. Both kinds must keep it in the same place.
  static BasicTensorND make_proxy(const TensorND& source);

  using TensorND::comp_node;
  using TensorND::dtype;
  BasicTensorND& comp_node(CompNode node) { return set_comp_node(node), *this; }
  BasicTensorND& dtype(DType type) { return set_dtype(type), *this; }

  /// Becomes contiguous. The storage is kept if it is large enough; otherwise the contents are lost.
  BasicTensorND& resize(const TensorShape& shape) { return set_shape(shape), *this; }
  /// Lays `layout` over `storage`, with the first element `offset` bytes in. It must fit.
  BasicTensorND& reset(TensorStorage storage, const TensorLayout& layout, ptrdiff_t offset = 0) {
    return set_storage(std::move(storage), layout, offset), *this;
  }
  /// A view of the same storage, whose first element lies `offset` bytes from this tensor's.
  BasicTensorND sub(const TensorLayout& layout, ptrdiff_t offset = 0) const {
    BasicTensorND view(comp_node());
    view.reset(storage(), layout, raw_ptr() - storage().data.get() + offset);
    return view;
  }
  /// The view that `spec` describes, in this tensor's dtype. A template, so that a braced list is a layout.
  BasicTensorND sub(const std::same_as<SubTensorSpec> auto& spec) const {
    if (spec.layout().dtype != dtype()) reject_element_type(spec.layout().dtype);
    return sub(spec.layout(), spec.offset_byte());
  }
  /// A view with one slice for each of the first axes, as in `tensor[{{0, 5}, {1, 9, 2}}]`.
  BasicTensorND operator[](std::initializer_list<Slice> slices) const;

  /// Takes the source's dtype and shape and queues a copy; `sync` waits for it.
  /// A copy from one host tensor to another is done at once.
  BasicTensorND& copy_from(const TensorND& source) { return queue_copy(source, true), *this; }
  /// Like `copy_from`, but into this tensor's present layout, whose dtype and shape must match.
  BasicTensorND& copy_from_fixlayout(const TensorND& source) { return queue_copy(source, false), *this; }
  BasicTensorND& sync() { return comp_node().sync(), *this; }
  const BasicTensorND& sync() const { return comp_node().sync(), *this; }
};

using HostTensorND = BasicTensorND<true>;
using DeviceTensorND = BasicTensorND<false>;

}  // namespace inlay
