#pragma once

#include <optional>
#include <vector>

#include "inlay/exec/input_shapes.h"
#include "inlay/exec/schedule.h"

namespace inlay::exec {

class Frame;

/// What one executor keeps from run to run, by the places in `Signature::states`.
///
/// A run changes the lengths only in `commit`. Appending leaves the old positions alone, so a run that fails
/// loses just those states that it has begun to write over.
class States {
 public:
  explicit States(const Signature& signature);

  /// As the next run will read it. Its address never changes.
  const TensorND& tensor(size_t index) const { return slots_[index].tensor; }

  /// Gives the states that start from nothing the shapes that go with the other inputs.
  void shape_unset(const InputShapes& shapes, InputTensors inputs);
  /// Throws if one is lost. Moves them into memory of the schedule's capacities.
  void begin_run(const Schedule& schedule);
  const TensorStorage& memory(size_t index) const { return slots_[index].memory; }

  // The rest of a run. The frame is that of the plan or of a body.

  /// Throws if a next value whose shape is known would not fit.
  void check_room(const Frame& frame) const;
  void note_overwrite(size_t index) { slots_[index].is_lost = true; }
  /// Once the frame's steps have run: copies the next values that lie elsewhere, or none if one does not fit.
  void take_next_values(Frame& frame);
  /// Makes the values that were taken the present ones.
  void commit();

  HostTensorND read(size_t index) const;
  void write(size_t index, const TensorND& value);
  void reset();
  size_t length() const;
  void truncate(size_t length);
  void copy_from(const States& other);

 private:
  struct Slot {
    /// Lies in `memory` once a run has begun. Before that it may be a copy, or one zero that is broadcast.
    DeviceTensorND tensor;
    TensorStorage memory;
    /// The accelerator that has `memory`. Invalid for the host.
    CompNode home;
    std::optional<TensorShape> capacity;
    /// The declared shape, with the dims' values and bounds.
    Dims bounded_shape;
    TensorShape next_shape;
    bool is_set = false;
    bool is_lost = false;

    /// Leaves `tensor` where it is.
    void allocate(const TensorShape& shape, CompNode accelerator);
    bool has_room_for(const TensorShape& shape) const;
    /// The first positions of `memory`.
    DeviceTensorND corner(const TensorShape& shape) const;
    void store(const TensorND& value);
  };

  const Signature::Input& input(size_t index) const {
    return signature_.inputs[signature_.states[index].input];
  }
  void check_whole(size_t index) const;
  void check_room(size_t index, const TensorShape& shape) const;
  /// Absent if a dim has neither a value nor a bound, so that only a plan can tell.
  std::optional<TensorShape> bounded_capacity(size_t index) const;
  void check_value(size_t index, const TensorND& value) const;
  TensorShape next_shape(const Schedule::State& state, Frame& frame) const;

  const Signature& signature_;
  std::vector<Slot> slots_;
  /// Scratch for `shape_unset`.
  std::vector<const TensorND*> given_;
};

}  // namespace inlay::exec
