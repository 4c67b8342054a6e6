#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "arenas.h"
#include "bindings.h"
#include "inlay/core/graph_access.h"
#include "inlay/exec/loaded_plan.h"
#include "inlay/exec/states.h"

namespace inlay::exec {

/// The tensors of one plan's values in one executor. Planned ones are bound before a run. Dynamic ones
/// are set by their producers' steps and released by their last readers', on whatever threads those run.
class Frame {
 public:
  explicit Frame(std::shared_ptr<LoadedPlan> loaded);

  const LoadedPlan& loaded() const { return *loaded_; }
  const Schedule& schedule() const { return loaded_->plan().schedule; }
  const DimValues& dims() const { return dims_; }

  /// Checks the plan's requirements on `dims`, and lays out the planned values for them.
  void set_dims(const DimValues& dims);
  /// Points the planned values at this run's memory, and checks that what a run writes overlaps nothing else.
  void bind(const Arenas& arenas, Bindings& bindings, const States& states);

  // A body's frame is bound in these three steps instead, of which only the last two come with each call.
  void place_own_chunks(std::byte* arena);
  void place(ChunkId chunk, std::span<std::byte> bytes);
  void bind_placed();

  /// Of a planned value, at this run's dims.
  TensorShape shape_of(ValueId id) const { return layout_of(id); }

  /// Lets go of an input's memory, between runs.
  void release_input(size_t index);

  DeviceTensorND& tensor(ValueId id) { return tensors_[id]; }
  /// The tensor of a value in a streamed weight, when the whole weight lies at `place`.
  DeviceTensorND weight_at(ValueId id, std::byte* place) const;
  /// Of this run's inputs and outputs that the plan has no bound for.
  size_t unbounded_io_bytes() const;
  /// Has the next run make a planned value's tensor anew, since a kernel may change it.
  void rebind_later(ValueId id);
  /// Whether a planned value's tensor still is what `bind` made it.
  bool is_as_bound(ValueId id) const;
  std::span<std::byte> static_bytes(ChunkId chunk) const;
  const TensorStorage& arena(size_t index) const { return arena_blocks_[index]; }

  /// Tells that a dynamic value's tensor has been set, or that one of its reads is over.
  void publish(ValueId id);
  void finish_read(ValueId id);
  void release_dynamic();

  /// May be called from any thread at any time.
  std::optional<VarLocation> locate(const VarNode& var) const;

 private:
  struct Slot {
    /// Where its extents and then its strides start in `numbers_`.
    size_t first_number = 0;
    ptrdiff_t offset = 0;
    size_t reads = 0;
    std::atomic<size_t> reads_left = 0;
  };

  /// A value with a layout. The list is small, so that a run which changes one dim looks at little else.
  struct Planned {
    ValueId id = 0;
    ChunkId chunk = 0;
    /// As `symbol_bits` gives them, those that its layout depends on.
    uint64_t symbols = 0;
    /// Whether its tensor has yet to get its layout.
    bool is_stale = true;
  };

  /// What `locate` tells of a dynamic value.
  struct Shown {
    /// A copy.
    DeviceTensorND tensor;
    std::optional<TensorShape> last_shape;
    const void* last_address = nullptr;
  };

  struct Range {
    const std::byte* start;
    const std::byte* end;
    bool is_written;
    std::string_view name;
  };

  /// Of a planned value, at this run's dims.
  TensorLayout layout_of(ValueId id) const;
  /// A bit for each symbol in `dims`. Those past the 63rd share the last.
  uint64_t symbol_bits(const Dims& dims);
  uint64_t changed_symbols(const DimValues& dims) const;
  void set_memory(ChunkId chunk, TensorStorage memory);
  void bind_own_chunks(const Arenas& arenas);
  void bind_callers_chunks(Bindings& bindings, const States& states);
  /// For an empty tensor that the caller gives in place of one which a branch would read.
  void bind_stand_in(ValueId id, const TensorND& given);
  void check_overlaps();
  void release(ValueId id);

  std::shared_ptr<LoadedPlan> loaded_;
  DimValues dims_;
  bool is_laid_out_ = false;
  bool is_bound_ = false;
  std::vector<std::string> symbols_;
  /// By requirement, its `symbol_bits`.
  std::vector<uint64_t> required_symbols_;
  std::vector<Planned> planned_;
  std::vector<ValueId> dynamic_;
  std::vector<ValueId> stand_ins_;
  /// Weights that are packed, whose tensors are their whole chunks.
  std::vector<ValueId> packed_;
  std::unordered_map<const VarNode*, ValueId> value_of_var_;

  /// By value.
  std::vector<DeviceTensorND> tensors_;
  std::vector<Slot> slots_;
  /// A `TensorLayout` for each value would be a good part of a small process.
  std::vector<int64_t> numbers_;
  /// Guarded by `mutex_`.
  std::unordered_map<ValueId, Shown> shown_;
  /// By chunk.
  std::vector<TensorStorage> memory_;
  /// By chunk: whether its values' tensors lie in its present memory.
  std::vector<bool> is_current_;
  std::vector<TensorStorage> arena_blocks_;
  std::vector<Range> ranges_;
  mutable std::mutex mutex_;
};

}  // namespace inlay::exec
