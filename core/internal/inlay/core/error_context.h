#pragma once

#include <string_view>

#include "inlay/core/fail.h"

namespace inlay {

/// Runs `action`, and puts `place` in front of the message if it refuses its input.
template <class Action>
auto within(std::string_view place, const Action& action) {
  try {
    return action();
  } catch (const InvalidArgument& error) {
    fail("{}: {}", place, error.what());
  } catch (const Unsupported& error) {
    fail<Unsupported>("{}: {}", place, error.what());
  }
}

}  // namespace inlay
