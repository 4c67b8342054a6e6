#pragma once

#include <random>

#include "inlay/runtime/computing_graph.h"

namespace inlay::test {

/// A seeded network of chains and branches over images, with odd sizes, strides, dilations, uneven padding,
/// ceil-mode pools, resizes, views, attention and users' operators. Its input is (batch, channels, height,
/// width).
class RandomNetwork {
 public:
  /// With shared tensors among its weights, a network cannot be saved.
  RandomNetwork(ComputingGraph& graph, uint32_t seed, bool has_shared_tensors = true);

  SymbolVar input() const { return input_; }
  const SymbolVarArray& outputs() const { return outputs_; }
  /// A size of the input that suits all operators. A smaller one may not.
  const TensorShape& size() const { return size_; }

 private:
  int64_t between(int64_t least, int64_t most);
  bool one_in(int64_t count) { return between(1, count) == 1; }
  int64_t extent(SymbolVar var, size_t axis) const;
  SymbolVar weights(const TensorShape& shape, size_t summed);

  SymbolVar add_layer(SymbolVar x);
  SymbolVar keep_size(SymbolVar x);
  SymbolVar convolve(SymbolVar x, bool keeps_size);
  SymbolVar convolve_back(SymbolVar x);
  SymbolVar pool(SymbolVar x);
  SymbolVar resize(SymbolVar x);
  SymbolVar pad(SymbolVar x);
  SymbolVar view(SymbolVar x);
  SymbolVar join(SymbolVar x);
  SymbolVar reduce(SymbolVar x);
  SymbolVar attend(SymbolVar x);

  ComputingGraph& graph_;
  std::mt19937 random_;
  bool has_shared_tensors_;
  TensorShape size_;
  DimValues dims_;
  SymbolVar input_;
  SymbolVarArray earlier_;
  SymbolVarArray outputs_;
};

}  // namespace inlay::test
