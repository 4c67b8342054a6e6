// The terms that change a dtype.

#include "formulas/terms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formulas/cast_terms.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
class Operand {
 public:
  HWY_INLINE explicit Operand(const Plane& plane) : plane_(plane), mask_(plane.column_stride == 0 ? 0 : -1) {}

  template <class Tag>
  HWY_INLINE hn::Vec<Tag> at(Tag tag, int64_t row, int64_t column) const {
    return vec::load_floats(tag, plane_.row<const T>(row) + (column & mask_));
  }

 private:
  Plane plane_;
  int64_t mask_;
};

/// Calls `body(tag, row, column, the result's address)`.
template <class Result, class Body>
HWY_INLINE void for_results(const TermCall& call, const Body& body) {
  const Plane result = call.result;
  for (int64_t row = 0, rows = call.rows, columns = call.columns; row < rows; ++row) {
    vec::for_vectors(columns, [&](auto tag, int64_t column)
                                  HWY_ATTR { body(tag, row, column, result.row<Result>(row) + column); });
  }
}

template <class From, class To>
void cast(const TermCall& call) {
  const Operand<From> x(call.operands[0]);
  for_results<To>(call, [&](auto tag, int64_t row, int64_t column, To* result)
                            HWY_ATTR { vec::store_floats(tag, x.at(tag, row, column), result); });
}

// Only AVX-512 converts to int64 itself, but nearly all numbers fit an int32.
void cast_to_int64(const TermCall& call) {
  const Operand<float> x(call.operands[0]);
  const hn::ScalableTag<int64_t> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<int64_t>());
  for (int64_t row = 0, columns = call.columns; row < call.rows; ++row) {
    int64_t* const results = call.result.row<int64_t>(row);
    for (int64_t i = 0; i < columns; i += kLanes) {
      if (i + kLanes <= columns) {
        const auto values = x.at(narrow, row, i);
        if (hn::AllTrue(narrow, hn::Abs(values) < hn::Set(narrow, 0x1p31F))) {
          const auto integers = hn::ConvertTo(hn::RebindToSigned<decltype(narrow)>(), values);
          hn::StoreU(hn::PromoteTo(wide, integers), wide, results + i);
          continue;
        }
      }
      for (int64_t lane = i; lane < std::min(i + kLanes, columns); ++lane)
        store_real(results + lane, dtype::Int64(), hn::GetLane(x.at(hn::CappedTag<float, 1>(), row, lane)));
    }
  }
}

template <class Code>
HWY_FLATTEN void quantize(const TermCall& call) {
  const Operand<float> x(call.operands[0]);
  const Operand<float> scale(call.operands[1]);
  const Operand<float> zero(call.operands[2]);
  if (call.operands[2].column_stride == 0 && call.operands[2].row_stride == 0) {
    return vec::store_codes<Code>(call.result, call.rows, call.columns, *call.operands[2].row<float>(0),
                                  [&](auto tag, int64_t row, int64_t column) HWY_ATTR {
                                    return x.at(tag, row, column) / scale.at(tag, row, column);
                                  });
  }
  for_results<Code>(call, [&](auto tag, int64_t row, int64_t column, Code* result) HWY_ATTR {
    const auto steps = x.at(tag, row, column) / scale.at(tag, row, column);
    vec::store_integers(tag, vec::round_to_code(tag, steps, zero.at(tag, row, column)), result);
  });
}

template <class Code>
void dequantize(const TermCall& call) {
  const Operand<Code> x(call.operands[0]);
  const Operand<float> scale(call.operands[1]);
  const Operand<float> zero(call.operands[2]);
  for_results<float>(call, [&](auto tag, int64_t row, int64_t column, float* result) HWY_ATTR {
    hn::StoreU((x.at(tag, row, column) - zero.at(tag, row, column)) * scale.at(tag, row, column), tag,
               result);
  });
}

template <class T>
TermFunction cast_of(bool widens) {
  return widens ? cast<T, float> : cast<float, T>;
}

}  // namespace

TermFunction cast_for_target(DType narrow, bool widens) {
  switch (narrow.enumv()) {
    case DTypeEnum::Float16: return cast_of<Half>(widens);
    case DTypeEnum::BFloat16: return cast_of<BFloat16>(widens);
    case DTypeEnum::Int8: return cast_of<int8_t>(widens);
    case DTypeEnum::Uint8: return cast_of<uint8_t>(widens);
    case DTypeEnum::Int32: return cast_of<int32_t>(widens);
    case DTypeEnum::Int64: return widens ? nullptr : cast_to_int64;
    case DTypeEnum::Bool: return widens ? cast<bool, float> : nullptr;
    default: return nullptr;
  }
}

TermFunction quantize_for_target(bool is_unsigned) {
  return is_unsigned ? quantize<uint8_t> : quantize<int8_t>;
}

TermFunction dequantize_for_target(bool is_unsigned) {
  return is_unsigned ? dequantize<uint8_t> : dequantize<int8_t>;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(cast_for_target);
HWY_EXPORT(quantize_for_target);
HWY_EXPORT(dequantize_for_target);

TermFunction find_cast_term(DType from, DType to) {
  const bool widens = to == dtype::Float32();
  if (!widens && from != dtype::Float32()) return nullptr;
  return HWY_DYNAMIC_DISPATCH(cast_for_target)(widens ? from : to, widens);
}

TermFunction find_quantize_term(DType codes) {
  return HWY_DYNAMIC_DISPATCH(quantize_for_target)(codes.is_unsigned());
}

TermFunction find_dequantize_term(DType codes) {
  return HWY_DYNAMIC_DISPATCH(dequantize_for_target)(codes.is_unsigned());
}

}  // namespace inlay::cpu
#endif
