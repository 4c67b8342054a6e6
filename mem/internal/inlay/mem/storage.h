#pragma once

// Which bytes each value of a program has.

#include <optional>
#include <string>
#include <vector>

#include "inlay/core/program.h"

namespace inlay::mem {

enum class StorageClass {
  /// An input or a constant: it outlasts the run and is never written.
  kPersistent,
  /// In an arena.
  kStatic,
  /// Allocated when its producer runs.
  kDynamic,
  /// An input that the caller gives up.
  kCallerInput,
  /// The buffer that the caller binds to an output.
  kCallerOutput,
};

using ChunkId = size_t;

/// A block of bytes, which one var is made for and others may share.
struct Chunk {
  StorageClass storage = StorageClass::kStatic;
  CompNode comp_node;
  /// The value that it is made for; absent for scratch.
  std::optional<ValueId> value;
  /// The most bytes that it needs, if there is such a bound. Static chunks have one.
  std::optional<size_t> size;
  size_t alignment = 1;
  /// For `kCallerOutput`, the output whose buffer it is.
  ValueId bound_output = 0;

  /// Nothing else may have its bytes during the steps [first_step, end_step) of its comp node's queue.
  size_t first_step = 0;
  size_t end_step = 0;
  /// In the arena, once it is packed.
  size_t offset = 0;
};

struct Binding {
  enum class Kind {
    /// No node makes or reads the value.
    kNone,
    kOwn,
    /// It views its operator's first input, and no kernel runs.
    kView,
    /// Its kernel writes it over an input.
    kOverwrite,
    /// Its kernel writes it into its part of a concat's result.
    kPart,
    /// Dynamic: it views the first input if that run's strides allow, and is a copy otherwise.
    kViewIfPossible,
  };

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
