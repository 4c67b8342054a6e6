#pragma once

// Shorthands for tests about graphs and their memory.

#include <memory>
#include <utility>
#include <vector>

#include "inlay/core/events.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/views.h"
#include "inlay/runtime/var_address.h"
#include "support/tensors.h"

namespace inlay::test {

using Floats = std::vector<float>;

/// Kernels use one thread, so that tests which run side by side do not compete for the cores.
inline std::shared_ptr<ComputingGraph> make_graph() {
  std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  graph->options().threads = 1;
  return graph;
}

template <class T = float>
std::shared_ptr<HostTensorND> host_of(const TensorShape& shape, const std::vector<T>& values) {
  return std::make_shared<HostTensorND>(tensor_of<T>(shape, values));
}

/// 0, 1, 2, ...
inline std::shared_ptr<HostTensorND> counting(const TensorShape& shape) {
  Floats values(shape.total_nr_elems());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  return host_of(shape, values);
}

inline SymbolVar no_fwd(Graph& graph, std::shared_ptr<HostTensorND> host) {
  return opr::Host2DeviceCopy::make_no_fwd(graph, std::move(host));
}

inline SymbolVar interval(SymbolVar x, int axis, int begin, int end, int step = 1) {
  return opr::Subtensor::make(x, {opr::AxisIndexer::make_interval(axis, x.make_scalar(begin),
                                                                  x.make_scalar(end), x.make_scalar(step))});
}

inline SymbolVar at(SymbolVar x, int index) {
  return opr::Subtensor::make(x, {opr::AxisIndexer::make_index(0, x.make_scalar(index))});
}

template <class Function>
Floats mapped(const TensorND& tensor, Function function) {
  Floats values = values_of(tensor);
  for (float& value : values) value = function(value);
  return values;
}

/// Keeps the graph's `StaticMemAlloc` events as text: "cpu0=128" for an arena, "end" for a closing event.
class RoundLog {
 public:
  explicit RoundLog(Graph& graph)
      : subscription_(
            graph.event().register_receiver<event::StaticMemAlloc>([this](const event::StaticMemAlloc& e) {
              text_ += text_.empty() ? "" : " ";
              text_ +=
                  e.comp_node.valid() ? e.comp_node.to_string() + "=" + std::to_string(e.alloc_size) : "end";
            })) {}

  /// All since the last call.
  std::string take() { return std::exchange(text_, {}); }

 private:
  std::string text_;
  EventBus::Subscription subscription_;
};

}  // namespace inlay::test
