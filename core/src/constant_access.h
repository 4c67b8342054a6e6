#pragma once

#include "inlay/core/constant.h"

namespace inlay {

/// The loader of a constant that is in memory.
struct HeldTensor {
  HostTensorND value;

  HostTensorND operator()() const { return value; }
};

struct ConstantAccess {
  /// The constant's loader, if it is a `Loader`.
  template <class Loader>
  static const Loader* loader_as(const Constant& constant) {
    return constant.loader_.target<Loader>();
  }
};

}  // namespace inlay
