#pragma once

#include "inlay/core/error.h"
#include "loaded_model.h"

namespace inlay::cli {

/// `refusal`, which planning with `options` has given, and what --min and --multiple would change about it.
/// That takes one more plan, and only if a dim is bounded.
NotEnoughMemory with_advice_on_dims(const NotEnoughMemory& refusal, const LoadedModel& loaded,
                                    GraphOptions options);

}  // namespace inlay::cli
