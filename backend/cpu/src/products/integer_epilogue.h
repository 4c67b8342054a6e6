#pragma once

#include "products/product.h"
#include "products/requantize.h"

namespace inlay::cpu {

/// What is done to int32 sums on their way to the output. As in `Epilogue`, the bias, the zero points and the
/// formula's operands are in the slots that have their numbers among the operator's inputs.
class IntegerEpilogue {
 public:
  /// The epilogue for some neighbouring columns of one instance.
  class Columns {
   public:
    static constexpr int64_t kMost = 512;

    Columns(const IntegerEpilogue& epilogue, const Windows& windows);

    /// `first` has the addresses of the first column, in any row. The offsets become the bias.
    void load(const Addresses& first, int64_t count);
    /// By column, what is added to the sums.
    int32_t* offsets() { return offsets_; }
    /// Overwrites `sums`. The first of the results' columns has this place among those loaded.
    void deliver(SlotRect results, const Plane& sums, bool has_float_sums, int64_t place) const;

   private:
    const IntegerEpilogue& epilogue_;
    const SlotLoop& steps_;
    /// False where a scale or a bias differs from row to row.
    bool takes_shortcut_;
    alignas(64) int32_t offsets_[kMost];
    alignas(64) float scales_[kMost];
    alignas(64) float biases_[kMost];
  };

  /// `operands` are the operator's inputs from `Epilogue::kFirstOperand` on.
  IntegerEpilogue(const std::optional<opr::Formula>& formula, bool has_bias,
                  std::span<const VarType> operands);

  size_t data_zero_slot() const { return Epilogue::kFirstOperand + (has_bias_ ? 1 : 0); }
  size_t weight_zero_slot() const { return data_zero_slot() + 1; }

 private:
  bool has_bias_;
  Interpreter whole_;

  /// `whole_` in two parts: what `requantize` does, and what is left to interpret.
  bool casts_ = false;
  std::optional<size_t> scale_slot_;
  float scale_ = 1;
  std::optional<size_t> bias_slot_;
  std::optional<Bounds> bounds_;
  std::optional<Stripper::Quantization> quantization_;
  std::optional<Interpreter> rest_;
};

/// A zero point of this dtype as that of the same numbers in uint8. Only its lowest byte counts.
inline int32_t unsigned_zero_point(const std::byte* zero, DType dtype) {
  return (*reinterpret_cast<const int32_t*>(zero) ^ (dtype.is_unsigned() ? 0 : 0x80)) & 0xff;
}

void multiply_integers(const Product& product, const IntegerEpilogue& epilogue, int threads);

}  // namespace inlay::cpu
