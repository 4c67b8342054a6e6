#include "inlay/runtime/computing_graph.h"

#include "executable_impl.h"

namespace inlay {

std::shared_ptr<ComputingGraph> ComputingGraph::make() {
  return std::shared_ptr<ComputingGraph>(new ComputingGraph);
}

std::unique_ptr<AsyncExecutable> ComputingGraph::compile(const OutputSpec& outputs,
                                                         const CallerBuffers& buffers) {
  auto compilation = std::make_shared<Compilation>(shared_from_this(), weights_, outputs, buffers);
  std::unique_ptr<AsyncExecutable> executable(new AsyncExecutable);
  executable->impl_ = std::make_unique<AsyncExecutable::Impl>(*executable, std::move(compilation));
  executable->impl_->start_as_latest();
  return executable;
}

}  // namespace inlay
