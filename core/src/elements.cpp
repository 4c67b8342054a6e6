#include "inlay/core/elements.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "inlay/core/accelerator.h"
#include "inlay/core/fail.h"

namespace inlay {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool> && !std::is_integral_v<From>) {
    const auto real = static_cast<double>(value);
    if (std::isnan(real)) return 0;
    if (real <= static_cast<double>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
    if (real >= static_cast<double>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
  }
  return static_cast<To>(value);
}

template <class To>
To load(const void* element, DType dtype) {
  // A byte from a file need not be a valid bool.
  if (dtype == dtype::Bool()) return *static_cast<const uint8_t*>(element) != 0;
  return visit_dtype(dtype, [&]<class T>() { return convert<To>(*static_cast<const T*>(element)); });
}

template <class From>
void store(void* element, DType dtype, From value) {
  visit_dtype(dtype, [&]<class T>() { *static_cast<T*>(element) = convert<T>(value); });
}

template <class From>
HostTensorND make_tensor(std::span<const From> values, const TensorShape& shape, DType dtype) {
  if (values.size() != shape.total_nr_elems()) {
    fail("{} values were given for the shape {}", values.size(), shape.to_string());
  }
  HostTensorND tensor({}, shape, dtype);
  for (size_t i = 0; i < values.size(); ++i) store(tensor.raw_ptr() + i * dtype.size(), dtype, values[i]);
  return tensor;
}

// Visits a tensor's elements in row-major order, one run of adjacent elements at a time.
class RunCursor {
 public:
  explicit RunCursor(const TensorND& tensor) : layout_(tensor.layout()), run_start_(tensor.raw_ptr()) {
    size_t run = 1;
    for (outer_axes_ = layout_.ndim; outer_axes_ > 0; --outer_axes_) {
      const size_t axis = outer_axes_ - 1;
      if (layout_[axis] != 1 && layout_.stride[axis] != static_cast<ptrdiff_t>(run)) break;
      run *= layout_[axis];
    }
    run_bytes_ = run * layout_.dtype.size();
  }

  std::byte* address() const { return run_start_ + used_; }
  size_t bytes_left_in_run() const { return run_bytes_ - used_; }

  void advance(size_t bytes) {
    used_ += bytes;
    if (used_ < run_bytes_) return;
    used_ = 0;
    for (size_t axis = outer_axes_; axis-- > 0;) {
      const ptrdiff_t step = layout_.stride[axis] * static_cast<ptrdiff_t>(layout_.dtype.size());
      if (++index_[axis] < layout_[axis]) {
        run_start_ += step;
        return;
      }
      index_[axis] = 0;
      run_start_ -= step * (layout_.extent(axis) - 1);
    }
  }

 private:
  const TensorLayout& layout_;
  std::byte* run_start_;
  size_t outer_axes_ = 0;
  size_t run_bytes_ = 0;
  size_t used_ = 0;
  size_t index_[TensorShape::MAX_NDIM] = {};
};

template <class CopyBytes>
void copy_runs(const TensorND& target, const TensorND& source, CopyBytes copy) {
  RunCursor to(target);
  RunCursor from(source);
  for (size_t left = source.shape().total_nr_elems() * source.dtype().size(); left > 0;) {
    const size_t bytes = std::min(to.bytes_left_in_run(), from.bytes_left_in_run());
    copy(to.address(), from.address(), bytes);
    to.advance(bytes);
    from.advance(bytes);
    left -= bytes;
  }
}

template <size_t kBytes>
void copy_line(std::byte* to, ptrdiff_t to_stride, const std::byte* from, ptrdiff_t from_stride,
               int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memmove(to + i * to_stride * ptrdiff_t{kBytes}, from + i * from_stride * ptrdiff_t{kBytes}, kBytes);
}

// For tensors of one shape whose runs would be single elements, as those of a transpose are.
void copy_by_lines(std::byte* to, const TensorLayout& target, const std::byte* from,
                   const TensorLayout& source, size_t axis) {
  const auto width = static_cast<ptrdiff_t>(target.dtype.size());
  if (axis + 1 == target.ndim) {
    const auto copy = width == 4   ? copy_line<4>
                      : width == 8 ? copy_line<8>
                      : width == 2 ? copy_line<2>
                                   : copy_line<1>;
    return copy(to, target.stride[axis], from, source.stride[axis], target.extent(axis));
  }
  for (int64_t i = 0; i < target.extent(axis); ++i)
    copy_by_lines(to + i * target.stride[axis] * width, target, from + i * source.stride[axis] * width,
                  source, axis + 1);
}

bool is_scattered(const TensorLayout& layout) {
  return layout.ndim > 0 && layout[layout.ndim - 1] > 1 && layout.stride[layout.ndim - 1] != 1;
}

// All bytes that a device tensor spans, in one copy, under the same layout.
HostTensorND download_span(const TensorND& source) {
  const TensorLayout::Span span = source.layout().span();
  HostTensorND staged;
  staged.reset(TensorStorage::allocate(CompNode::default_cpu(), span.dist_byte()), source.layout(),
               -span.low_byte);
  source.comp_node().device().copy_to_host(staged.storage().data.get(), source.raw_ptr() + span.low_byte,
                                           span.dist_byte());
  return staged;
}

bool has_no_gaps(const TensorLayout& layout) {
  return layout.span().dist_byte() == layout.total_nr_elems() * layout.dtype.size();
}

// Each copy is a call of the driver, so the elements are put in the target's order first.
void upload_in_order(const TensorND& target, const TensorND& source, Accelerator& device) {
  const bool is_one_run = has_no_gaps(target.layout());
  const TensorLayout layout = is_one_run ? target.layout() : TensorLayout(target.shape(), target.dtype());
  const TensorLayout::Span span = layout.span();
  HostTensorND staged;
  staged.reset(TensorStorage::allocate(CompNode::default_cpu(), span.dist_byte()), layout, -span.low_byte);
  copy_elements(staged, source);
  if (!is_one_run) return copy_elements(target, staged);
  device.copy_to_device(target.raw_ptr() + span.low_byte, staged.storage().data.get(), span.dist_byte());
}

}  // namespace

double load_real(const void* element, DType dtype) { return load<double>(element, dtype); }
int64_t load_integer(const void* element, DType dtype) { return load<int64_t>(element, dtype); }
void store_real(void* element, DType dtype, double value) { store(element, dtype, value); }
void store_integer(void* element, DType dtype, int64_t value) { store(element, dtype, value); }

HostTensorND make_integer_tensor(std::span<const int64_t> values, const TensorShape& shape, DType dtype) {
  return make_tensor(values, shape, dtype);
}

HostTensorND make_real_tensor(std::span<const double> values, const TensorShape& shape, DType dtype) {
  return make_tensor(values, shape, dtype);
}

void copy_elements(const TensorND& target, const TensorND& source) {
  if (source.empty()) return;
  if (source.in_host_memory() && target.in_host_memory()) {
    if (target.shape() == source.shape() && (is_scattered(target.layout()) || is_scattered(source.layout())))
      return copy_by_lines(target.raw_ptr(), target.layout(), source.raw_ptr(), source.layout(), 0);
    copy_runs(target, source,
              [](void* to, const void* from, size_t bytes) { std::memmove(to, from, bytes); });
  } else if (source.in_host_memory()) {
    Accelerator* const accelerator = Accelerator::of(target.comp_node());
    if (accelerator && (!source.layout().is_contiguous() ||
                        (!target.layout().is_contiguous() && has_no_gaps(target.layout()))))
      return upload_in_order(target, source, *accelerator);
    Device& device = target.comp_node().device();
    copy_runs(target, source,
              [&](void* to, const void* from, size_t n) { device.copy_to_device(to, from, n); });
  } else if (target.in_host_memory() && source.layout().is_contiguous() &&
             (target.layout().is_contiguous() || !Accelerator::of(source.comp_node()))) {
    Device& device = source.comp_node().device();
    copy_runs(target, source,
              [&](void* to, const void* from, size_t n) { device.copy_to_host(to, from, n); });
  } else {
    copy_elements(target, download_span(source));
  }
}

}  // namespace inlay
