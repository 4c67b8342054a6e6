#pragma once

// What the planner decides, as plain data: it can be printed, verified, saved and run without the planner. It
// holds no kernel, no weight's data and no pointer into a graph. Operators are immutable values; those that
// users define are the only code in it, and are saved by name.

#include <optional>
#include <string>
#include <vector>

#include "inlay/core/chunk.h"
#include "inlay/core/packing.h"
#include "inlay/core/region.h"

namespace inlay::exec {

using WeightId = size_t;

/// A constant, in the one form in which it is held.
struct Weight {
  std::string name;
  /// Of its elements as operators see them. A packing may hold them in another encoding.
  DType dtype;
  TensorShape shape;
  /// Without one it is row-major.
  std::optional<Packing> packing;

  /// Of the bytes that are held: a vector if it is packed.
  TensorLayout held_layout() const;
  /// Without the columns that pad a panel, which depend on the machine.
  size_t bytes() const;
};

struct Value {
  std::string name;
  /// Its `constant` is null.
  VarType type;
  CompNode comp_node;
  VarFlag flags{};
  /// Of a dynamic value's allocation.
  AxisOrder order = AxisOrder::kRowMajor;

  /// The constant that it is. One that only describes an operator's work has no chunk.
  std::optional<WeightId> weight;
  /// Whether it is the transpose of that weight, which is then a packed matrix.
  bool transposes_weight = false;

  Sharing sharing = Sharing::kNone;
  ChunkId chunk = 0;
  /// Within the chunk. Meaningless for a dynamic value and for a packed weight.
  Region region;
  /// For `Sharing::kPart`, the concat's result.
  ValueId container = 0;
  /// Whether its bytes must stay as they are to the end of the run.
  bool kept = false;

  // The rest explains the plan, and changes no run.
  std::string dynamic_reason;
  /// Whether only this compile made it dynamic, rather than its shape or its own flags.
  bool forced_dynamic = false;
  /// Why it is neither a view nor in place although it could have been.
  std::string refusal;
};

struct Step {
  enum class Kind {
    /// The caller's tensor becomes a value.
    kInput,
    /// The output's region lies in the input's, and nothing runs.
    kView,
    kKernel,
    /// Its types and its kernel are worked out when it runs.
    kLate,
    /// The caller reads a value: through a callback, or in its buffer once the run is over.
    kCallback,
    kOutput,
    /// Its inputs must last to the end of the run, when they become a state.
    kState,
  };

  Kind kind = Kind::kKernel;
  std::string name;
  CompNode comp_node;
  /// Null for inputs, callbacks, outputs and states.
  OperatorPtr op;
  /// For those four, the place in the list of its kind.
  size_t index = 0;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// A chunk without a bound is dynamic.
  std::optional<ChunkId> scratch;
  Dim scratch_bytes;
  /// Earlier steps of other queues, which must have finished.
  std::vector<size_t> waits;
  /// As in `PlanSummary::Step`.
  Dim flops;
  Dim bytes;

  bool runs_kernel() const { return kind == Kind::kKernel || kind == Kind::kLate; }
  InputUse input_use(size_t input) const { return op ? op->input_use(input) : InputUse::kDeviceValue; }
};

struct Arena {
  CompNode comp_node;
  size_t bytes = 0;
  /// Of the arena's own address.
  size_t alignment = 1;
  /// The peak of live bytes, and the first step that has it.
  size_t lower_bound = 0;
  size_t peak_step = 0;
};

/// Valid for all values of the symbols that keep their bounds and meet the requirements.
struct Schedule {
  struct Input {
    ValueId value = 0;
    /// Whether the tensor is in its comp node's memory rather than the host's.
    bool on_device = false;
  };

  struct State {
    /// In `Signature::states`, which a body's states refer to as well. A shared tensor is not in that list.
    size_t index = 0;
    /// The input that it is.
    ValueId value = 0;
    TensorShape capacity;
    /// Absent if the branches of an `if` give it. It is copied unless it lies in the state's chunk.
    std::optional<ValueId> next;
    /// An integer: how many of the next value's positions on the growing axis are kept. Absent for all.
    std::optional<ValueId> length;
    bool is_shared_tensor = false;
  };

  /// Also those of which only the shape is needed.
  std::vector<Input> inputs;
  /// Those in the caller's buffers.
  std::vector<ValueId> outputs;
  std::vector<Requirement> requirements;
  std::vector<Weight> weights;
  std::vector<Value> values;
  std::vector<Chunk> chunks;
  /// By comp node name.
  std::vector<Arena> arenas;
  std::vector<Step> steps;
  std::vector<State> states;

  const Chunk& chunk_of(ValueId id) const { return chunks[values[id].chunk]; }
  bool is_dynamic(ValueId id) const { return chunk_of(id).storage == StorageClass::kDynamic; }
  /// Whether the value is an input that is a state, or lies in one.
  bool is_in_state(ValueId id) const {
    return values[id].sharing != Sharing::kNone && chunk_of(id).storage == StorageClass::kState;
  }
  /// The state in whose chunk the value lies. There must be one.
  const State& state_of(ValueId id) const;
  /// Of the states that the executor keeps, at their capacities.
  size_t state_bytes() const;
  /// Whether the step reads this input's bytes, rather than knowing beforehand all that it uses of it.
  bool needs(const Step& step, size_t input) const;
  /// How the value's elements lie in its weight, if that is packed.
  std::optional<Packing> packing_of(ValueId id) const;
  /// The kind of the step's operator, such as "conv".
  std::string_view label(const Step& step) const;
};

/// Of the accelerators in a schedule, stream 0 of the one with the most weights. Invalid if there is none.
CompNode main_accelerator(const Schedule& schedule);

/// A line for each weight, chunk and step, and for each stage of a loop.
std::string to_text(const Schedule& schedule);

}  // namespace inlay::exec
