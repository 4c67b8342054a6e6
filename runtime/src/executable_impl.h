#pragma once

#include "compilation.h"
#include "inlay/exec/executor.h"
#include "inlay/runtime/executable.h"

namespace inlay {

/// An executor, and the compilation that turns vars into its inputs and outputs.
class AsyncExecutable::Impl {
 public:
  Impl(AsyncExecutable& owner, std::shared_ptr<Compilation> source)
      : compilation(std::move(source)), executor(compilation, {&compilation->graph(), &owner}) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    executor.abandon_run();
    GraphAccess::retire_locator(compilation->graph(), this);
  }

  std::shared_ptr<Compilation> compilation;
  exec::Executor executor;
};

}  // namespace inlay
