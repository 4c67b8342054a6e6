#pragma once

#include <inlay/inlay.h>

#include <algorithm>
#include <cmath>
#include <random>

/// Float32 in [-reach, reach). Each call gives other values, and each run of a program the same.
inline inlay::HostTensorND random_tensor(const inlay::TensorShape& shape, float reach = 1) {
  static std::minstd_rand engine;
  std::uniform_real_distribution<float> uniform(-reach, reach);
  inlay::HostTensorND tensor(inlay::CompNode(), shape);
  std::generate_n(tensor.ptr<float>(), shape.total_nr_elems(), [&] { return uniform(engine); });
  return tensor;
}

/// A constant, scaled so that a layer which sums `terms` products keeps the magnitude of its input.
inline inlay::SymbolVar random_weights(inlay::Graph& graph, const inlay::TensorShape& shape, size_t terms) {
  const float reach = std::sqrt(3 / static_cast<float>(terms));
  return inlay::opr::ImmutableTensor::make(graph, random_tensor(shape, reach));
}
