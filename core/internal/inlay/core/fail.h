#pragma once

#include <fmt/format.h>

#include "inlay/core/error.h"

namespace inlay {

/// Throws `E` with a formatted message.
template <class E = InvalidArgument, class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> message, const Args&... args) {
  throw E(fmt::format(message, args...));
}

}  // namespace inlay
