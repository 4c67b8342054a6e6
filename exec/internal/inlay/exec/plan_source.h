#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "inlay/core/error.h"
#include "inlay/core/event_bus.h"
#include "inlay/core/stored_constant.h"
#include "inlay/exec/input_shapes.h"
#include "inlay/exec/loaded_plan.h"

namespace inlay::exec {

/// What an executor and its forks share: a compiled graph, which plans on demand, or a saved plan.
class PlanSource {
 public:
  using Callback = std::function<void(DeviceTensorND&)>;

  struct Setup {
    Signature signature;
    RunOptions options;
    /// By a callback step's index. Any may be empty.
    std::vector<Callback> callbacks;
    /// Those that hold weights.
    std::set<std::shared_ptr<const TensorFile>> files;
    std::optional<size_t> memory_limit;
  };

  explicit PlanSource(Setup setup) : setup_(std::move(setup)), shapes_(setup_.signature) {}
  PlanSource(const PlanSource&) = delete;
  PlanSource& operator=(const PlanSource&) = delete;
  virtual ~PlanSource() = default;

  /// As in `InputShapes`.
  virtual void write_key(InputTensors tensors, const DimValues& values, bool fixes_all,
                         std::vector<int64_t>& key) {
    shapes_.write_key(tensors, values, fixes_all, key);
  }
  /// Whether the plan with this key serves more values than the signature's dims allow it.
  virtual bool is_rounded(const std::vector<int64_t>& /*key*/) const { return false; }
  /// The plan for these inputs. The first arguments are those of `write_key`, and the key becomes that of the
  /// plan. `make_room` is called before planning takes more memory than the last plan has counted for it.
  virtual std::shared_ptr<LoadedPlan> plan_for(std::vector<int64_t>& key, InputTensors tensors,
                                               const DimValues& values, bool fixes_all,
                                               const std::function<void()>& make_room) = 0;
  /// A plan for the same inputs that leaves no planning to the run.
  virtual Plan whole_plan_for(InputTensors tensors, const DimValues& values, bool fixes_all) = 0;
  /// What the other plans in the cache hold.
  virtual size_t bytes_besides(const LoadedPlan& /*plan*/) { return 0; }
  virtual size_t plan_count() const = 0;
  virtual WeightCache& weights() = 0;
  virtual EventBus& events() = 0;

  const Signature& signature() const { return setup_.signature; }
  const RunOptions& run_options() const { return setup_.options; }
  const std::vector<Callback>& callbacks() const { return setup_.callbacks; }
  const std::optional<size_t>& memory_limit() const { return setup_.memory_limit; }
  const InputShapes& shapes() const { return shapes_; }

  /// Throws if a file that holds weights has changed.
  void check_files() const {
    for (const std::shared_ptr<const TensorFile>& file : setup_.files) file->check_unchanged();
  }
  /// True once: for the caller that is to report the first plan's order.
  bool take_first_order() { return !order_reported_.exchange(true); }

 private:
  Setup setup_;
  InputShapes shapes_;
  std::atomic<bool> order_reported_ = false;
};

}  // namespace inlay::exec
