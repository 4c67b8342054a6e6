#pragma once

#include <functional>

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Whether the node's device can run it.
using KernelTest = std::function<bool(const Program&, const Node&)>;

}  // namespace inlay::rewrite
