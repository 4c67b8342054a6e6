// Sixteen bytes at a time keep up with the widest vectors of floats, and every CPU has such vectors. So these
// terms use the compiler's own vector types, and exist once and not for each target.

#include "formulas/byte_terms.h"

#include <cstring>

namespace inlay::cpu {
namespace {

constexpr int64_t kBytes = 16;
static_assert(kBytes <= kMaxLanes);

// Arithmetic is unsigned, so that it wraps.
using Bytes [[gnu::vector_size(kBytes)]] = uint8_t;
using SignedBytes [[gnu::vector_size(kBytes)]] = int8_t;

/// `kFunction` takes three vectors, of which it ignores those that its mode lacks.
template <auto kFunction>
void map(const TermCall& call) {
  const size_t last = call.term.operand_count() - 1;
  const Plane a = call.operands[0];
  const Plane b = call.operands[last == 0 ? 0 : 1];
  const Plane c = call.operands[last];
  for (int64_t row = 0, columns = call.columns; row < call.rows; ++row) {
    std::byte* const result = call.result.row<std::byte>(row);
    const auto apply = [&](int64_t column, auto count) {
      const auto load = [&](const Plane& plane) {
        Bytes values{};
        std::memcpy(&values, plane.row<std::byte>(row) + column * plane.column_stride, count);
        return values;
      };
      const Bytes values = kFunction(load(a), load(b), load(c));
      std::memcpy(result + column, &values, count);
    };
    int64_t column = 0;
    for (; column + kBytes <= columns; column += kBytes)
      apply(column, std::integral_constant<size_t, kBytes>());
    if (column < columns) apply(column, static_cast<size_t>(columns - column));
  }
}

/// All bits in the lanes where `a < b` as `Ordered`.
template <class Ordered>
Bytes is_less(Bytes a, Bytes b) {
  return reinterpret_cast<Bytes>(reinterpret_cast<Ordered>(a) < reinterpret_cast<Ordered>(b));
}

Bytes is_equal(Bytes a, Bytes b) { return reinterpret_cast<Bytes>(a == b); }
Bytes blend(Bytes mask, Bytes yes, Bytes no) { return (mask & yes) | (~mask & no); }

template <class T>
struct OrderedModes {
  static Bytes absolute(Bytes a, Bytes, Bytes) { return blend(is_less<T>(a, Bytes{}), -a, a); }
  static Bytes relu(Bytes a, Bytes, Bytes) { return a & ~is_less<T>(a, Bytes{}); }
  static Bytes maximum(Bytes a, Bytes b, Bytes) { return blend(is_less<T>(a, b), b, a); }
  static Bytes minimum(Bytes a, Bytes b, Bytes) { return blend(is_less<T>(a, b), a, b); }
  static Bytes less(Bytes a, Bytes b, Bytes) { return is_less<T>(a, b) & 1; }
  static Bytes less_or_equal(Bytes a, Bytes b, Bytes) { return ~is_less<T>(b, a) & 1; }

  static TermFunction find(opr::Mode mode) {
    using enum opr::Elemwise::Mode;
    switch (mode) {
      case ABS: return map<absolute>;
      case RELU: return map<relu>;
      case MAX: return map<maximum>;
      case MIN: return map<minimum>;
      case LT: return map<less>;
      case LEQ: return map<less_or_equal>;
      default: return nullptr;
    }
  }
};

Bytes negate(Bytes a, Bytes, Bytes) { return -a; }
Bytes add(Bytes a, Bytes b, Bytes) { return a + b; }
Bytes subtract(Bytes a, Bytes b, Bytes) { return a - b; }
Bytes multiply(Bytes a, Bytes b, Bytes) { return a * b; }
Bytes both(Bytes a, Bytes b, Bytes) { return a & b; }
Bytes either(Bytes a, Bytes b, Bytes) { return a | b; }
Bytes differing(Bytes a, Bytes b, Bytes) { return a ^ b; }
Bytes equal(Bytes a, Bytes b, Bytes) { return is_equal(a, b) & 1; }
Bytes choose(Bytes condition, Bytes a, Bytes b) { return blend(is_equal(condition, Bytes{}), b, a); }

}  // namespace

TermFunction find_byte_term(opr::Mode mode, DType dtype) {
  using enum opr::Elemwise::Mode;
  switch (mode) {
    case NEGATE: return map<negate>;
    case ADD: return map<add>;
    case SUB: return map<subtract>;
    case MUL: return map<multiply>;
    case AND: return map<both>;
    case OR: return map<either>;
    case XOR: return map<differing>;
    case EQ: return map<equal>;
    case WHERE: return map<choose>;
    default:
      return dtype.is_unsigned() ? OrderedModes<Bytes>::find(mode) : OrderedModes<SignedBytes>::find(mode);
  }
}

}  // namespace inlay::cpu
