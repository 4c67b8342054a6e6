#include "products/float_weights.h"

namespace inlay::cpu {

FloatWeights::FloatWeights(const Product& product, int64_t instance)
    : product_(product),
      weights_(product.instance(instance).weights),
      encoded_(product.encoded_matrix(instance)),
      widen_(product.weight_dtype, dtype::Float32()) {}

void FloatWeights::load(Interval rows, Interval columns, int64_t lanes, float* target,
                        ptrdiff_t stride) const {
  const int64_t padded = divide_up(columns.size(), lanes) * lanes;
  if (encoded_) return encoded_->decode(rows, {columns.begin, columns.begin + padded}, target, stride);
  for (int64_t row = 0; padded > columns.size() && row < rows.size(); ++row)
    std::fill(target + row * stride + columns.size(), target + row * stride + padded, 0.F);
  const auto width = static_cast<ptrdiff_t>(product_.weight_dtype.size());
  weights_.for_each_run(rows, [&](ptrdiff_t offset, Interval some) {
    const Plane source{const_cast<std::byte*>(product_.weight_tensor) + offset * width,
                       weights_.channels.stride * width, weights_.columns.stride * width};
    widen_(source.from(0, columns.begin), Plane::of(target + (some.begin - rows.begin) * stride, stride),
           some.size(), columns.size());
  });
}

}  // namespace inlay::cpu
