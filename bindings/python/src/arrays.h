#pragma once

// NumPy's arrays as tensors, and tensors as arrays.

#include <nanobind/nanobind.h>

#include "inlay/core/tensor.h"

namespace inlay::python {

/// An array's memory, which stays where it is while this lasts.
class ArrayView {
 public:
  ArrayView() = default;
  ArrayView(const ArrayView&) = delete;
  ~ArrayView() { release(); }

  /// False, and no view, unless the array is contiguous and aligned, with elements of this size.
  bool acquire(nanobind::handle array, DType dtype, bool is_written);
  void release();

  bool is_held() const { return buffer_.obj != nullptr; }
  const HostTensorND& tensor() const { return tensor_; }
  bool overlaps(const ArrayView& other) const;

 private:
  Py_buffer buffer_{};
  HostTensorND tensor_;
};

/// Makes and checks the arrays of one dtype.
class ArrayType {
 public:
  explicit ArrayType(DType dtype);

  /// Takes the value as it is if it can, and otherwise a converted copy. `name` is for errors.
  void read(nanobind::handle value, nanobind::handle name, ArrayView& view) const;
  void write(nanobind::handle array, nanobind::handle name, ArrayView& view) const;
  nanobind::object make(const TensorShape& shape, ArrayView& view) const;
  nanobind::object copy(const HostTensorND& tensor) const;
  /// Takes over the memory of a large tensor that nobody else holds, and copies any other.
  nanobind::object adopt(HostTensorND tensor) const;

 private:
  bool has_same_type(nanobind::handle value) const;

  DType dtype_;
  nanobind::object numpy_dtype_;
  nanobind::object ndarray_;
  nanobind::object conform_;
  nanobind::str dtype_attribute_;
};

}  // namespace inlay::python
