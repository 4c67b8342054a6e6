#include "inlay/onnx/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "inlay/core/elements.h"

namespace inlay::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A tensor's elements in row-major order.
class Elements {
 public:
  explicit Elements(const HostTensorND& tensor)
      : tensor_(tensor.layout().is_contiguous() ? tensor : HostTensorND().copy_from(tensor)) {}

  double real(size_t index) const { return load_real(address(index), tensor_.dtype()); }
  int64_t integer(size_t index) const { return load_integer(address(index), tensor_.dtype()); }

  std::string text(size_t index) const {
    if (tensor_.dtype().is_float()) return fmt::format("{:.9g}", real(index));
    if (tensor_.dtype().is_unsigned()) return std::to_string(static_cast<uint64_t>(integer(index)));
    return std::to_string(integer(index));
  }

 private:
  const std::byte* address(size_t index) const { return tensor_.raw_ptr() + index * tensor_.dtype().size(); }

  HostTensorND tensor_;
};

double largest_finite_magnitude(const Elements& elements, size_t count) {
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

Comparison compare(const HostTensorND& actual, const HostTensorND& expected, const Tolerance& tolerance) {
  if (actual.dtype() != expected.dtype()) {
    return incomparable("dtype", actual.dtype().name(), expected.dtype().name());
  }
  if (actual.shape() != expected.shape()) {
    return incomparable("shape", actual.shape().to_string(), expected.shape().to_string());
  }
  const Elements got(actual);
  const Elements wanted(expected);
  const size_t count = expected.shape().total_nr_elems();
  const bool is_float = expected.dtype().is_float();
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
    result.mismatch =
        fmt::format("{} of {} elements differ; element {} is {}, but {} is expected", wrong, count,
                    position(worst, expected.shape()), got.text(worst), wanted.text(worst));
  }
  return result;
}

}  // namespace inlay::onnx
