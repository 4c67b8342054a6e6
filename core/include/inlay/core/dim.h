#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace inlay {

/// The values that named symbols have in one run.
class DimValues {
 public:
  void set(std::string_view name, int64_t value);
  std::optional<int64_t> find(std::string_view name) const;
  bool operator==(const DimValues&) const = default;

 private:
  std::vector<std::pair<std::string, int64_t>> values_;
};

/// An extent, stride or index: an integer expression over named symbols, which are never negative.
/// It is kept in a normal form, so `n + n == 2 * n`. Overflow of 64 bits is an error.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T value) : constant_(static_cast<int64_t>(value)) {}

  static Dim symbol(std::string name);
  /// A value that only the run can tell. Like a NaN, it spreads through arithmetic and equals nothing.
  static Dim unknown();

  bool is_constant() const { return !terms_; }
  bool is_unknown() const;
  /// The value of a constant; anything else is an error.
  int64_t value() const;
  int64_t evaluate(const DimValues& values) const;
  std::string to_string() const;

  /// Whether the two are the same expression, and so equal for all values of the symbols.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

 private:
  friend struct DimForm;
  struct Terms;

  int64_t constant_ = 0;
  std::shared_ptr<const Terms> terms_;
};

/// A symbolic shape, or the elements of a small integer tensor.
using Dims = std::vector<Dim>;

/// Dividing by the constant 0 is an error. A symbolic divisor of 0 gives 0, unless it cancels, as in n / n.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim product(std::span<const Dim> dims);

/// As in "(batch, 3, 2*n + 2)".
std::string to_string(const Dims& dims);

/// How the largest size of a tensor with bounded dims is found. Both methods are safe.
enum class BoundMethod {
  kTight,     ///< Bounds the product of the extents as a whole.
  kInterval,  ///< Bounds each extent alone, by interval arithmetic.
};

}  // namespace inlay
