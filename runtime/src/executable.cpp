#include "inlay/runtime/executable.h"

#include "executable_impl.h"

namespace inlay {

AsyncExecutable::AsyncExecutable() = default;
AsyncExecutable::~AsyncExecutable() = default;

AsyncExecutable& AsyncExecutable::execute() { return impl_->execute(), *this; }
AsyncExecutable& AsyncExecutable::wait() { return impl_->wait(), *this; }
AsyncExecutable& AsyncExecutable::run() { return impl_->run(), *this; }

std::unique_ptr<AsyncExecutable> AsyncExecutable::fork() const {
  std::unique_ptr<AsyncExecutable> sibling(new AsyncExecutable);
  sibling->impl_ = std::make_unique<Impl>(*sibling, impl_->compilation());
  return sibling;
}

std::map<CompNode, size_t> AsyncExecutable::update_static_alloc_plan_and_get_size() {
  std::map<CompNode, size_t> sizes;
  for (const plan::Arena& arena : impl_->announced_plan(false).arenas) sizes[arena.comp_node] = arena.bytes;
  return sizes;
}

size_t AsyncExecutable::arena_bytes() { return impl_->announced_plan(false).summary.arena_bytes; }
PlanSummary AsyncExecutable::summary() { return impl_->announced_plan(false).summary; }
size_t AsyncExecutable::plan_count() const { return impl_->compilation()->plan_count(); }

void AsyncExecutable::set_arena(CompNode comp_node, void* block, size_t bytes) {
  impl_->set_arena(comp_node, block, bytes);
}

void AsyncExecutable::bind_input(SymbolVar input, const HostTensorND& tensor) {
  impl_->bindings().bind_input(input, tensor);
}

void AsyncExecutable::bind_output(SymbolVar output, const HostTensorND& buffer) {
  impl_->bindings().bind_output(output, buffer);
}

std::optional<TensorShape> AsyncExecutable::output_shape(SymbolVar output) {
  return impl_->output_shape(output);
}
HostTensorND AsyncExecutable::output(SymbolVar output) { return impl_->output(output); }

}  // namespace inlay
