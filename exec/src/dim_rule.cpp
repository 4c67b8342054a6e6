#include "inlay/exec/dim_rule.h"

#include <limits>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/exec/session.h"

namespace inlay::exec {
namespace {

std::optional<int64_t> setting_for(const std::string& name, const DimRule::Settings& settings) {
  const auto entry = settings.find(name);
  return entry == settings.end() ? std::nullopt : std::optional(entry->second);
}

}  // namespace

DimRule::DimRule(std::string name, const Settings& min_dims, const Settings& max_dims,
                 const Settings& multiples)
    : name_(std::move(name)),
      least_(setting_for(name_, min_dims).value_or(0)),
      most_(setting_for(name_, max_dims)),
      multiple_(setting_for(name_, multiples).value_or(1)) {
  const int64_t most = most_.value_or(std::numeric_limits<int64_t>::max());
  if (least_ < 0 || most < 0) fail("dim '{}' cannot be {}", name_, least_ < 0 ? least_ : most);
  if (multiple_ < 1) fail("dim '{}' cannot be a multiple of {}: give 1 or more", name_, multiple_);
  if (least_ > most) fail("dim '{}' has the least value {}, above its bound of {}", name_, least_, most);
  // A rule that leaves only 0 is a mistake too.
  const int64_t first = std::max<int64_t>(least_, 1);
  if (multiple_ > 1 && most - most % multiple_ < first)
    fail("dim '{}' must be a multiple of {}, but there is none from {} to {}", name_, multiple_, first, most);
}

DimRule::DimRule(std::string name, const Session& session)
    : DimRule(std::move(name), session.min_dims(), session.max_dims(), session.dim_multiples()) {}

int64_t DimRule::lowest() const { return ceil_div(least_, multiple_).value() * multiple_; }

std::optional<int64_t> DimRule::highest() const {
  return most_ ? std::optional(*most_ - *most_ % multiple_) : std::nullopt;
}

bool DimRule::allows(int64_t value) const {
  return value >= least_ && value <= most_.value_or(value) && value % multiple_ == 0;
}

std::string DimRule::objection(int64_t value) const {
  if (value < least_) return least_ == 0 ? "below 0" : fmt::format("below its least value of {}", least_);
  if (value > most_.value_or(value)) return fmt::format("above its bound of {}", *most_);
  return fmt::format("not a multiple of {}", multiple_);
}

void DimRule::check_fixed(int64_t value) const {
  if (value < 0) fail("dim '{}' cannot be {}", name_, value);
  if (!allows(value)) fail("dim '{}' is fixed at {}, {}", name_, value, objection(value));
}

Dim DimRule::symbol() const {
  return most_ ? bounded_symbol(name_, *most_, least_, multiple_) : Dim::symbol(name_);
}

std::string DimRule::to_string() const {
  std::string text = least_ > 0 ? fmt::format("{} \u2264 {}", least_, name_) : name_;
  if (most_) text += fmt::format(" \u2264 {}", *most_);
  return multiple_ > 1 ? fmt::format("{}, a multiple of {}", text, multiple_) : text;
}

}  // namespace inlay::exec
