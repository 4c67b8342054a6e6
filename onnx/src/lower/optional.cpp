// The operators on optional values, where the value is a plain tensor or is left out.

#include "lower/compose.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

Results has_element(NodeView& node) {
  return scalar(node.graph(), node.optional_input(0).node() != nullptr, dtype::Bool());
}

Results get_element(NodeView& node) { return node.input(0); }

constexpr Lowering kLowerings[] = {
    {"OptionalGetElement", 18, get_element},
    {"OptionalHasElement", 18, has_element},
};

}  // namespace

std::span<const Lowering> optional_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
