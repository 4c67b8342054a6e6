#include "late_planner.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/encoding.h"
#include "inlay/core/error.h"
#include "inlay/core/float_mode.h"

namespace inlay::plan {
namespace {

class Planner final : public exec::LatePlanner {
 public:
  Planner(std::shared_ptr<const opr::OpenBody> body, GraphOptions options, const Planning& planning)
      : body_(std::move(body)),
        options_(std::move(options)),
        cpu_(planning.cpu),
        constants_(planning.constants) {
    for (size_t input = 0; input < body_->arguments.size(); ++input) {
      if (!body_->decides_shapes[input]) arguments_.push_back(body_->arguments[input]);
    }
    for (const Node& node : body_->program.nodes) {
      if (const auto* source = as<ConstantSource>(node.op))
        weight_bytes_ += stored_bytes(*source->constant());
    }
  }

  std::span<const size_t> arguments() const override { return arguments_; }
  size_t weight_bytes() const override { return weight_bytes_; }

  void write_key(const KernelContext& call, std::vector<int64_t>& key) const override {
    key.clear();
    for (const auto& [name, meaning] : body_->symbols) key.push_back(call.dims.find(name).value_or(-1));
    for (size_t input = 0; input < body_->arguments.size(); ++input) {
      const DeviceTensorND& tensor = call.input(body_->arguments[input]);
      if (!type_of(input).has_known_shape())
        std::ranges::copy(tensor.shape().extents(), std::back_inserter(key));
      if (!body_->decides_shapes[input]) continue;
      for (size_t i = 0; i < tensor.shape().total_nr_elems(); ++i) {
        const std::byte* const element = tensor.raw_ptr() + i * tensor.dtype().size();
        key.push_back(tensor.dtype().is_float() ? std::bit_cast<int64_t>(load_real(element, tensor.dtype()))
                                                : load_integer(element, tensor.dtype()));
      }
    }
  }

  std::shared_ptr<exec::LoadedPlan> plan_for(const std::vector<int64_t>& key, const KernelContext& call,
                                             WeightCache& weights, const Room* room) override {
    if (room) return make(call, weights, room);
    const std::lock_guard lock(mutex_);
    const auto known = std::ranges::find(cache_, key, &Entry::first);
    if (known == cache_.end()) {
      cache_.emplace_front(key, make(call, weights, room));
      if (cache_.size() > std::max<size_t>(options_.plan_cache_size, 1)) cache_.pop_back();
    } else {
      cache_.splice(cache_.begin(), cache_, known);
    }
    return cache_.front().second;
  }

 private:
  using Entry = std::pair<std::vector<int64_t>, std::shared_ptr<exec::LoadedPlan>>;

  static size_t stored_bytes(const Constant& constant) {
    const std::optional<Encoding> encoding = stated_encoding(constant);
    const size_t bits = encoding && encoding->is_compact()
                            ? static_cast<size_t>(bits_of((*encoding)[Encoding::kCodes].type))
                            : 8 * constant.layout().dtype.size();
    return constant.layout().total_nr_elems() * bits / 8;
  }

  const VarType& type_of(size_t input) const {
    return body_->program.values[body_->program.inputs[input].value].type;
  }

  /// The body for one call, with the inputs that decide shapes as constants.
  struct FixedBody {
    Program program;
    ShapeChoice shapes;
    /// Of the inputs that remain.
    size_t input_bytes = 0;
  };

  FixedBody fix_body(const KernelContext& call) const {
    FixedBody fixed{body_->program, {.symbols = body_->symbols}};
    ShapeChoice& shapes = fixed.shapes;
    for (auto& [name, meaning] : shapes.symbols) {
      if (const std::optional<int64_t> value = call.dims.find(name)) meaning = *value;
    }
    for (size_t input = 0; input < body_->arguments.size(); ++input) {
      const DeviceTensorND& tensor = call.input(body_->arguments[input]);
      if (body_->decides_shapes[input]) {
        const HostTensorND copy({}, tensor.shape(), tensor.dtype());
        copy_elements(copy, tensor);
        fixed.program.fix_input(shapes.inputs.size(),
                                type_of_constant(std::make_shared<const Constant>(copy)));
        continue;
      }
      const VarType& type = type_of(input);
      shapes.inputs.push_back(type.has_known_shape() ? shapes.resolve(type.shape) : to_dims(tensor.shape()));
      fixed.input_bytes += tensor.layout().span().dist_byte();
    }
    return fixed;
  }

  Host host_within(const Room& room, size_t input_bytes) const {
    // The plan counts these three itself, and the process holds them already.
    const size_t counted = exec::kPlannerCodeBytes + constants_->total() + input_bytes;
    return {.surroundings = {.graph_bytes = room.held_bytes - std::min(room.held_bytes, counted),
                             .constants = *constants_},
            .make_room = room.make_room,
            .is_in_a_hurry = true};
  }

  std::shared_ptr<exec::LoadedPlan> make(const KernelContext& call, WeightCache& weights,
                                         const Room* room) const {
    const ScopedFloatMode mode(FloatMode::standard());
    GraphOptions options = options_;
    options.memory_limit = room ? std::optional(room->limit) : std::nullopt;
    const auto plan = [&] {
      FixedBody body = fix_body(call);
      return std::make_shared<exec::LoadedPlan>(std::make_shared<const CompiledPlan>(
          make_plan(std::move(body.program), body.shapes, options, cpu_, weights,
                    room ? host_within(*room, body.input_bytes) : Host())));
    };
    try {
      return plan();
    } catch (const NotEnoughMemory& refusal) {
      // A budget does not cover what has no bound, so a run that misses it takes the smallest plan there is.
      if (!options.memory_budget) throw;
      options.memory_budget = refusal.needed_bytes();
      return plan();
    }
  }

  std::shared_ptr<const opr::OpenBody> body_;
  GraphOptions options_;
  const CpuBackend& cpu_;
  std::shared_ptr<const HeldBytes> constants_;
  std::vector<size_t> arguments_;
  size_t weight_bytes_ = 0;

  std::mutex mutex_;
  /// The latest first.
  std::list<Entry> cache_;
};

}  // namespace

std::shared_ptr<exec::LatePlanner> make_late_planner(std::shared_ptr<const opr::OpenBody> body,
                                                     const GraphOptions& options, const Planning& planning) {
  return std::make_shared<Planner>(std::move(body), options, planning);
}

}  // namespace inlay::plan
