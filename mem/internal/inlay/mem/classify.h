#pragma once

#include "inlay/mem/storage.h"

namespace inlay::mem {

struct ClassifyOptions {
  bool all_dynamic = false;
  bool outputs_dynamic = false;
  bool static_across_comp_nodes = false;
  BoundMethod bound_method = BoundMethod::kTight;
};

/// Gives each value of a placed program a chunk of its own, with a storage class and a size.
/// A family of views is dynamic as a whole, so that it can stay one block.
StorageMap classify_storage(const Program& program, const ClassifyOptions& options);

}  // namespace inlay::mem
