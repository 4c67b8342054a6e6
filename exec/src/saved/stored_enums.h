#pragma once

// The file's enumerations have the values of ours, which may therefore only grow at their ends.

#include "inlay/core/dim_table.h"
#include "inlay/core/fail.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"
#include "plan_file.h"
#include "plan_generated.h"

namespace inlay::exec {

template <class Ours>
struct StoredEnum;

#define INLAY_STORED_ENUM(Ours, last, Stored)                                              \
  template <>                                                                              \
  struct StoredEnum<Ours> {                                                                \
    using Type = stored::Stored;                                                           \
    static_assert(static_cast<int>(Ours::last) == static_cast<int>(stored::Stored##_MAX)); \
    static constexpr int kLast = stored::Stored##_MAX;                                     \
    static constexpr std::string_view kName = #Stored;                                     \
  }

INLAY_STORED_ENUM(DimExpression::Kind, kGroup, ExpressionKind);
INLAY_STORED_ENUM(DTypeEnum, BFloat16, DType);
INLAY_STORED_ENUM(CodeType, kUint2, CodeType);
INLAY_STORED_ENUM(AxisOrder, kChannelsLast, AxisOrder);
INLAY_STORED_ENUM(Sharing, kAppend, Sharing);
INLAY_STORED_ENUM(StorageClass, kState, StorageClass);
INLAY_STORED_ENUM(StageResult, kInInnerLoop, StageResult);
INLAY_STORED_ENUM(Split::Combine, kMoments, Combine);
INLAY_STORED_ENUM(InputUse, kShape, InputUse);
INLAY_STORED_ENUM(ControlKind, kRest, ControlKind);
INLAY_STORED_ENUM(Step::Kind, kState, StepKind);
INLAY_STORED_ENUM(Requirement::Relation, kBroadcastable, Relation);

#undef INLAY_STORED_ENUM

template <class Ours>
typename StoredEnum<Ours>::Type to_stored(Ours value) {
  return static_cast<typename StoredEnum<Ours>::Type>(value);
}

template <class Ours>
Ours from_stored(typename StoredEnum<Ours>::Type value) {
  if (value > StoredEnum<Ours>::kLast)
    fail<Unsupported>("it needs a newer release: {} {} is unknown", StoredEnum<Ours>::kName, int{value});
  return static_cast<Ours>(value);
}

}  // namespace inlay::exec
