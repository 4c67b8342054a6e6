#include <algorithm>

#include "header.h"
#include "inlay/core/error_context.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/threads.h"
#include "inlay/cpu/backend.h"
#include "inlay/exec/control.h"
#include "inlay/exec/plan_residency.h"
#include "inlay/exec/verify.h"
#include "plan_file.h"

namespace inlay {
namespace exec {
namespace {

/// The one plan of a file.
class SavedPlan final : public PlanSource {
 public:
  SavedPlan(Setup setup, Plan plan)
      : PlanSource(std::move(setup)),
        plan_(std::make_shared<LoadedPlan>(
            std::make_shared<const CompiledPlan>(CompiledPlan{std::move(plan)}))) {}

  std::shared_ptr<LoadedPlan> plan_for(std::vector<int64_t>&, InputTensors, const DimValues&, bool,
                                       const std::function<void()>&) override {
    return plan_;
  }
  Plan whole_plan_for(InputTensors, const DimValues&, bool) override { return plan_->plan(); }
  size_t plan_count() const override { return 1; }
  WeightCache& weights() override { return weights_; }
  EventBus& events() override { return events_; }

 private:
  std::shared_ptr<LoadedPlan> plan_;
  WeightCache weights_;
  EventBus events_;
};

class Loader {
 public:
  Loader(const std::filesystem::path& path, const LoadOptions& options)
      : options_(options),
        file_(std::make_shared<const File>(path)),
        watched_(std::make_shared<const TensorFile>(path.string(), [file = file_] { return file; })) {
    // From here on, a change to the file is an error.
    watched_->expect_size(0);
  }

  Session run() && {
    const PlanHeader header = read_header(*file_);
    // The schedule is checked in a copy, which nobody can change meanwhile.
    const TensorStorage copy =
        file_->read(header.schedule_offset, header.file_bytes - header.schedule_offset);
    const std::span bytes(reinterpret_cast<const uint8_t*>(copy.data.get()), copy.size);
    expect_sound(checksum_of(bytes) == header.schedule_checksum, "its checksum is wrong");
    PlanContents contents = decode_plan(bytes, options_.operators, places_);
    Plan& plan = contents.plan;
    find_weights(plan, header);
    check_structure(plan);
    check_types(plan);
    repack(plan);
    check_memory(plan, cpu::backend());
    const int threads = choose_residency(plan);
    verify_transfers(plan);
    PlanSource::Setup setup{.signature = std::move(contents.signature),
                            .options = {&cpu::backend(), threads, options_.flush_denormals},
                            .files = {watched_},
                            .memory_limit = plan.residency.limit};
    return SessionAccess::make(std::make_shared<SavedPlan>(std::move(setup), std::move(plan)),
                               std::move(contents.ports));
  }

 private:
  /// Gives the number of threads: the default is as many as the limit has stacks for.
  int choose_residency(Plan& plan) const {
    std::optional<size_t> limit = options_.memory_limit ? options_.memory_limit : plan.residency.limit;
    Surroundings around{
        .code_bytes = kRunnerCodeBytes + std::min<size_t>(options_.reserved_bytes, PTRDIFF_MAX),
        .threads = thread_count_for(options_.threads)};
    for (;; around.threads /= 2) {
      const ResidencyPlanner planner(plan, around, cpu::backend());
      if (planner.device().valid()) {
        const std::optional<size_t> given =
            options_.device_memory_limit ? options_.device_memory_limit : plan.residency.device_limit;
        plan.residency = planner.fit(planner.choose_limit(limit, given));
        plan.residency.device_limit = given;
        return around.threads;
      }
      const size_t least = limit ? planner.least_bytes() : 0;
      // The saved limit was not made for a program that needs more.
      if (least > limit.value_or(0) && !options_.memory_limit && least - options_.reserved_bytes <= *limit)
        limit = least;
      if (least > limit.value_or(0) && options_.threads == 0 && around.threads > 1) continue;
      plan.residency = planner.fit(limit);
      return around.threads;
    }
  }

  void find_weights(Plan& plan, const PlanHeader& header) const {
    uint64_t end = sizeof(header);
    for (WeightId id = 0; id < places_.size(); ++id) {
      const Weight& weight = plan.schedule.weights[id];
      const TensorLayout layout = weight.held_layout();
      const auto [offset, checksum] = places_[id];
      const uint64_t size = layout.span().dist_byte();
      expect_sound(offset >= end && offset % 64 == 0 && offset <= header.schedule_offset &&
                       size <= header.schedule_offset - offset,
                   "a weight lies outside the file");
      const auto read = [&](uint64_t first, std::span<char> piece) {
        file_->read_into(piece.data(), first, piece.size());
      };
      if (options_.check_weights && checksum_of(end, offset + size, read) != checksum)
        fail("its weight '{}' is damaged: the checksum is wrong", weight.name);
      end = offset + size;
      const ConstantPtr stored = StoredTensor{watched_, offset, layout}.to_constant();
      plan.sources.push_back(
          weight.packing ? WeightSource{unpacked(stored, *weight.packing, weight.shape, weight.dtype), stored}
                         : WeightSource{stored});
    }
  }

  /// Where a kernel of this machine wants another packing, the first run makes it from the file's.
  static void repack(Plan& plan) {
    edit_body_plans(plan, repack);
    Schedule& schedule = plan.schedule;
    for_each_packed_read(plan, [&](const Step& step, const KernelRequest& request, size_t input, ValueId id) {
      // Encoded weights are packed alike for all machines.
      if (schedule.packing_of(id).value().is_encoded()) return;
      std::optional<Packing> wanted = abilities_of(step.comp_node, cpu::backend()).packing(request, input);
      if (!wanted || wanted == schedule.packing_of(id)) return;
      const Value& value = schedule.values[id];
      const WeightId weight = value.weight.value();
      if (value.transposes_weight) wanted->columns_first = !wanted->columns_first;
      wanted->check(schedule.weights[weight].shape, schedule.weights[weight].dtype);
      schedule.weights[weight].packing = wanted;
      plan.sources[weight].ready = nullptr;
    });
    for (const Value& value : schedule.values) {
      if (value.weight && schedule.weights[*value.weight].packing)
        schedule.chunks[value.chunk].size = schedule.weights[*value.weight].held_layout().span().dist_byte();
    }
  }

  const LoadOptions& options_;
  std::shared_ptr<const File> file_;
  std::shared_ptr<const TensorFile> watched_;
  std::vector<WeightPlace> places_;
};

}  // namespace
}  // namespace exec

Session Session::load(const std::filesystem::path& path, const LoadOptions& options) {
  thread_count_for(options.threads);  // A wrong count is no fault of the file's.
  const ScopedFloatMode mode(FloatMode::standard());
  return within(path.string(), [&] {
    try {
      return exec::Loader(path, options).run();
    } catch (const InternalError& error) {
      fail("its schedule is damaged: {}", error.what());
    }
  });
}

bool Session::is_saved_plan(const std::filesystem::path& path) try {
  return exec::starts_as_plan(File(path));
} catch (const InvalidArgument&) {
  return false;
}

}  // namespace inlay
