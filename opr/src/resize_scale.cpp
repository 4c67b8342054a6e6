#include "resize_scale.h"

#include <bit>
#include <cmath>
#include <limits>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay::opr {
namespace {

constexpr int kMantissaBits = std::numeric_limits<float>::digits;
/// Float32 holds every integer up to this one.
constexpr double kLargestExactInteger = 1 << kMantissaBits;

// Whether the float32 product rounds down as the exact product by `fraction` does, for all extents up to
// `most`.
bool floors_alike(const ResizeOp::Scale& fraction, float scale, double most) {
  if (fraction.output != std::floor(fraction.output)) return false;
  const double error = scale * fraction.input / fraction.output - 1;
  if (error == 0) {
    // The numerator's factors of 2 go into the exponent.
    const auto numerator = static_cast<uint64_t>(fraction.output);
    return most * static_cast<double>(numerator >> std::countr_zero(numerator)) <= kLargestExactInteger;
  }
  // A product that should be whole must round back up to it, and no other may reach the next integer.
  return error >= -0.5 / kLargestExactInteger && most * fraction.output < kLargestExactInteger / 2;
}

// With the scale as `mantissa / 2^shift`, the product is an integer, and rounding lifts it to the next
// multiple of `2^shift` if that is at most half an ulp away. Half an ulp doubles at each power of 2: a
// staircase, which is a sum of steps.
Dim rounded_product(const Dim& extent, float scale, int64_t most) {
  int exponent = 0;
  const auto mantissa = static_cast<int64_t>(std::ldexp(std::frexp(scale, &exponent), kMantissaBits));
  const int shift = kMantissaBits - exponent;
  // Each step repeats the extent, so a chain of such resizes would grow exponentially.
  constexpr size_t kLongestExtentText = 1000;
  const auto largest = static_cast<double>(most);
  if (largest > kLargestExactInteger || largest * scale >= kLargestExactInteger / 2 || shift < 0 ||
      shift > 2 * kMantissaBits || extent.to_string().size() > kLongestExtentText) {
    return Dim::unknown();
  }
  Dim half_ulp = 0;
  int64_t reached = 0;
  for (int64_t power = int64_t{1} << kMantissaBits; power <= most * mantissa; power *= 2) {
    const int64_t last_below = (power - 1) / mantissa;
    const int64_t height = power >> kMantissaBits;
    half_ulp = half_ulp + inlay::min(inlay::max(extent - last_below, 0), 1) * (height - reached);
    reached = height;
  }
  return floor_div(extent * mantissa + half_ulp, int64_t{1} << shift);
}

}  // namespace

// Taken at its word, the float32 nearest to 1/3 would sample element 2 for position 1, not element 3.
ResizeOp::Scale as_fraction(double scale) {
  if (!(scale > 0 && scale < 0x1p31)) fail("a scale must be positive and below 2^31, but is {}", scale);
  constexpr int kLargestDenominator = 1024;
  for (int denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const double numerator = std::round(scale * denominator);
    if (numerator > 0 && static_cast<float>(numerator / denominator) == static_cast<float>(scale)) {
      return {numerator, static_cast<double>(denominator)};
    }
  }
  return {scale, 1};
}

Dim scaled_extent(const Dim& extent, double scale) {
  const ResizeOp::Scale fraction = as_fraction(scale);
  const auto single = static_cast<float>(scale);
  if (single == 1 || extent.is_unknown()) return extent;
  if (extent.is_constant()) return truncated_extent(static_cast<float>(extent.value()) * single);
  // An extent without a bound is inferred again, as a number, before it is planned for.
  const std::optional<int64_t> most = upper_bound({&extent, 1});
  if (floors_alike(fraction, single, static_cast<double>(most.value_or(0))))
    return floor_div(extent * static_cast<int64_t>(fraction.output), static_cast<int64_t>(fraction.input));
  return most ? rounded_product(extent, single, *most) : Dim::unknown();
}

Dim truncated_extent(double extent) {
  if (!(extent < 0x1p62)) fail("the resulting extent {} is too large", extent);
  return static_cast<int64_t>(extent);
}

}  // namespace inlay::opr
