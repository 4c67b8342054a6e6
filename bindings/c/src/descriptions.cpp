#include "descriptions.h"

#include <algorithm>

#include "dtype.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"
#include "inlay/exec/dim_rule.h"

namespace inlay::c_api {
namespace {

constexpr int64_t kAbsent = -1;

struct Extent {
  int64_t value = kAbsent;
  int64_t most = kAbsent;
};

Extent resolve(const Dim& declared, const Session& session) {
  if (declared.is_unknown()) return {};
  const auto with_options = [&](const std::string& name) -> Dim {
    if (session.fixed_dims().contains(name)) return session.fixed_dims().at(name);
    return exec::DimRule(name, session).symbol();
  };
  try {
    const Dim extent = substitute(declared, with_options);
    if (extent.is_unknown()) return {};
    if (extent.is_constant()) return {extent.value(), extent.value()};
    return {.most = upper_bound({&extent, 1}).value_or(kAbsent)};
  } catch (const InvalidArgument&) {
    // The expression overflows or divides by 0. If that matters, planning says so and names the operator.
    return {};
  }
}

}  // namespace

PortDescription::PortDescription(const Session::Port& port, const Session& session) : name_(port.name) {
  for (const Dim& declared : port.shape) {
    const Extent extent = resolve(declared, session);
    shape_.push_back(extent.value);
    max_shape_.push_back(extent.most);
    dim_names_.push_back(declared.is_constant() || declared.is_unknown() ? "" : declared.to_string());
  }
  for (const std::string& name : dim_names_) dim_name_pointers_.push_back(name.c_str());
  port_ = {.name = name_.c_str(),
           .dtype = to_c(port.dtype),
           .rank = shape_.size(),
           .shape = shape_.data(),
           .max_shape = max_shape_.data(),
           .dim_names = dim_name_pointers_.data()};
}

const inlay_tensor* TensorDescription::describe(const TensorLayout& layout, const void* data) {
  std::ranges::copy(layout.extents(), shape_.begin());
  tensor_ = {.dtype = to_c(layout.dtype),
             .rank = layout.ndim,
             .shape = shape_.data(),
             .data = data,
             .bytes = layout.span().dist_byte()};
  return &tensor_;
}

}  // namespace inlay::c_api
