#pragma once

// Which bytes each value of a program has.

#include <optional>
#include <string>
#include <vector>

#include "inlay/core/program.h"

namespace inlay::mem {

using inlay::Chunk;
using inlay::ChunkId;
using inlay::StorageClass;

struct Binding {
  using Kind = Sharing;

  Kind kind = Kind::kNone;
  ChunkId chunk = 0;
  /// Within the chunk. Meaningless for a dynamic value.
  Region region;
  /// For `kPart`, that result.
  ValueId container = 0;
  /// Why it is dynamic.
  std::string dynamic_reason;
  /// Whether only this compile made it so, rather than its shape or its own flags.
  bool forced_dynamic = false;
  /// Whether its bytes must stay as they are to the end of the run.
  bool kept = false;
  /// Why a request to forward was refused.
  std::string refusal;
};

struct StorageMap {
  /// By `ValueId`.
  std::vector<Binding> bindings;
  std::vector<Chunk> chunks;

  const Chunk& chunk_of(ValueId value) const { return chunks[bindings[value].chunk]; }
  bool is_dynamic(ValueId value) const { return chunk_of(value).storage == StorageClass::kDynamic; }
};

}  // namespace inlay::mem
