#pragma once

// Names that MegEngine code uses for things that inlay or the standard library calls otherwise.

#include <optional>
#include <vector>

#include "inlay/core/error.h"
#include "inlay/core/event_bus.h"
#include "inlay/core/layout.h"

namespace inlay {

/// So that `cg::VarNode` and `cg::event::StaticMemAlloc` mean inlay's.
namespace cg = ::inlay;

using MegBrainError = Error;
using SyncEventConnecter = EventBus;
using TensorShapeArray = std::vector<TensorShape>;

template <class T>
using SmallVector = std::vector<T>;

template <class T>
using Maybe = std::optional<T>;
inline constexpr std::nullopt_t None = std::nullopt;

using dt_float32 = float;
using dt_int32 = int32_t;
using dt_uint8 = uint8_t;
using dt_byte = std::byte;

}  // namespace inlay
