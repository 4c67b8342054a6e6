#pragma once

#include "control/fixture.h"

namespace inlay::test {

class ControlGraph : public testing::Test {
 protected:
  ControlGraph() {
    graph->options().threads = 1;
    graph->options().poison_dead_memory = true;
  }

  SymbolVar declare(const std::string& name, const Dims& shape, DType dtype = dtype::Float32()) {
    inputs.push_back({name, opr::Input::make(*graph, dtype, shape, name, opr::Input::Unbounded::kReplan)});
    return inputs.back().var;
  }
  SymbolVar declare_flag(const std::string& name) { return declare(name, {}, dtype::Bool()); }
  SymbolVar declare_count(const std::string& name) { return declare(name, {}, dtype::Int64()); }

  SymbolVar number(int64_t value) { return integer(*graph, value); }
  SymbolVar weights(const TensorShape& shape, uint32_t seed = 1) {
    return opr::ImmutableTensor::make(*graph, *random_tensor(shape, seed));
  }

  Session compile(SymbolVar y) { return graph->compile_session(inputs, {{"y", y}}); }

  static Floats run(Session& session, const Feed& feed) {
    run_on(session, feed);
    return values_of(session.output("y"));
  }

  static HostTensorND flag(bool value) { return tensor_of<bool>({}, {value}); }
  static HostTensorND count(int64_t value) { return tensor_of<int64_t>({}, {value}); }
  static HostTensorND floats(const Floats& values) { return tensor_of({values.size()}, values); }

  /// `opr::if_else` with one result.
  static SymbolVar choose(SymbolVar condition, const std::function<SymbolVar()>& then,
                          const std::function<SymbolVar()>& otherwise) {
    return opr::if_else(
        condition, [&] { return SymbolVarArray{then()}; }, [&] { return SymbolVarArray{otherwise()}; })[0];
  }

  /// `opr::loop` with one carried value.
  static SymbolVar repeat(SymbolVar trips, SymbolVar initial,
                          const std::function<SymbolVar(SymbolVar)>& body) {
    return opr::loop(trips, {}, {initial}, [&](SymbolVar, const SymbolVarArray& carried) {
      return opr::Iteration{.carried = {body(carried[0])}};
    })[0];
  }

  std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  std::vector<NamedVar> inputs;
  ScratchFolder folder;
  std::string file = folder.path("plan.inlay");
};

}  // namespace inlay::test
