#include "element_types.h"

#include <map>

#include "inlay/core/fail.h"

namespace inlay::onnx {

std::optional<ElementType> type_from_code(int64_t code) {
  using enum DTypeEnum;
  static const std::map<int64_t, ElementType> kTypes = {
      {1, {Float32}},
      {2, {Uint8}},
      {3, {Int8}},
      {4, {Uint16}},
      {5, {Int16}},
      {6, {Int32}},
      {7, {Int64}},
      {9, {Bool}},
      {10, {Float16}},
      {11, {Float64}},
      {12, {Uint32}},
      {13, {Uint64}},
      {16, {DTypeEnum::BFloat16}},
      {21, {Uint8, CodeType::kUint4}},
      {22, {Int8, CodeType::kInt4}},
      {25, {Uint8, CodeType::kUint2}},
      {26, {Int8, CodeType::kInt2}},
  };
  if (code <= 0) fail("its element type is undefined");
  const auto entry = kTypes.find(code);
  return entry == kTypes.end() ? std::nullopt : std::optional(entry->second);
}

std::string describe_lacking_type(int64_t code) {
  static const std::map<int64_t, const char*> kNames = {
      {8, "string"},          {14, "complex64"},  {15, "complex128"},     {17, "float8e4m3fn"},
      {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"}, {23, "float4e2m1"},
      {24, "float8e8m0"},     {27, "float6e2m3"}, {28, "float6e3m2"},
  };
  const auto entry = kNames.find(code);
  return entry == kNames.end() ? fmt::format("the type number {}", code)
                               : fmt::format("the type {}", entry->second);
}

}  // namespace inlay::onnx
