#include "inlay/tensor_io/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "inlay/core/constant_pieces.h"
#include "inlay/core/elements.h"

namespace inlay {
namespace {

using onnx::Comparison;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A tensor's elements in row-major order. They are read a piece at a time, so it is best to keep that order.
class Elements {
 public:
  explicit Elements(const ConstantPtr& tensor)
      : count_(tensor->layout().total_nr_elems()),
        dtype_(tensor->layout().dtype),
        vector_(reshaped(tensor, {count_})) {}

  double real(size_t index) { return load_real(address(index), dtype_); }
  int64_t integer(size_t index) { return load_integer(address(index), dtype_); }

  std::string text(size_t index) {
    if (dtype_.is_float()) return fmt::format("{:.9g}", real(index));
    if (dtype_.is_unsigned()) return std::to_string(static_cast<uint64_t>(integer(index)));
    return std::to_string(integer(index));
  }

 private:
  const std::byte* address(size_t index) {
    constexpr size_t kPiece = 8 << 10;
    if (index - first_ >= piece_.shape()[0]) {
      first_ = index;
      piece_ = reader_.read(
          vector_, {{static_cast<int64_t>(index), static_cast<int64_t>(std::min(kPiece, count_ - index))}});
    }
    return piece_.raw_ptr() + (index - first_) * dtype_.size();
  }

  size_t count_;
  DType dtype_;
  ConstantPtr vector_;
  PieceReader reader_;
  HostTensorND piece_;
  size_t first_ = 0;
};

double largest_finite_magnitude(Elements& elements, size_t count) {
  double largest = 0;
  for (size_t i = 0; i < count; ++i) {
    const double magnitude = std::abs(elements.real(i));
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  return largest;
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

std::string position(size_t index, const TensorShape& shape) {
  std::string text;
  for (size_t axis = shape.ndim; axis-- > 0; index /= shape[axis]) {
    text.insert(0, fmt::format("{}{}", axis == 0 ? "" : ", ", index % shape[axis]));
  }
  return fmt::format("[{}]", text);
}

Comparison incomparable(const char* what, const std::string& actual, const std::string& expected) {
  return {false, kInfinity, fmt::format("its {} is {}, but {} is expected", what, actual, expected)};
}

}  // namespace

Comparison tensor_io::compare(const HostTensorND& actual, const ConstantPtr& expected,
                              const onnx::Tolerance& tolerance) {
  const TensorLayout& layout = expected->layout();
  if (actual.dtype() != layout.dtype)
    return incomparable("dtype", actual.dtype().name(), layout.dtype.name());
  if (actual.shape() != layout) return incomparable("shape", actual.shape().to_string(), layout.to_string());
  Elements got(std::make_shared<const Constant>(actual));
  Elements wanted(expected);
  const size_t count = layout.total_nr_elems();
  const bool is_float = layout.dtype.is_float();
  const double slack = tolerance.absolute + tolerance.of_largest * largest_finite_magnitude(wanted, count);

  Comparison result;
  size_t wrong = 0;
  size_t worst = 0;
  double worst_difference = -1;
  for (size_t i = 0; i < count; ++i) {
    const double reference = wanted.real(i);
    const double difference = distance(got.real(i), reference);
    result.largest_difference = std::max(result.largest_difference, difference);
    const bool is_off =
        is_float ? std::isinf(difference) || difference > slack + tolerance.relative * std::abs(reference)
                 : got.integer(i) != wanted.integer(i);
    if (!is_off) continue;
    ++wrong;
    if (difference > worst_difference) {
      worst_difference = difference;
      worst = i;
    }
  }
  if (wrong > 0) {
    result.matches = false;
    result.mismatch = fmt::format("{} of {} elements differ; element {} is {}, but {} is expected", wrong,
                                  count, position(worst, layout), got.text(worst), wanted.text(worst));
  }
  return result;
}

Comparison onnx::compare(const HostTensorND& actual, const HostTensorND& expected,
                         const Tolerance& tolerance) {
  return tensor_io::compare(actual, std::make_shared<const Constant>(expected), tolerance);
}

}  // namespace inlay
