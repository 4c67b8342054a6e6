#include "late_run.h"

#include <algorithm>
#include <utility>

#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

/// Under a limit, this stays free for the small dynamic tensors of the steps outside the body.
constexpr size_t kFreeBytes = 256 << 10;

size_t output_bytes(const Schedule& schedule) {
  size_t bytes = 0;
  for (const Chunk& chunk : schedule.chunks)
    bytes += chunk.storage == StorageClass::kCallerOutput ? chunk.size.value_or(0) : 0;
  return bytes;
}

/// What keeping this plan takes, with the planning of one like it.
size_t bytes_while_planning(const Plan& plan) {
  const PlanSummary::Process& process = plan.residency.process;
  return process.resident_weight_bytes + process.starting_bytes + 2 * plan.residency.table_bytes;
}

}  // namespace

LateRun::LateRun(RunContext& context, LatePlanner& planner) : context_(context), planner_(planner) {
  context_.late_runs.push_back(this);
}

LateRun::~LateRun() { std::erase(context_.late_runs, this); }

void LateRun::run(const KernelContext& call) {
  planner_.write_key(call, wanted_key_);
  if (!body_ || wanted_key_ != key_) {
    AllocationMeter* const outer = AllocationMeter::current();
    const AllocationMeter::Scope unmetered(nullptr);
    outer && outer->has_limit() ? plan_within_limit(call, *outer) : plan_freely(call);
    key_ = wanted_key_;
  }
  body_->set_dims(call.dims);
  body_->enter(call, {arena_.data.get(), arena_.size});
  is_running_ = true;
  try {
    body_->run(call.inputs, planner_.arguments(), call.outputs, meter_.get());
  } catch (...) {
    is_running_ = false;
    throw;
  }
  is_running_ = false;
}

void LateRun::plan_freely(const KernelContext& call) {
  body_.reset();
  // The last plan stays until this one has its weights, so that they are not packed again.
  const std::shared_ptr<LoadedPlan> last =
      std::exchange(plan_, planner_.plan_for(wanted_key_, call, context_.source.weights(), nullptr));
  load();
}

void LateRun::release() {
  body_.reset();
  plan_.reset();
  arena_ = {};
  charge_.reset();
}

void LateRun::plan_within_limit(const KernelContext& call, AllocationMeter& outer) {
  // The last plan's weights stay while there is room, so that they are not packed again.
  std::shared_ptr<LoadedPlan> last = plan_;
  // Releasing a plan destroys the `LateRun`s inside it, which removes them from later in the list.
  for (size_t index = 0; index < context_.late_runs.size(); ++index) {
    LateRun& other = *context_.late_runs[index];
    if (other.is_running_) continue;
    other.release();
  }
  const size_t limit = outer.limit().value();
  const LatePlanner::Room room{limit, outer.committed() + kFreeBytes, [&] { last.reset(); }};
  if (last && room.held_bytes + bytes_while_planning(last->plan()) > limit) last.reset();
  trim_heap();
  plan_ = planner_.plan_for(wanted_key_, call, context_.source.weights(), &room);
  plan_->share_weights(context_.source.weights());
  last.reset();
  trim_heap();
  const size_t planned = plan_->plan().residency.planned_bytes;
  meter_ = std::make_shared<AllocationMeter>();
  meter_->set_limit(limit, planned);
  // The outputs are counted as they are allocated.
  charge_ = outer.charge(planned - std::min(planned, room.held_bytes + output_bytes(plan_->plan().schedule)));
  load();
}

void LateRun::load() {
  const size_t bytes = plan_->plan().arena_bytes();
  if (bytes > arena_.size) {
    arena_ = {};
    arena_ = allocate_pages(bytes);
  }
  plan_->load(context_.source.run_options(), context_.source.weights());
  body_ = std::make_unique<BodyRun>(context_, plan_, std::span<const WeightInput>());
}

}  // namespace inlay::exec
