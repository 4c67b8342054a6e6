#pragma once

#include "movement/convert.h"
#include "products/product.h"

namespace inlay::cpu {

/// An instance's weights, which are encoded or not packed at all, as blocks of float32.
class FloatWeights {
 public:
  FloatWeights(const Product& product, int64_t instance);

  /// Null unless the weights are encoded.
  const EncodedMatrix* encoded() const { return encoded_ ? &*encoded_ : nullptr; }

  /// Writes rows that are `stride` apart, each padded with finite numbers to a multiple of `lanes`. That is
  /// a multiple of the vector target's lanes and divides the first column.
  void load(Interval rows, Interval columns, int64_t lanes, float* target, ptrdiff_t stride) const;

 private:
  const Product& product_;
  Weights weights_;
  std::optional<EncodedMatrix> encoded_;
  Converter widen_;
};

}  // namespace inlay::cpu
