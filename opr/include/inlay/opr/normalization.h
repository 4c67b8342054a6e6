#pragma once

// Operators that rescale floats by statistics. Axis 1 holds the channels where there are any.

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Both ask to run in place.
SymbolVar softmax(SymbolVar input, int axis, const OperatorNodeConfig& config = {});
SymbolVar log_softmax(SymbolVar input, int axis, const OperatorNodeConfig& config = {});

struct NormParam {
  /// The statistics are taken over this axis and all later ones.
  int axis = -1;
  float epsilon = 1e-5F;
};

/// `(x - mean) / sqrt(variance + epsilon) * scale + bias`. `scale` and `bias` broadcast to the input,
/// and may be empty handles. It asks to run in place.
SymbolVar layer_norm(SymbolVar input, SymbolVar scale, SymbolVar bias, const NormParam& param,
                     const OperatorNodeConfig& config = {});

struct NormStatistics {
  SymbolVar mean;
  /// `1 / sqrt(variance + epsilon)`.
  SymbolVar inverse_deviation;
};
/// What `layer_norm` works with, computed as `dtype`. The reduced axes stay, with extent 1.
NormStatistics layer_norm_statistics(SymbolVar input, const NormParam& param, DType dtype = {});

/// `x / sqrt(mean(x * x) + epsilon) * scale`, with the dtype of `scale`, which may be an empty handle.
SymbolVar rms_norm(SymbolVar input, SymbolVar scale, const NormParam& param,
                   const OperatorNodeConfig& config = {});

/// Normalises each channel of each sample. `scale` and `bias` are vectors with an entry for each channel.
SymbolVar instance_norm(SymbolVar input, SymbolVar scale, SymbolVar bias, float epsilon,
                        const OperatorNodeConfig& config = {});

/// Normalises groups of adjacent channels in each sample.
struct GroupNorm {
  struct Param {
    int64_t groups = 1;
    float epsilon = 1e-5F;
    /// Whether `scale` and `bias` have an entry for each group, rather than for each channel.
    bool scales_groups = false;
  };
  static SymbolVar make(SymbolVar input, SymbolVar scale, SymbolVar bias, const Param& param,
                        const OperatorNodeConfig& config = {});
};

struct BatchNorm {
  /// Vectors with an entry for each channel, of any float dtypes.
  struct Weights {
    SymbolVar scale;
    SymbolVar bias;
    SymbolVar mean;
    SymbolVar variance;
  };
  /// By the given mean and variance. With constant weights it fuses into a convolution before it.
  static SymbolVar make(SymbolVar input, const Weights& weights, float epsilon = 1e-5F,
                        const OperatorNodeConfig& config = {});

  struct Training {
    SymbolVar output;
    /// `given * momentum + the batch's * (1 - momentum)`.
    SymbolVar running_mean;
    SymbolVar running_variance;
    SymbolVar batch_mean;
    SymbolVar batch_variance;
  };
  /// By the batch's own mean and variance.
  static Training make_training(SymbolVar input, const Weights& weights, float epsilon, float momentum,
                                const OperatorNodeConfig& config = {});
};

/// Divides by the L1 or L2 norm along an axis, as `p` is 1 or 2. Where that norm is 0 the result is 0.
SymbolVar lp_normalization(SymbolVar input, int axis, int p, const OperatorNodeConfig& config = {});

/// `x / (bias + alpha / size * (the sum of squares over `size` neighbouring channels)) ^ beta`.
struct LRN {
  struct Param {
    int64_t size = 5;
    float alpha = 1e-4F;
    float beta = 0.75F;
    float bias = 1;
  };
  static SymbolVar make(SymbolVar input, const Param& param, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr
