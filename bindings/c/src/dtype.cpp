#include "dtype.h"

#include <optional>
#include <utility>

#include "inlay/core/fail.h"

namespace inlay::c_api {
namespace {

using enum DTypeEnum;
constexpr std::pair<inlay_dtype, DTypeEnum> kDTypes[] = {
    {INLAY_FLOAT32, Float32},   {INLAY_FLOAT64, Float64}, {INLAY_FLOAT16, Float16}, {INLAY_BOOL, Bool},
    {INLAY_INT8, Int8},         {INLAY_INT16, Int16},     {INLAY_INT32, Int32},     {INLAY_INT64, Int64},
    {INLAY_UINT8, Uint8},       {INLAY_UINT16, Uint16},   {INLAY_UINT32, Uint32},   {INLAY_UINT64, Uint64},
    {INLAY_BFLOAT16, BFloat16},
};

std::optional<DType> find_dtype(inlay_dtype dtype) {
  for (const auto& [number, value] : kDTypes) {
    if (number == dtype) return value;
  }
  return std::nullopt;
}

}  // namespace

DType from_c(inlay_dtype dtype) {
  const std::optional<DType> found = find_dtype(dtype);
  if (!found) fail("there is no dtype with the number {}", dtype);
  return *found;
}

inlay_dtype to_c(DType dtype) {
  for (const auto& [number, value] : kDTypes) {
    if (value == dtype.enumv()) return number;
  }
  fail<Unsupported>("the C API has no dtype {}", dtype.name());
}

}  // namespace inlay::c_api

size_t inlay_dtype_size(inlay_dtype dtype) noexcept {
  const auto found = inlay::c_api::find_dtype(dtype);
  return found ? found->size() : 0;
}

const char* inlay_dtype_name(inlay_dtype dtype) noexcept {
  const auto found = inlay::c_api::find_dtype(dtype);
  return found ? found->name() : "unknown";
}
