#pragma once

#include "control/control_graph.h"

namespace inlay::test {

/// The input "past.NAME" and the output "present.NAME" are a state. Caches are (2, length, 4).
class StateGraph : public ControlGraph {
 protected:
  StateGraph() { options().state = {{"present.*", "past.*"}}; }

  GraphOptions& options() { return graph->options(); }

  SymbolVar declare_rows() {
    options().max_dims.emplace("seq", 3);
    return declare("x", {2, Dim::symbol("seq"), 4});
  }
  /// Its length is the symbol `name`.
  SymbolVar declare_cache(const std::string& name, int64_t capacity) {
    options().max_dims[name] = capacity;
    return declare("past." + name, {2, Dim::symbol(name), 4});
  }
  static SymbolVar append(SymbolVar cache, SymbolVar added) { return opr::Concat::make({cache, added}, 1); }

  SymbolVar keep(const std::string& name, SymbolVar next) { return give("present." + name, next); }
  SymbolVar give(const std::string& name, SymbolVar var) { return outputs.emplace_back(name, var).var; }
  Session compile() { return graph->compile_session(inputs, outputs); }

  /// For "x".
  static HostTensorND rows(size_t count, float value) { return filled({2, count, 4}, value); }
  static HostTensorND filled(const TensorShape& shape, float value) {
    return tensor_of(shape, Floats(shape.total_nr_elems(), value));
  }

  /// The first element of each of a cache's positions, in its last sample.
  static Floats positions(Session& session, const std::string& name) {
    const Floats all = values_of(session.state("past." + name));
    Floats firsts;
    for (size_t i = all.size() / 2; i < all.size(); i += 4) firsts.push_back(all[i]);
    return firsts;
  }
  static Floats held(Session& session, const std::string& name) {
    return values_of(session.state("past." + name));
  }

  /// How often the schedule, with its bodies, says so.
  static size_t mentions(Session& session, const std::string& words) {
    const std::string text = session.schedule_text();
    size_t count = 0;
    for (size_t at = text.find(words); at != std::string::npos; at = text.find(words, at + 1)) ++count;
    return count;
  }

  std::vector<NamedVar> outputs;
};

}  // namespace inlay::test
