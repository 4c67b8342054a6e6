#pragma once

// ONNX's element types, and its numbers for them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "inlay/core/dtype.h"
#include "inlay/core/encoding.h"

namespace inlay::onnx {

/// Integers of 4 and 2 bits have no dtype. A var holds each of them in an int8 or uint8.
struct ElementType {
  DType dtype;
  /// `kNone` for every other type.
  CodeType sub_byte = CodeType::kNone;

  bool operator==(const ElementType&) const = default;
  bool is_sub_byte() const { return sub_byte != CodeType::kNone; }
  std::string_view name() const { return is_sub_byte() ? name_of(sub_byte) : dtype.name(); }
};

/// Absent for a type that inlay lacks. Throws for a number that can be no type's.
std::optional<ElementType> type_from_code(int64_t code);

/// As in "the type string", for a code without an element type.
std::string describe_lacking_type(int64_t code);

}  // namespace inlay::onnx
