#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inlay/core/cancelled.h"
#include "inlay/core/event_bus.h"
#include "inlay/core/operator.h"
#include "inlay/plan/summary.h"

namespace inlay {

struct LoadOptions {
  /// As in `GraphOptions`.
  int threads = 0;
  bool flush_denormals = false;
  /// Compares all weights with their checksums, which reads the whole file.
  bool check_weights = false;
  /// The operators of your own that the plan uses. Each is found by its `name` and `parameters`.
  std::vector<OperatorPtr> operators;
  /// As in `GraphOptions`, but only weights can give way. Without one, the limit that the plan was saved
  /// with.
  std::optional<size_t> memory_limit;
  /// What the program needs besides inlay. It is announced with the rest, and counts against the limit.
  size_t reserved_bytes = 0;
  /// Like `memory_limit`, for a plan that was made for an OpenCL device.
  std::optional<size_t> device_memory_limit;
};

/// A model that is ready to run, with its inputs and outputs by name: a saved plan, or a graph after
/// `ComputingGraph::compile_session`. Use one from one thread at a time; `fork` makes more.
class Session {
 public:
  struct Port {
    std::string name;
    DType dtype;
    /// An extent may be a symbol, an expression, or unknown until the run.
    Dims shape;
    /// Its place among the model's inputs or outputs, counting those that are state.
    size_t number = 0;
  };

  /// Maps a saved plan and verifies its schedule. Throws `InvalidArgument` for a damaged file,
  /// `Unsupported` for one that needs a later release, and `NotEnoughMemory` if it cannot keep to the limit.
  static Session load(const std::filesystem::path& path, const LoadOptions& options = {});
  /// Whether the file starts as a saved plan does, whatever its name.
  static bool is_saved_plan(const std::filesystem::path& path);

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Writes the plan for the present inputs with its weights, whole or not at all. A dim with a bound keeps
  /// it, and one that would get a plan for each value is fixed at its present value.
  void save(const std::filesystem::path& path);

  /// Without those that are state.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::map<std::string, int64_t>& fixed_dims() const;
  const std::map<std::string, int64_t>& max_dims() const;
  const std::map<std::string, int64_t>& min_dims() const;
  const std::map<std::string, int64_t>& dim_multiples() const;
  /// The one that was given, or else that of the saved plan.
  std::optional<size_t> memory_limit() const;

  /// Has later runs read `tensor`, which is not copied unless it is strided.
  void bind_input(std::string_view name, const HostTensorND& tensor);
  /// Has later runs write the output at the start of `buffer`, which must be contiguous, of its dtype, and
  /// large enough. An output without a buffer gets one from the session.
  void bind_output(std::string_view name, const HostTensorND& buffer);
  void unbind_output(std::string_view name);
  /// For the present inputs. Absent if it depends on data.
  std::optional<TensorShape> output_shape(std::string_view name);

  /// Returns when the outputs are there. The session stays usable after any error.
  void run();
  /// Has a run that is in progress throw `Cancelled` before its next step. Any thread may call it.
  void cancel();
  /// Of the last run, with its actual shape. The next run writes over it.
  HostTensorND output(std::string_view name);
  /// Forgets the last run's outputs. One whose shape depends on data then stays with whoever holds it, and no
  /// longer counts against the limit.
  void release_outputs();

  /// The inputs that `GraphOptions::state` names, with the dtypes in which they are kept.
  const std::vector<Port>& states() const;
  /// A view for reading, which may be strided and is valid until the state next changes.
  HostTensorND state(std::string_view name);
  /// Copies `value` into one state. Float32 is rounded for a state that is kept as float16.
  void set_state(std::string_view name, const HostTensorND& value);
  /// The next run starts from nothing: a state that grows is empty, and any other is zeros.
  void reset_state();
  /// The positions that the longest growing state holds.
  size_t state_length() const;
  /// Cuts each state that grows back to its first `length` positions. The others stay as they are.
  void truncate_state(size_t length);

  // These are as in `AsyncExecutable`. None of them reads a weight.
  size_t arena_bytes();
  PlanSummary summary();
  size_t plan_count() const;
  void set_arena(CompNode comp_node, void* block, size_t bytes);
  /// The fork starts with a copy of the present state.
  Session fork() const;

  /// The plan for the present inputs, with a line for each weight, chunk, step and transfer.
  std::string schedule_text();
  /// The graph's bus, or that of a saved plan, whose events have no graph, executable or operator.
  EventBus& event();

 private:
  friend struct SessionAccess;
  class Impl;
  explicit Session(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace inlay
