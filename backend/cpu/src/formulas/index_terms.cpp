// The terms on int64 that make masks from positions. SSE2 cannot compare such numbers, so unlike the plain
// terms these exist for each target.

#include "formulas/terms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formulas/index_terms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using opr::Mode;
using enum opr::Elemwise::Mode;

template <Mode kMode, class Tag>
HWY_INLINE void apply(const int64_t* first, const int64_t* second, std::byte* results, int64_t column) {
  const auto a = hn::LoadU(Tag(), first);
  const auto b = hn::LoadU(Tag(), second);
  if constexpr (kMode == EQ || kMode == LT || kMode == LEQ) {
    const hn::RebindToUnsigned<Tag> words;
    const hn::Rebind<uint8_t, Tag> bytes;
    const auto holds = hn::RebindMask(words, kMode == EQ ? a == b : kMode == LT ? a < b : hn::Not(b < a));
    hn::StoreU(hn::TruncateTo(bytes, hn::IfThenElseZero(holds, hn::Set(words, 1))), bytes,
               reinterpret_cast<uint8_t*>(results) + column);
  } else {
    const auto result = kMode == ADD   ? a + b
                        : kMode == SUB ? a - b
                        : kMode == MAX ? hn::Max(a, b)
                        : kMode == MIN ? hn::Min(a, b)
                                       : hn::Max(a, hn::Zero(Tag()) - a);
    hn::StoreU(result, Tag(), reinterpret_cast<int64_t*>(results) + column);
  }
}

template <Mode kMode>
void map(const TermCall& call) {
  using Tag = hn::ScalableTag<int64_t>;
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  const Plane a = call.operands[0];
  const Plane b = call.operands[kMode == ABS ? 0 : 1];
  // ANDed with a column, these give 0 for an operand that has one value for all columns.
  const int64_t a_mask = a.column_stride == 0 ? 0 : -1;
  const int64_t b_mask = b.column_stride == 0 ? 0 : -1;
  for (int64_t row = 0, columns = call.columns; row < call.rows; ++row) {
    const int64_t* const first = a.row<const int64_t>(row);
    const int64_t* const second = b.row<const int64_t>(row);
    std::byte* const results = call.result.row<std::byte>(row);
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes)
      apply<kMode, Tag>(first + (i & a_mask), second + (i & b_mask), results, i);
    for (; i < columns; ++i)
      apply<kMode, hn::CappedTag<int64_t, 1>>(first + (i & a_mask), second + (i & b_mask), results, i);
  }
}

}  // namespace

TermFunction index_term_for_target(Mode mode) {
  if constexpr (hn::MaxLanes(hn::ScalableTag<int64_t>()) > 1) {
    switch (mode) {
      case ABS: return map<ABS>;
      case ADD: return map<ADD>;
      case SUB: return map<SUB>;
      case MAX: return map<MAX>;
      case MIN: return map<MIN>;
      case EQ: return map<EQ>;
      case LT: return map<LT>;
      case LEQ: return map<LEQ>;
      default: break;
    }
  }
  return nullptr;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(index_term_for_target);

TermFunction find_index_term(opr::Mode mode) { return HWY_DYNAMIC_DISPATCH(index_term_for_target)(mode); }

}  // namespace inlay::cpu
#endif
