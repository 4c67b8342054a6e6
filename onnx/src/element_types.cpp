#include "element_types.h"

#include <map>

#include "inlay/core/fail.h"

namespace inlay::onnx {

std::optional<DType> dtype_from_code(int64_t code) {
  using enum DTypeEnum;
  static const std::map<int64_t, DType> kDtypes = {
      {1, Float32}, {2, Uint8}, {3, Int8},     {4, Uint16},   {5, Int16},   {6, Int32},
      {7, Int64},   {9, Bool},  {10, Float16}, {11, Float64}, {12, Uint32}, {13, Uint64},
  };
  if (code <= 0) fail("its element type is undefined");
  const auto entry = kDtypes.find(code);
  return entry == kDtypes.end() ? std::nullopt : std::optional(entry->second);
}

std::string describe_lacking_type(int64_t code) {
  static const std::map<int64_t, const char*> kNames = {
      {8, "string"},        {14, "complex64"},      {15, "complex128"}, {16, "bfloat16"},
      {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"},
      {21, "uint4"},        {22, "int4"},           {23, "float4e2m1"}, {24, "float8e8m0"},
      {25, "uint2"},        {26, "int2"},           {27, "float6e2m3"}, {28, "float6e3m2"},
  };
  const auto entry = kNames.find(code);
  return entry == kNames.end() ? fmt::format("the type number {}", code)
                               : fmt::format("the type {}", entry->second);
}

}  // namespace inlay::onnx
