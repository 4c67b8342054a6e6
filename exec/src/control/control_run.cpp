#include "control_run.h"

#include "inlay/core/builtin_operator.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "late_run.h"
#include "stack.h"

namespace inlay::exec {
namespace {

int64_t only_element(const DeviceTensorND& tensor) { return load_integer(tensor.raw_ptr(), tensor.dtype()); }

/// Calls one body: by its schedule if that admits the sizes, and otherwise by a plan made on the spot.
class Callee {
 public:
  Callee(RunContext& context, const Body& body, const std::shared_ptr<LoadedPlan>& plan)
      : body_(body),
        run_(plan ? std::make_unique<BodyRun>(context, plan, body.weights) : nullptr),
        late_(body.planner ? std::make_unique<LateRun>(context, *body.planner) : nullptr) {}

  /// Must come before the calls that one run of the step makes.
  void enter(const KernelContext& step, size_t arena_offset) {
    if (!body_.call.failure.empty()) fail("{}", body_.call.failure);
    if (run_) run_->enter(step, step.workspace.subspan(arena_offset));
  }

  void call(const KernelContext& call) {
    if (!try_to_set_dims(call)) return late_->run(call);
    run_->run(call.inputs, body_.call.arguments, call.outputs, AllocationMeter::current());
  }

 private:
  /// False if the body has no schedule for this call's sizes.
  bool try_to_set_dims(const KernelContext& call) try {
    if (run_) run_->set_dims(body_.call.symbols.empty() ? call.dims : with_own_symbols(call));
    return run_ != nullptr;
  } catch (const InvalidArgument&) {
    if (!late_) throw;
    return false;
  }

  const DimValues& with_own_symbols(const KernelContext& call) {
    if (outer_dims_ != call.dims) dims_ = outer_dims_ = call.dims;
    for (const BodySymbol& symbol : body_.call.symbols) {
      const DeviceTensorND& tensor = call.input(symbol.argument);
      const int64_t value = symbol.axis ? tensor.shape().extent(*symbol.axis) : only_element(tensor);
      if (value < 0 || value > symbol.most)
        fail("a count is {}, but must be from 0 to {}", value, symbol.most);
      dims_.set(symbol.name, value);
    }
    return dims_;
  }

  const Body& body_;
  std::unique_ptr<BodyRun> run_;
  std::unique_ptr<LateRun> late_;
  DimValues outer_dims_;
  DimValues dims_;
};

/// Runs an `if`, or a `rest`, which is like an `if` with one body and no condition.
class BranchRun final : public Kernel {
 public:
  BranchRun(RunContext& context, const ControlOp& op, const LoadedPlan& plan, size_t step) {
    for (const Body& body : op.control().bodies)
      callees_.push_back(std::make_unique<Callee>(context, body, plan.body(step, callees_.size())));
  }

  void run(KernelContext& call) const override {
    Callee& callee = *callees_[callees_.size() > 1 && only_element(call.input(0)) == 0 ? 1 : 0];
    callee.enter(call, 0);
    callee.call(call);
  }

 private:
  std::vector<std::unique_ptr<Callee>> callees_;
};

/// The state of a `while` step during its run.
class Iterations {
 public:
  Iterations(RunContext& context, const ControlOp& op, const std::shared_ptr<LoadedPlan>& body)
      : context_(context),
        op_(op),
        carried_(op.form().carried),
        callee_(context, op.control().bodies[0], body),
        current_(carried_),
        spares_(carried_),
        next_(op.form().outputs.size() - 1),
        stacks_(next_.size() - carried_) {
    results_.push_back(&condition_);
    for (DeviceTensorND& tensor : next_) results_.push_back(&tensor);
  }

  void run(KernelContext& step) {
    const int64_t trip_count = only_element(step.input(kTripCount));
    begin(step);
    KernelContext call{arguments_, results_, {}, step.dims, step.comp_node};
    for (; goes_on_ && count_ < trip_count; ++count_) {
      context_.throw_if_cancelled();
      if (count_ == 0) callee_.enter(step, op_.control().arena_offset());
      place_results(step, trip_count);
      callee_.call(call);
      std::move(next_.begin(), next_.begin() + std::ssize(current_), current_.begin());
      for (size_t i = 0; i < stacks_.size(); ++i) stacks_[i].push(next_[carried_ + i]);
    }
    finish(step);
  }

  /// Lets go of what the run has allocated.
  void clear() {
    for (std::vector<DeviceTensorND>* tensors : {&current_, &next_})
      std::ranges::fill(*tensors, DeviceTensorND());
    std::ranges::fill(stacks_, Stack());
  }

 private:
  /// Whether the output has its memory before the step runs.
  bool is_provided(size_t output) const { return op_.form().outputs[output].has_known_shape(); }

  void begin(const KernelContext& step) {
    count_ = 0;
    goes_on_ = only_element(step.input(kWhileCondition)) != 0;
    arguments_.assign(step.inputs.begin(), step.inputs.end());
    arguments_[kTripCount] = &number_;
    std::byte* spare = step.workspace.data();
    for (size_t i = 0; i < carried_; ++i) {
      current_[i] = step.input(kFirstCarried + i);
      arguments_[kFirstCarried + i] = &current_[i];
      const size_t room = op_.control().spare_bytes[i];
      const TensorLayout& layout = step.output(i).layout();
      spares_[i] = is_provided(i) && layout.span().dist_byte() <= room
                       ? DeviceTensorND::borrow(spare, layout, step.comp_node)
                       : DeviceTensorND(step.comp_node, layout.dtype);
      spare += room;
    }
    for (size_t i = 0; i < stacks_.size(); ++i) {
      const DeviceTensorND& output = step.output(carried_ + i);
      stacks_[i] = is_provided(carried_ + i) ? Stack::inside(output) : Stack::growing(output);
    }
  }

  // A carried value alternates between its spare buffer and the step's output. The iteration that reaches
  // the trip count writes to the output, so that only a loop which ends early needs a copy.
  void place_results(const KernelContext& step, int64_t trip_count) {
    for (size_t i = 0; i < carried_; ++i)
      next_[i] = is_provided(i) && (trip_count - count_) % 2 == 1 ? step.output(i) : spares_[i];
    for (size_t i = 0; i < stacks_.size(); ++i) next_[carried_ + i] = stacks_[i].next_row();
  }

  void finish(KernelContext& step) {
    for (size_t i = 0; i < carried_; ++i) {
      if (!is_provided(i) && count_ > 0) {
        *step.outputs[i] = current_[i];
        continue;
      }
      if (step.output(i).shape() != current_[i].shape()) step.shape_alloc(i, current_[i].shape());
      if (step.output(i).raw_ptr() != current_[i].raw_ptr()) copy_elements(step.output(i), current_[i]);
    }
    for (size_t i = carried_; i < next_.size(); ++i) {
      if (is_provided(i)) continue;
      Dims empty = op_.form().outputs[i].shape;
      std::ranges::replace_if(empty, &Dim::is_unknown, 0);
      if (count_ == 0) step.shape_alloc(i, evaluate_shape(empty, step.dims));
      if (count_ > 0) *step.outputs[i] = stacks_[i - carried_].whole();
    }
    *step.outputs.back()->ptr<int64_t>() = count_;
  }

  RunContext& context_;
  const ControlOp& op_;
  size_t carried_;
  Callee callee_;

  int64_t count_ = 0;
  bool goes_on_ = false;
  DeviceTensorND number_ = DeviceTensorND::borrow(&count_, {TensorShape(), dtype::Int64()});
  DeviceTensorND condition_ = DeviceTensorND::borrow(&goes_on_, {TensorShape(), dtype::Bool()});
  /// The carried values that the next iteration reads.
  std::vector<DeviceTensorND> current_;
  /// By carried value. Empty for one without a bound, for which each iteration allocates.
  std::vector<DeviceTensorND> spares_;
  /// The body's carried and scanned results.
  std::vector<DeviceTensorND> next_;
  std::vector<Stack> stacks_;
  std::vector<const DeviceTensorND*> arguments_;
  std::vector<DeviceTensorND*> results_;
};

class WhileRun final : public Kernel {
 public:
  WhileRun(RunContext& context, const ControlOp& op, const std::shared_ptr<LoadedPlan>& body)
      : iterations_(std::make_unique<Iterations>(context, op, body)) {}

  void run(KernelContext& call) const override {
    try {
      iterations_->run(call);
    } catch (...) {
      iterations_->clear();
      throw;
    }
    iterations_->clear();
  }

 private:
  std::unique_ptr<Iterations> iterations_;
};

}  // namespace

std::unique_ptr<Kernel> make_control_run(RunContext& context, const LoadedPlan& plan, size_t step) {
  const ControlOp& op = *as<ControlOp>(plan.plan().schedule.steps[step].op);
  if (op.form().kind == ControlKind::kWhile)
    return std::make_unique<WhileRun>(context, op, plan.body(step, 0));
  return std::make_unique<BranchRun>(context, op, plan, step);
}

}  // namespace inlay::exec
