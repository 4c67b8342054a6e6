#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/onnx/import.h"

namespace inlay::onnx {
namespace {

SymbolVar find_var(const std::vector<NamedVar>& vars, std::string_view name, std::string_view kind) {
  const auto found = std::ranges::find(vars, name, &NamedVar::name);
  if (found != vars.end()) return found->var;
  std::vector<std::string_view> names;
  names.reserve(vars.size());
  for (const NamedVar& var : vars) names.push_back(var.name);
  if (names.empty()) fail("the model has no {} '{}'; it has none", kind, name);
  const std::string listed = fmt::format("{}", fmt::join(names, "', '"));
  fail("the model has no {} '{}'; it has '{}'", kind, name, listed);
}

}  // namespace

SymbolVar Model::input(std::string_view name) const { return find_var(inputs, name, "input"); }
SymbolVar Model::output(std::string_view name) const { return find_var(outputs, name, "output"); }

}  // namespace inlay::onnx
