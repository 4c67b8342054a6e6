#pragma once

#include <optional>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

struct LossParam {
  enum class Reduction : uint8_t { kMean, kSum, kNone };

  /// A mean divides by the sum of the targets' weights.
  Reduction reduction = Reduction::kMean;
  /// A target with this value has no loss and no weight.
  std::optional<int64_t> ignored;
};

/// Of `log_probabilities` (batch, classes, others...) and the classes `targets` (batch, others...).
/// `weights` has an entry for each class, or is an empty handle.
SymbolVar negative_log_likelihood(SymbolVar log_probabilities, SymbolVar targets, SymbolVar weights,
                                  const LossParam& param, const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
