#pragma once

// Fourier transforms. A signal's last axis has 1 for real numbers, or 2 for real and imaginary parts.
// They offer no splits, because their kernel needs scratch and a loop gives a built-in kernel none.

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Inputs: the signal, the axis, and perhaps the transform's length, to which the signal is cut or padded.
class DftOp final : public BuiltinOperator {
 public:
  struct Param {
    bool inverse = false;
    /// Whether the signal is real, and the spectrum has only the bins up to half the length.
    bool onesided = false;
  };

  explicit DftOp(const Param& param) : param_(param) {}
  const Param& param() const { return param_; }
  /// Absent, or unknown, until the operands' values are known.
  static std::optional<size_t> axis(std::span<const VarType> inputs);
  Dim length(std::span<const VarType> inputs) const;

  std::string_view name() const override { return "dft"; }
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  VarTypes infer(InferContext& context) const override;

 private:
  Param param_;
};

/// The spectra (batch, frames, bins, 2) of a signal (batch, samples, 1 or 2). Its other inputs are the
/// window, which is as long as a frame, and the step from one frame to the next.
class StftOp final : public BuiltinOperator {
 public:
  explicit StftOp(bool onesided) : onesided_(onesided) {}
  static Dim step(std::span<const VarType> inputs);

  std::string_view name() const override { return "stft"; }
  void visit_fields(Fields& fields) override { fields("onesided", onesided_); }
  InputUse input_use(size_t input) const override { return use_after_data(input, 2); }
  VarTypes infer(InferContext& context) const override;

 private:
  bool onesided_;
};

/// A `StftOp`, or for short frames of a real signal a convolution.
SymbolVar stft(SymbolVar signal, SymbolVar window, SymbolVar step, bool onesided,
               const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
