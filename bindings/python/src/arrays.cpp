#include "arrays.h"

#include <nanobind/ndarray.h>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"

namespace inlay::python {
namespace {

namespace nb = nanobind;

nb::list extents_of(const TensorShape& shape) {
  nb::list extents;
  for (const size_t extent : shape.extents()) extents.append(extent);
  return extents;
}

}  // namespace

bool ArrayView::acquire(nb::handle array, DType dtype, bool is_written) {
  release();
  if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_C_CONTIGUOUS | (is_written ? PyBUF_WRITABLE : 0)) !=
      0) {
    PyErr_Clear();
    buffer_.obj = nullptr;
    return false;
  }
  if (static_cast<size_t>(buffer_.itemsize) != dtype.size() ||
      reinterpret_cast<uintptr_t>(buffer_.buf) % dtype.size() != 0) {
    release();
    return false;
  }
  const TensorShape shape(
      std::span(reinterpret_cast<const size_t*>(buffer_.shape), static_cast<size_t>(buffer_.ndim)));
  tensor_ = HostTensorND::borrow(buffer_.buf, {shape, dtype});
  return true;
}

void ArrayView::release() {
  if (is_held()) PyBuffer_Release(&buffer_);
}

bool ArrayView::overlaps(const ArrayView& other) const {
  const auto first = reinterpret_cast<intptr_t>(buffer_.buf);
  const auto others = reinterpret_cast<intptr_t>(other.buffer_.buf);
  return is_held() && other.is_held() && first < others + other.buffer_.len && others < first + buffer_.len;
}

ArrayType::ArrayType(DType dtype)
    : dtype_(dtype), dtype_attribute_(nb::steal<nb::str>(PyUnicode_InternFromString("dtype"))) {
  const nb::module_ arrays = nb::module_::import_("inlay._arrays");
  numpy_dtype_ = arrays.attr("numpy_dtype")(dtype.name());
  conform_ = arrays.attr("conform");
  ndarray_ = nb::module_::import_("numpy").attr("ndarray");
}

bool ArrayType::has_same_type(nb::handle value) const {
  if (!value.type().is(ndarray_)) return false;
  const nb::object given = nb::getattr(value, dtype_attribute_);
  return given.is(numpy_dtype_) || given.equal(numpy_dtype_);
}

void ArrayType::read(nb::handle value, nb::handle name, ArrayView& view) const {
  if (has_same_type(value) && view.acquire(value, dtype_, false)) return;
  if (!view.acquire(conform_(value, numpy_dtype_, name), dtype_, false))
    fail("input '{}' cannot be read as an array", nb::str(name).c_str());
}

void ArrayType::write(nb::handle array, nb::handle name, ArrayView& view) const {
  if (!has_same_type(array) || !view.acquire(array, dtype_, true))
    fail("the buffer for output '{}' must be a writable, contiguous array of {}", nb::str(name).c_str(),
         dtype_.name());
}

nb::object ArrayType::make(const TensorShape& shape, ArrayView& view) const {
  nb::object array = ndarray_(extents_of(shape), numpy_dtype_);
  if (!view.acquire(array, dtype_, true)) fail<InternalError>("NumPy's new array cannot be written");
  return array;
}

nb::object ArrayType::copy(const HostTensorND& tensor) const {
  ArrayView view;
  nb::object array = make(tensor.shape(), view);
  copy_elements(view.tensor(), tensor);
  return array;
}

nb::object ArrayType::adopt(HostTensorND tensor) const {
  constexpr size_t kLeastBytes = 64 << 10;
  const size_t bytes = tensor.layout().span().dist_byte();
  if (bytes < kLeastBytes || !tensor.layout().is_contiguous() || tensor.storage().data.use_count() != 1)
    return copy(tensor);
  auto held = std::make_unique<HostTensorND>(std::move(tensor));
  const nb::capsule owner(held.get(), [](void* owned) noexcept { delete static_cast<HostTensorND*>(owned); });
  const HostTensorND& owned = *held.release();
  const nb::ndarray<nb::numpy, uint8_t> memory(owned.raw_ptr(), {bytes}, owner);
  return ndarray_(extents_of(owned.shape()), numpy_dtype_, memory);
}

}  // namespace inlay::python
