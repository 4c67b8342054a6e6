#pragma once

#include <map>
#include <optional>
#include <string>

#include "inlay/core/dim.h"

namespace inlay {
class Session;
}

namespace inlay::exec {

/// The values that the user allows a dim: the multiples of `multiple` from `least` to `most`.
class DimRule {
 public:
  using Settings = std::map<std::string, int64_t>;

  /// Throws if the settings for this dim are senseless or contradict each other.
  DimRule(std::string name, const Settings& min_dims, const Settings& max_dims, const Settings& multiples);
  /// From a `Signature` or `GraphOptions`.
  template <class Options>
  DimRule(std::string name, const Options& options)
      : DimRule(std::move(name), options.min_dims, options.max_dims, options.dim_multiples) {}
  DimRule(std::string name, const Session& session);

  int64_t multiple() const { return multiple_; }
  /// The least value that is allowed, and the largest. The latter is absent without a bound.
  int64_t lowest() const;
  std::optional<int64_t> highest() const;

  bool allows(int64_t value) const;
  /// Why a value is not allowed, as in "not a multiple of 32".
  std::string objection(int64_t value) const;
  /// Throws unless the dim may be fixed at `value`.
  void check_fixed(int64_t value) const;

  /// What stands for the dim in a plan that serves all of its values.
  Dim symbol() const;
  /// As in "32 ≤ height ≤ 736, a multiple of 32".
  std::string to_string() const;

 private:
  std::string name_;
  int64_t least_ = 0;
  std::optional<int64_t> most_;
  int64_t multiple_ = 1;
};

/// Throws if the dim settings of a `Signature` or of `GraphOptions` are senseless or contradict each other.
template <class Options>
void check_dim_rules(const Options& options) {
  for (const auto* settings : {&options.min_dims, &options.max_dims, &options.dim_multiples}) {
    for (const auto& [name, value] : *settings) static_cast<void>(DimRule(name, options));
  }
  for (const auto& [name, value] : options.fixed_dims) DimRule(name, options).check_fixed(value);
}

}  // namespace inlay::exec
