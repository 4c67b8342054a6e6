#pragma once

// Blocks of bytes, and how values share them. The planner decides these, and a schedule records them.

#include <cstddef>
#include <optional>

#include "inlay/core/comp_node.h"

namespace inlay {

/// An index into the values of a program or a schedule.
using ValueId = size_t;
using ChunkId = size_t;

enum class StorageClass {
  /// An input or a weight: it outlasts the run and is never written.
  kPersistent,
  /// In an arena.
  kStatic,
  /// Allocated when its producer runs.
  kDynamic,
  /// An input that the caller gives up.
  kCallerInput,
  /// The buffer that the caller binds to an output.
  kCallerOutput,
  /// An input that a run replaces, for the next run to read. Its strides follow its capacity.
  kState,
};

/// A block of bytes, which one value is made for and others may share.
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

/// How a value comes by its bytes.
enum class Sharing {
  /// It has none, as no step makes or reads its data.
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
  /// A concat's result in a state. Its first input is there already, and stays as it is.
  kAppend,
};

/// Whether the two nodes' kernels can read each other's memory. What has no comp node lies in the host's.
inline bool share_memory(CompNode a, CompNode b) {
  if ((!a.valid() || a.is_host()) && (!b.valid() || b.is_host())) return true;
  return a == b || (a.valid() && b.valid() && a.change_stream(0) == b.change_stream(0));
}

}  // namespace inlay
