#pragma once

#include <optional>
#include <span>
#include <string>

#include "inlay/mem/pack.h"

/// What can be said of well-formed buffers without a search.
namespace inlay::mem {

/// Names two pinned buffers that collide.
std::optional<std::string> explain_pin_collision(std::span<const Buffer> buffers);

/// Names the buffers that overflow a capacity below the lower bound.
std::string explain_overflow(std::span<const Buffer> buffers, int64_t capacity);

}  // namespace inlay::mem
