#include "products/product.h"

#include "inlay/core/elements.h"
#include "inlay/core/parallel.h"

namespace inlay::cpu {
namespace {

// Integers wrap.
template <class T>
using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <class T>
void multiply_row(const Product& product, const Product::Instance& instance, int64_t row, bool has_bias) {
  const Windows& windows = product.windows;
  const Weights& weights = instance.weights;
  const T* const inputs = reinterpret_cast<const T*>(windows.input) + instance.input_offset;
  const Position position = position_at(as_span(windows.slides), row);
  Addresses results = windows.advanced(instance.results, position);
  for (int64_t column = 0; column < windows.columns.extent; ++column) {
    if (column > 0) windows.columns.advance(results, 1);
    const T* const factors =
        reinterpret_cast<const T*>(product.weight_tensor) + column * weights.columns.stride;
    Sum<T> sum = has_bias ? *reinterpret_cast<const T*>(results[Epilogue::kFirstOperand]) : T{};
    for_each_tap(as_span(windows.slides), position.data(), [&](ptrdiff_t offset, int64_t tap) {
      const ptrdiff_t tap_offset = weights.tap_offset(tap);
      for (int64_t channel = 0; channel < weights.channels.count; ++channel) {
        sum += static_cast<Sum<T>>(inputs[offset + channel * windows.channel_stride]) *
               static_cast<Sum<T>>(factors[tap_offset + channel * weights.channels.stride]);
      }
    });
    *reinterpret_cast<T*>(results[0]) = static_cast<T>(sum);
  }
}

// A sum that wraps has the same bits whether or not it is signed.
auto row_function(DType dtype) {
  if (dtype == dtype::Float64()) return multiply_row<double>;
  if (dtype.size() <= 2) return dtype.size() == 1 ? multiply_row<uint8_t> : multiply_row<uint16_t>;
  return dtype.size() == 4 ? multiply_row<uint32_t> : multiply_row<uint64_t>;
}

}  // namespace

void Product::narrow_to(const WeightSlice& slice) {
  instances = {slice.first_matrix, slice.first_matrix + slice.matrices};
  windows.columns.advance(windows.results, slice.first_column);
  windows.columns.extent = weights.columns.count = slice.columns;
}

std::optional<EncodedMatrix> Product::encoded_matrix(int64_t instance) const {
  if (!encoding) return std::nullopt;
  return EncodedMatrix(*encoding, packed, instance, weights.depth(), weights.columns.count);
}

Plane Product::weights_of_tap(int64_t instance_number, int64_t tap, PanelShape shape) const {
  if (packed) {
    const int64_t width = shape.padded(weights.columns.count);
    return Plane::of(packed_matrix(instance_number, shape) + tap * weights.channels.count * width, width);
  }
  return Plane::of(
      reinterpret_cast<const float*>(weight_tensor) + instance(instance_number).weights.tap_offset(tap),
      weights.channels.stride, weights.columns.stride);
}

int64_t Product::instance_count() const {
  if (instances) return instances->size();
  int64_t count = 1;
  for (const Repeat& repeat : repeats) count *= repeat.results.extent;
  return count;
}

Product::Instance Product::instance(int64_t number) const {
  Instance found{0, weights, windows.results};
  if (instances) number += instances->begin;
  for (size_t axis = repeats.size(); number > 0; number /= repeats[axis].results.extent) {
    const Repeat& repeat = repeats[--axis];
    const int64_t index = number % repeat.results.extent;
    found.input_offset += index * repeat.input_stride;
    found.weights.offset += index * repeat.weight_stride;
    repeat.results.advance(found.results, index);
  }
  return found;
}

void multiply_generic(const Product& product, DType dtype, bool has_bias, int threads) {
  constexpr int64_t kLeastProductsForThreads = 1 << 16;
  const int64_t rows = count_positions(as_span(product.windows.slides));
  const int64_t tasks = product.instance_count() * rows;
  const bool is_small =
      tasks * product.weights.depth() * product.weights.columns.count < kLeastProductsForThreads;
  const auto multiply = row_function(dtype);
  parallel_for(is_small ? 1 : threads, tasks, [&](int64_t task) {
    multiply(product, product.instance(task / rows), task % rows, has_bias);
  });
}

}  // namespace inlay::cpu
