#include "inlay/runtime/executable.h"

#include "executable_impl.h"

namespace inlay {

AsyncExecutable::AsyncExecutable() = default;
AsyncExecutable::~AsyncExecutable() = default;

AsyncExecutable& AsyncExecutable::execute() { return impl_->executor.execute(), *this; }
AsyncExecutable& AsyncExecutable::wait() { return impl_->executor.wait(), *this; }
AsyncExecutable& AsyncExecutable::run() { return impl_->executor.run(), *this; }
void AsyncExecutable::cancel() { impl_->executor.cancel(); }

std::unique_ptr<AsyncExecutable> AsyncExecutable::fork() const {
  std::unique_ptr<AsyncExecutable> sibling(new AsyncExecutable);
  sibling->impl_ = std::make_unique<Impl>(*sibling, impl_->compilation);
  return sibling;
}

std::map<CompNode, size_t> AsyncExecutable::update_static_alloc_plan_and_get_size() {
  std::map<CompNode, size_t> sizes;
  for (const exec::Arena& arena : impl_->executor.announced_plan().schedule.arenas)
    sizes[arena.comp_node] = arena.bytes;
  return sizes;
}

size_t AsyncExecutable::arena_bytes() { return impl_->executor.announced_plan().arena_bytes(); }
PlanSummary AsyncExecutable::summary() { return impl_->executor.summary(); }
size_t AsyncExecutable::plan_count() const { return impl_->compilation->plan_count(); }

void AsyncExecutable::set_arena(CompNode comp_node, void* block, size_t bytes) {
  impl_->executor.set_arena(comp_node, block, bytes);
}

void AsyncExecutable::bind_input(SymbolVar input, const HostTensorND& tensor) {
  if (const std::optional<size_t> index = impl_->compilation->input_index(input))
    impl_->executor.bind_input(*index, tensor);
}

void AsyncExecutable::bind_output(SymbolVar output, const HostTensorND& buffer) {
  impl_->executor.bind_output(impl_->compilation->output_index(output), buffer);
}

std::optional<TensorShape> AsyncExecutable::output_shape(SymbolVar output) {
  return impl_->executor.output_shape(impl_->compilation->output_index(output));
}

HostTensorND AsyncExecutable::output(SymbolVar output) {
  return impl_->executor.output(impl_->compilation->output_index(output));
}

}  // namespace inlay
