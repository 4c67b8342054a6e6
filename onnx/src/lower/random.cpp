// Random numbers.

#include <bit>

#include "inlay/opr/elemwise.h"
#include "inlay/opr/random_ops.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using Distribution = opr::RandomOp::Distribution;

/// ONNX's seeds are floats, and each gives a sequence of its own.
std::optional<int64_t> seed(NodeView& node) {
  const std::optional<float> given = node.find<float>("seed");
  return given ? std::optional<int64_t>(std::bit_cast<uint32_t>(*given)) : std::nullopt;
}

SymbolVar draw(NodeView& node, Distribution distribution, SymbolVar shape, DType default_dtype) {
  const bool is_normal = distribution == Distribution::kNormal;
  const double offset = node.get(is_normal ? "mean" : "low", 0.0F);
  const double scale = is_normal ? node.get("scale", 1.0F) : node.get("high", 1.0F) - offset;
  return opr::random(shape, {distribution, node.get("dtype", default_dtype), offset, scale, seed(node)},
                     node.config());
}

template <Distribution kDistribution>
Results random(NodeView& node) {
  return draw(node, kDistribution, node.vector_of(node.require<Integers>("shape")), dtype::Float32());
}

template <Distribution kDistribution>
Results random_like(NodeView& node) {
  return draw(node, kDistribution, node.input(0).symshape(), node.input(0).dtype());
}

Results bernoulli(NodeView& node) {
  return opr::TypeCvt::make(opr::bernoulli(node.input(0), seed(node), node.config()),
                            node.get("dtype", node.input(0).dtype()));
}

Results multinomial(NodeView& node) {
  const auto type = node.get<DType>("dtype", dtype::Int32());
  if (type != dtype::Int32() && type != dtype::Int64()) NodeView::reject("dtype", "must be int32 or int64");
  return opr::TypeCvt::make(
      opr::multinomial(node.input(0), node.get<int64_t>("sample_size", 1), seed(node), node.config()), type);
}

constexpr Lowering kLowerings[] = {
    {"Bernoulli", 15, bernoulli},
    {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, random<Distribution::kNormal>},
    {"RandomNormalLike", 1, random_like<Distribution::kNormal>},
    {"RandomUniform", 1, random<Distribution::kUniform>},
    {"RandomUniformLike", 1, random_like<Distribution::kUniform>},
};

}  // namespace

std::span<const Lowering> random_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
