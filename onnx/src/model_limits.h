#pragma once

// What a file may ask for. All lie far above real use, and exist so that a damaged file is refused quickly.

#include <cstddef>

namespace inlay::onnx {

/// In a graph, with its functions inlined.
constexpr size_t kMaxNodes = 1'000'000;
/// The names and lists that inlining copies out of functions.
constexpr size_t kMaxInlinedBytes = 256 << 20;
/// Of function calls, and of messages in a file.
constexpr size_t kMaxNesting = 64;

}  // namespace inlay::onnx
