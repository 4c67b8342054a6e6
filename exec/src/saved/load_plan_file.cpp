#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "header.h"
#include "inlay/core/error_context.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/threads.h"
#include "inlay/cpu/backend.h"
#include "plan_file.h"

namespace inlay {
namespace exec {
namespace {

/// The one plan of a file.
class SavedPlan final : public PlanSource {
 public:
  SavedPlan(Setup setup, Plan plan)
      : PlanSource(std::move(setup)), plan_(std::make_shared<LoadedPlan>(std::move(plan))) {}

  std::shared_ptr<LoadedPlan> plan_for(const std::vector<int64_t>&, InputTensors, const DimValues&,
                                       bool) override {
    return plan_;
  }
  size_t plan_count() const override { return 1; }
  WeightCache& weights() override { return weights_; }
  EventBus& events() override { return events_; }

 private:
  std::shared_ptr<LoadedPlan> plan_;
  WeightCache weights_;
  EventBus events_;
};

/// A run reads all of a packed weight, and mapping its pages in one call is cheaper than a fault for each.
void map_pages_now(const HostTensorND& weight) {
  const auto lead =
      reinterpret_cast<uintptr_t>(weight.raw_ptr()) % static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  madvise(weight.raw_ptr() - lead, lead + weight.layout().span().dist_byte(), MADV_POPULATE_READ);
}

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
    PlanSource::Setup setup{
        .signature = std::move(contents.signature),
        .options = {&cpu::backend(), thread_count_for(options_.threads), options_.flush_denormals},
        .files = {watched_}};
    return SessionAccess::make(std::make_shared<SavedPlan>(std::move(setup), std::move(plan)),
                               std::move(contents.ports));
  }

 private:
  void find_weights(Plan& plan, const PlanHeader& header) const {
    const TensorStorage mapping = file_->map(0, header.file_bytes);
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
      plan.sources.push_back(source_of(weight, mapping, {watched_, offset, layout}));
    }
  }

  static WeightSource source_of(const Weight& weight, const TensorStorage& mapping,
                                const StoredTensor& stored) {
    // A bool is the one type that not every byte is valid for, so its reading checks it.
    if (weight.dtype == dtype::Bool()) return {stored.to_constant()};
    HostTensorND mapped;
    mapped.reset(mapping, stored.layout, static_cast<ptrdiff_t>(stored.offset));
    if (!weight.packing) return {std::make_shared<const Constant>(mapped)};
    return {unpacked(stored.to_constant(), *weight.packing, weight.shape),
            std::make_shared<const Constant>(weight.dtype, stored.layout, [mapped] {
              map_pages_now(mapped);
              return mapped;
            })};
  }

  /// Where a kernel of this machine wants another packing, the first run makes it from the file's.
  static void repack(Plan& plan) {
    Schedule& schedule = plan.schedule;
    for_each_packed_read(plan, [&](const Step& step, const KernelRequest& request, size_t input, ValueId id) {
      std::optional<Packing> wanted = abilities_of(step.comp_node, cpu::backend()).packing(request, input);
      if (!wanted || wanted == schedule.packing_of(id)) return;
      const Value& value = schedule.values[id];
      const WeightId weight = value.weight.value();
      if (value.transposes_weight) wanted->columns_first = !wanted->columns_first;
      wanted->check(schedule.weights[weight].shape);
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
