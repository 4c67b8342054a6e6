#include "launch/source.h"

#include <fmt/format.h>

namespace inlay::opencl {

std::string_view value_type(DType dtype) {
  if (dtype.is_float()) return "float";
  const bool is_signed = dtype.is_integer() && !dtype.is_unsigned();
  switch (dtype.size()) {
    case 1: return is_signed ? "char" : "uchar";
    case 2: return is_signed ? "short" : "ushort";
    case 4: return is_signed ? "int" : "uint";
    default: return is_signed ? "long" : "ulong";
  }
}

std::string highest_value(DType dtype) {
  if (dtype == dtype::Float16()) return "65504.f";
  if (dtype.is_float()) return dtype == dtype::BFloat16() ? "0x1.fep127f" : "FLT_MAX";
  if (dtype == dtype::Bool()) return "1";
  return fmt::format("({}){}ul", value_type(dtype),
                     UINT64_MAX >> (64 - 8 * dtype.size() + (dtype.is_unsigned() ? 0 : 1)));
}

std::string lowest_value(DType dtype) {
  if (dtype.is_unsigned() || dtype == dtype::Bool()) return "0";
  return fmt::format("(-{}{})", highest_value(dtype), dtype.is_float() ? "" : " - 1");
}

Source::Source(size_t slots, size_t axes) : slots_(slots), axes_(axes) {
  define("SLOTS", static_cast<int64_t>(slots)).define("AXES", static_cast<int64_t>(axes)).add(cl::common);
}

Source& Source::add(std::string_view text) {
  text_ += text;
  return *this;
}

Source& Source::define(std::string_view name, std::string_view value) {
  return add(fmt::format("#undef {}\n#define {} {}\n", name.substr(0, name.find('(')), name, value));
}

Source& Source::define(std::string_view name, int64_t value) { return define(name, std::to_string(value)); }

Source& Source::define_tensor(std::string_view name, DType dtype) {
  return define(fmt::format("{}_type", name), value_type(dtype))
      .define(fmt::format("load_{}(i)", name), fmt::format("load_{}(AT({}), i)", dtype.name(), name))
      .define(fmt::format("store_{}(i, x)", name), fmt::format("store_{}(AT({}), i, x)", dtype.name(), name));
}

Source& Source::define_list(std::string_view name, size_t count) {
  std::string declared;
  std::string passed;
  for (size_t i = 0; i < count; ++i) {
    declared += fmt::format(", TENSOR({}{})", name, i);
    passed += fmt::format(", PASS({}{})", name, i);
  }
  return define(name, declared).define(fmt::format("PASS_{}", name), passed);
}

std::string load_from_list(std::string_view list, size_t index, DType dtype, std::string_view offset) {
  return fmt::format("load_{}(AT({}{}), {})", dtype.name(), list, index, offset);
}

}  // namespace inlay::opencl
