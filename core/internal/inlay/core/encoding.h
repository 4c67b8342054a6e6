#pragma once

// Constants that are held in fewer bits than their dtype has. Each element of one is
//
//   (code - zero point) * scale + offset
//
// in float32, with each step rounded. All but the code are optional, and may be shared by a block of
// elements. To operators such a constant is an ordinary one. Only a packing looks at its encoding.

#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "inlay/core/operator.h"

namespace inlay {

/// The type of the numbers in one part of an encoding. Saved plans store these values.
enum class CodeType : uint8_t {
  kNone,
  kFloat32,
  kFloat16,
  kBFloat16,
  kInt8,
  kUint8,
  kInt4,
  kUint4,
  kInt2,
  kUint2
};

constexpr int bits_of(CodeType type) {
  constexpr std::array kBits{0, 32, 16, 16, 8, 8, 4, 4, 2, 2};
  return kBits[static_cast<size_t>(type)];
}
constexpr bool is_integer(CodeType type) { return type >= CodeType::kInt8; }
constexpr bool is_unsigned(CodeType type) {
  return type == CodeType::kUint8 || type == CodeType::kUint4 || type == CodeType::kUint2;
}
std::string_view name_of(CodeType type);
/// `kNone` for a dtype that is no part of any encoding.
CodeType code_type_of(DType dtype);

/// A tensor whose element `i` on each axis is element `i / block` of `values`.
struct Blocked {
  /// Null for a part that an encoding lacks. Integers of less than 8 bits each have a byte here.
  ConstantPtr values;
  CodeType type = CodeType::kNone;
  /// The block's extent on each axis. It is the tensor's own where all positions share a value.
  TensorShape block;

  /// Each element by itself.
  static Blocked of(ConstantPtr constant);
  /// Whether all positions on the axis share their values.
  bool is_uniform(size_t axis) const { return values->layout()[axis] == 1; }
};

struct Encoding {
  enum Part : uint8_t { kCodes, kZeros, kScales, kOffsets, kParts };

  std::array<Blocked, kParts> parts;

  const Blocked& operator[](Part part) const { return parts[part]; }
  Blocked& operator[](Part part) { return parts[part]; }
  bool has(Part part) const { return parts[part].values != nullptr; }
  bool has_only_codes() const { return !has(kZeros) && !has(kScales) && !has(kOffsets); }
  /// Whether each element has a code of its own, of less than 32 bits.
  bool is_compact() const;

  /// With each part replaced. Absent if one of them is.
  std::optional<Encoding> transformed(
      const std::function<std::optional<Blocked>(const Blocked&)>& transform) const;
};

/// What the constant's recipe knows of how its elements are encoded, or repeat in blocks.
std::optional<Encoding> stated_encoding(const Constant& constant);
/// That encoding, or else the constant as its own codes. Absent if its dtype is no `CodeType`.
std::optional<Encoding> encoding_of(const ConstantPtr& constant);

/// The constant that the encoding stands for. Its dtype is a float, or else that of the codes.
ConstantPtr decoded(Encoding encoding, DType dtype, const TensorShape& shape);

/// Integers of 4 or 2 bits, as int8 or uint8. They lie in `bytes` in row-major order, low bits first.
ConstantPtr sub_byte_constant(ConstantPtr bytes, CodeType type, const TensorShape& shape);

/// A part of an encoding, for a view of the tensor. The second is absent if the new shape cuts across blocks.
Blocked viewed(const Blocked& source, const AxisView& view, const TensorShape& shape);
std::optional<Blocked> reshaped(const Blocked& source, const TensorShape& from, const TensorShape& to);
/// By NumPy's rules.
Blocked broadcast(const Blocked& source, const TensorShape& from, const TensorShape& to);

}  // namespace inlay
