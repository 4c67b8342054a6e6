#include "weight_reads.h"

#include <algorithm>
#include <map>
#include <utility>

#include "inlay/core/accelerator.h"
#include "inlay/core/constant_memory.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"
#include "inlay/exec/plan_residency.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/recurrence_op.h"

namespace inlay::exec {
namespace {

constexpr size_t kPage = 4096;
/// A smaller weight takes less memory than its transfer does.
constexpr size_t kLeastStreamedBytes = 128;
constexpr size_t kCacheEntryBytes = 640;
constexpr double kRecipeNanoseconds = 1;
constexpr double kSystemCallNanoseconds = 400;
constexpr double kTransferNanoseconds = 2000;
/// Assumed for an accelerator: a copy with its fences, and a part that is large enough to keep a GPU busy.
constexpr double kUploadNanoseconds = 30'000;
constexpr size_t kLargestUploadBytes = 16 << 20;
/// For a number of lookups that has no bound.
constexpr double kAssumedLookups = 512;
/// For a trip count that has none, or a larger one.
constexpr double kAssumedIterations = 64;

size_t whole_bytes(const Weight& weight) {
  return weight.packing ? slice_bytes(*weight.packing, weight.packing->whole())
                        : weight.held_layout().span().dist_byte();
}

WeightCosts costs_of(const Weight& weight, const WeightSource& source, bool is_on_host, bool as_saved) {
  const size_t bytes = whole_bytes(weight);
  WeightCosts costs{
      .element_bytes = weight.bytes(),
      .resident_bytes = bytes + (bytes < TensorFile::kLeastMappedBytes ? 0 : 2 * kPage) + kCacheEntryBytes,
      .can_stream = bytes >= kLeastStreamedBytes,
      .byte_nanoseconds = kReadNanoseconds,
      .transfer_nanoseconds = kTransferNanoseconds};
  const Constant& elements = *source.elements;
  if (as_saved || source.ready || (!weight.packing && StoredTensor::of(elements))) {
    costs.loading_bytes = is_on_host ? 0 : bytes;
    // Bools are checked a piece at a time.
    if (weight.dtype == dtype::Bool()) costs.streaming_bytes = 2 * std::min<size_t>(bytes, kPieceElements);
    return costs;
  }
  if (!weight.packing && is_in_memory(elements))
    return {.element_bytes = costs.element_bytes, .resident_bytes = is_on_host ? 0 : bytes};
  costs.can_stream = costs.can_stream && is_read_in_pieces(elements);
  if (const auto packer = weight.packing && is_on_host
                              ? std::optional(SlicePacker(source.elements, *weight.packing))
                              : std::nullopt;
      packer && packer->reads_file()) {
    costs.needs_staging = true;
    costs.loading_bytes = SlicePacker::kStagingBytes;
    costs.byte_nanoseconds = kPackNanoseconds;
    if (packer->reads_by_channel()) {
      // Each channel of a slice is a read of its own, and short reads cost more than the caches save.
      const auto channels = static_cast<size_t>(weight.packing->channels);
      costs.transfer_nanoseconds += kSystemCallNanoseconds * static_cast<double>(channels);
      costs.largest_part = std::max(costs.largest_part, channels * kPage);
    }
    return costs;
  }
  // Packing reshapes the weight, which may copy a piece; and a reader lets go of a whole constant one late.
  const size_t piece = std::min<size_t>(weight.shape.total_nr_elems(), kPieceElements) * weight.dtype.size();
  costs.streaming_bytes = piece_reading_bytes(elements) + piece;
  costs.loading_bytes = weight.packing ? SlicePacker::kStagingBytes + costs.streaming_bytes +
                                             (costs.can_stream ? 0 : piece_reading_bytes(elements))
                                       : loading_bytes(elements) + (is_on_host ? 0 : bytes);
  costs.byte_nanoseconds = is_in_memory(elements) ? kPackNanoseconds : kRecipeNanoseconds;
  return costs;
}

/// The costs when only the memory of `device` counts.
WeightCosts costs_on_accelerator(const Weight& weight, const WeightSource& source, bool as_saved,
                                 const Accelerator& device) {
  const size_t bytes = weight.held_layout().span().dist_byte();
  const bool can_stream =
      bytes >= kLeastStreamedBytes && (as_saved || source.ready || is_read_in_pieces(*source.elements));
  // No buffer can hold such a weight whole, so it is priced beyond any limit.
  const bool must_stream = can_stream && bytes > device.limits().largest_buffer;
  return {.element_bytes = weight.bytes(),
          .resident_bytes = bytes + (must_stream ? device.traits().capacity.value_or(0) : 0),
          .can_stream = can_stream,
          .byte_nanoseconds = kPackNanoseconds,
          .transfer_nanoseconds = kUploadNanoseconds,
          .largest_part = kLargestUploadBytes};
}

bool is_plain(const std::optional<InputWindow>& window) {
  return !window || (window->step == 1 && window->divisor == 1 && window->first == 0 && window->last == 0);
}

class UseFinder {
 public:
  UseFinder(const Plan& plan, bool as_saved, const CpuBackend& cpu)
      : plan_(plan),
        schedule_(plan.schedule),
        as_saved_(as_saved),
        cpu_(cpu),
        device_(main_accelerator(schedule_)) {}

  WeightUse run() && {
    use_.costs.resize(schedule_.chunks.size());
    for (ChunkId id = 0; id < schedule_.chunks.size(); ++id) {
      if (const std::optional<WeightId> weight = plan_.weight_in(id)) {
        use_.costs[id] =
            costs_on(schedule_.chunks[id].comp_node, schedule_.weights[*weight], plan_.sources[*weight]);
      }
    }
    queue_ = choose_queue();
    for (const Value& value : schedule_.values) {
      // A view that is kept can be read after the run.
      if (value.kept && !value.weight && value.sharing != Sharing::kNone)
        use_.costs[value.chunk].can_stream = false;
    }
    for (size_t index = 0; index < schedule_.steps.size(); ++index) add_reads(index);
    std::erase_if(use_.reads, [&](const WeightRead& read) { return !use_.costs[read.chunk].can_stream; });
    return std::move(use_);
  }

 private:
  WeightCosts costs_on(CompNode comp_node, const Weight& weight, const WeightSource& source) const {
    if (!device_.valid()) return costs_of(weight, source, comp_node.is_host(), as_saved_);
    if (!share_memory(comp_node, device_)) return {.element_bytes = weight.bytes()};
    return costs_on_accelerator(weight, source, as_saved_, *Accelerator::of(device_));
  }

  /// Transfers have one order, so only one queue's weights stream: that with the most.
  CompNode choose_queue() const {
    std::map<CompNode, size_t> bytes;
    for (ChunkId id = 0; id < schedule_.chunks.size(); ++id) {
      const CompNode node = schedule_.chunks[id].comp_node;
      if (use_.costs[id].can_stream &&
          (device_.valid() || (node.is_host() && &abilities_of(node, cpu_) == &cpu_)))
        bytes[node] += use_.costs[id].element_bytes;
    }
    const auto most = std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
    return most == bytes.end() ? CompNode() : most->first;
  }

  /// Whether the step is done with its inputs when its kernel returns.
  bool only_computes(const Step& step) const {
    return step.runs_kernel() && step.comp_node == queue_ && !step.op->traits().retains_arguments &&
           std::ranges::none_of(step.outputs, [&](ValueId id) {
             const Value& value = schedule_.values[id];
             return value.sharing == Sharing::kViewIfPossible ||
                    has_any(value.flags, VarFlag::NO_SYS_MEM_ALLOC) ||
                    (!as<BuiltinOperator>(step.op) && !as<ControlOp>(step.op) &&
                     !value.type.has_known_shape());
           });
  }

  void add_reads(size_t index) {
    const Step& step = schedule_.steps[index];
    const size_t first = use_.reads.size();
    for (size_t i = 0; i < step.inputs.size() && step.kind != Step::Kind::kView; ++i) {
      const ChunkId chunk = schedule_.values[step.inputs[i]].chunk;
      if (!schedule_.needs(step, i) || !plan_.weight_in(chunk)) continue;
      if (!only_computes(step) || step.input_use(i) != InputUse::kDeviceValue)
        use_.costs[chunk].can_stream = false;
      const size_t bytes = whole_bytes(schedule_.weights[*plan_.weight_in(chunk)]);
      if (use_.costs[chunk].can_stream) use_.reads.push_back({index, i, chunk, Access::kWhole, bytes, bytes});
    }
    const std::span reads = std::span(use_.reads).subspan(first);
    if (reads.empty()) return;
    if (const auto* op = as<LoopOp>(step.op)) return describe_loop(step, op->loop(), reads);
    if (const auto* op = as<ControlOp>(step.op)) return describe_bodies(step, *op, reads);
    for (WeightRead& read : reads) {
      if (!describe_lookup(*step.op, read.input, plan_.types_of(step.inputs), read))
        describe_slices(step, read);
    }
    describe_tiles(step, reads);
  }

  bool describe_lookup(const Operator& op, size_t operand, const VarTypes& operands, WeightRead& read) {
    const ValueId id = schedule_.steps[read.step].inputs[read.input];
    const std::optional<size_t> axis = lookup_axis(op);
    if (!axis || operand != 0 || !schedule_.values[id].weight) return false;
    read.access = Access::kLookup;
    read.count =
        static_cast<int64_t>(std::min(roughly(product(operands[1].shape)).value_or(kAssumedLookups), 1e15));
    read.unit_bytes = use_.costs[read.chunk].element_bytes / operands[0].shape[*axis].value();
    // A row of a packed table is a column of a panel, all of which is read.
    const WeightId weight = *schedule_.values[id].weight;
    const std::optional<Packing>& packing = schedule_.weights[weight].packing;
    const bool is_in_panels =
        packing && packing->panel_width > 1 && (as_saved_ || plan_.sources[weight].ready);
    WeightCosts& costs = use_.costs[read.chunk];
    const size_t piece =
        static_cast<size_t>(
            std::min(product(operands[0].shape).value() / operands[0].shape[*axis].value(), kPieceElements)) *
        (packing ? kWordBytes : operands[0].dtype.size());
    if (is_in_panels) read.unit_bytes *= kSliceColumns;
    costs.streaming_bytes = std::max(costs.streaming_bytes, (is_in_panels ? kSliceColumns + 3 : 3) * piece);
    return true;
  }

  double bytes_besides(const Step& step, size_t input) const {
    double bytes = 0;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const VarType& type = schedule_.values[step.inputs[i]].type;
      if (i != input)
        bytes += roughly(product(type.shape)).value_or(0) * static_cast<double>(type.dtype.size());
    }
    return bytes;
  }

  void describe_slices(const Step& step, WeightRead& read) const {
    const std::optional<Packing> packing = schedule_.packing_of(step.inputs[read.input]);
    // Each step of a recurrence needs all its weights.
    if (!packing || as<opr::RecurrenceOp>(step.op)) return;
    read.access = Access::kSlice;
    read.unit_bytes = slice_bytes(*packing, least_slice(*packing));
    read.reread_bytes = bytes_besides(step, read.input);
  }

  /// Whether tiles of the split can be computed one by one, from plain weights that each have a chunk.
  bool can_tile(const Step& step, const Split& split) const {
    const size_t* const axis = std::get_if<size_t>(&split.along);
    const Value& result = schedule_.values[step.outputs[0]];
    if (!axis || !result.type.shape[*axis].is_constant() || !std::ranges::all_of(split.windows, is_plain))
      return false;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!schedule_.needs(step, i)) continue;
      const Value& input = schedule_.values[step.inputs[i]];
      if (i >= split.windows.size() || !split.windows[i]) {
        if (input.chunk == result.chunk) return false;
      } else if (input.type.shape[split.windows[i]->axis] != result.type.shape[*axis] ||
                 schedule_.packing_of(step.inputs[i])) {
        return false;
      }
    }
    return true;
  }

  /// Takes the split that leaves the fewest bytes of weights in one call, if that beats slicing a packed one.
  void describe_tiles(const Step& step, std::span<WeightRead> reads) {
    if (step.kind != Step::Kind::kKernel || step.outputs.size() != 1 || !as<BuiltinOperator>(step.op) ||
        reads[0].access == Access::kLookup)
      return;
    const auto least_of = [](std::span<const WeightRead> some) {
      size_t bytes = 0;
      for (const WeightRead& read : some) bytes += read.unit_bytes;
      return bytes;
    };
    constexpr size_t kNegligibleBytes = 16 << 10;
    if (std::ranges::none_of(reads, [](const WeightRead& read) {
          return read.access == Access::kWhole && read.bytes > kNegligibleBytes;
        }))
      return;
    const VarTypes outputs = plan_.types_of(step.outputs);
    const std::vector<Split> splits = step.op->splits(plan_.types_of(step.inputs), outputs);
    for (size_t number = 0; number < splits.size() && least_of(reads) > kNegligibleBytes; ++number) {
      const Split& split = splits[number];
      if (!can_tile(step, split)) continue;
      std::vector<WeightRead> tiled;
      for (const WeightRead& read : reads) {
        WeightRead& own = tiled.emplace_back(
            WeightRead{read.step, read.input, read.chunk, Access::kWhole, read.bytes, read.bytes});
        if (read.input >= split.windows.size() || !split.windows[read.input] ||
            !schedule_.values[step.inputs[read.input]].weight)
          continue;
        own.access = Access::kTile;
        own.split = static_cast<uint8_t>(number);
        own.axis = static_cast<uint8_t>(split.windows[read.input]->axis);
        own.count = outputs[0].shape[std::get<size_t>(split.along)].value();
        own.unit_bytes = read.bytes / own.count;
        own.reread_bytes = bytes_besides(step, read.input) / static_cast<double>(own.count);
      }
      // An inner axis is slow to read, so it must gain much more.
      if (2 * least_of(tiled) < least_of(reads)) std::ranges::copy(tiled, reads.begin());
    }
    // A tile along an inner axis is gathered in pieces.
    for (const WeightRead& read : reads) {
      size_t& bytes = use_.costs[read.chunk].streaming_bytes;
      const VarType& type = schedule_.values[step.inputs[read.input]].type;
      if (read.access == Access::kTile && product(std::span(type.shape).first(read.axis)) != 1)
        bytes = std::max(bytes, std::min<size_t>(read.bytes, kPieceElements * type.dtype.size()) * 3 / 2);
    }
  }

  void describe_loop(const Step& step, const Loop& loop, std::span<WeightRead> reads) {
    std::vector<WeightRead*> by_input(step.inputs.size());
    for (WeightRead& read : reads) by_input[read.input] = &read;
    // Only a weight with one reader can come in another way than whole.
    std::vector<int> readers(step.inputs.size());
    for (const Stage& stage : loop.stages) {
      if (stage.result == StageResult::kView && !stage.operands[0].producer)
        ++readers[stage.operands[0].input];
    }
    const VarTypes inputs = plan_.types_of(step.inputs);
    for_each_kernel_stage(loop, inputs, [&](const KernelStage& found) {
      for (const std::vector<size_t>& sources : found.inputs) {
        for (const size_t input : sources) ++readers[input];
      }
    });
    for_each_kernel_stage(loop, inputs, [&](const KernelStage& found) {
      for (size_t i = 0; i < found.inputs.size(); ++i) {
        for (const size_t input : found.inputs[i]) {
          if (by_input[input] && readers[input] == 1)
            describe_stage_read(step, loop.stages[found.index], found, i, *by_input[input]);
        }
      }
    });
  }

  void describe_stage_read(const Step& step, const Stage& outermost, const KernelStage& found, size_t operand,
                           WeightRead& read) {
    const Stage& stage = found.stage;
    if (lookup_axis(*stage.op)) {
      // A lookup knows its place along one tiled axis only.
      if (&stage == &outermost || !outermost.split.windows[operand])
        describe_lookup(*stage.op, operand, found.operands, read);
    } else if (!stage.packed_tiles.empty() && operand == stage.packed_operand) {
      describe_slices(step, read);
      read.access = Access::kOnDemand;
      read.count = std::max<int64_t>(found.most_calls / std::ssize(stage.packed_tiles), 1);
      read.reread_bytes = 0;
    }
  }

  void describe_bodies(const Step& step, const ControlOp& op, std::span<WeightRead> reads) {
    const std::optional<Dims>& trip_count = schedule_.values[step.inputs[kTripCount]].type.values;
    double iterations = 1;
    if (op.form().kind == ControlKind::kWhile) {
      iterations =
          trip_count ? roughly(trip_count->front()).value_or(kAssumedIterations) : kAssumedIterations;
      iterations = std::clamp(iterations, 1.0, kAssumedIterations);
    }
    // By input of the step, what its readers in the bodies ask for.
    std::vector<std::vector<WeightRead>> inner_reads(step.inputs.size());
    for (const Body& body : op.control().bodies) {
      if (body.schedule) collect_body_reads(step, body, inner_reads);
    }
    for (WeightRead& read : reads) {
      const std::vector<WeightRead>& inner = inner_reads[read.input];
      const auto differs = [&](const WeightRead& other) { return other.access != inner[0].access; };
      if (inner.empty() || inner[0].access == Access::kWhole || std::ranges::any_of(inner, differs)) continue;
      read.access = inner[0].access;
      read.unit_bytes = inner[0].unit_bytes;
      double count = 0;
      for (const WeightRead& other : inner) count += static_cast<double>(other.count) * iterations;
      read.count = static_cast<int64_t>(std::min(count, 1e15));
    }
  }

  void collect_body_reads(const Step& step, const Body& body,
                          std::vector<std::vector<WeightRead>>& by_input) {
    const Plan inner = body_plan(plan_, step, body);
    const WeightUse use = find_weight_use(inner, as_saved_, cpu_);
    std::map<ValueId, size_t> inputs;
    std::map<ChunkId, size_t> inputs_of_chunks;
    for (const WeightInput& weight : body.weights) {
      const Value& value = inner.schedule.values[weight.value];
      if (value.sharing == Sharing::kNone) continue;
      inputs[weight.value] = weight.input;
      inputs_of_chunks.emplace(value.chunk, weight.input);
      WeightCosts& costs = use_.costs[schedule_.values[step.inputs[weight.input]].chunk];
      costs.can_stream = costs.can_stream && use.costs[value.chunk].can_stream;
      costs.streaming_bytes = std::max(costs.streaming_bytes, use.costs[value.chunk].streaming_bytes);
    }
    // A kernel's call can be fed one weight.
    std::optional<size_t> fed_step;
    for (WeightRead read : use.reads) {
      const auto direct = inputs.find(inner.schedule.steps[read.step].inputs[read.input]);
      if (read.access == Access::kSlice && std::exchange(fed_step, read.step) != read.step)
        read.access = Access::kOnDemand;
      if (read.access != Access::kOnDemand && read.access != Access::kLookup) read.access = Access::kWhole;
      by_input[direct == inputs.end() ? inputs_of_chunks.at(read.chunk) : direct->second].push_back(read);
    }
  }

  const Plan& plan_;
  const Schedule& schedule_;
  bool as_saved_;
  const CpuBackend& cpu_;
  /// If it is valid, only its weights count, and only they stream.
  CompNode device_;
  CompNode queue_;
  WeightUse use_;
};

}  // namespace

std::optional<double> roughly(const Dim& dim) try {
  const std::optional<int64_t> bound =
      dim.is_unknown() ? std::nullopt : upper_bound({&dim, 1}, BoundMethod::kInterval);
  return bound ? std::optional(static_cast<double>(*bound)) : std::nullopt;
} catch (const InvalidArgument&) {
  // A count of operations may overflow although every size fits.
  return static_cast<double>(INT64_MAX);
}

std::optional<size_t> lookup_axis(const Operator& op) {
  const auto* const gather = dynamic_cast<const opr::GatherOp*>(&op);
  if (!gather || gather->picking().form != opr::Picking::Form::kSlices) return std::nullopt;
  return gather->picking().first_axis;
}

WeightUse find_weight_use(const Plan& plan, bool as_saved, const CpuBackend& cpu) {
  return UseFinder(plan, as_saved, cpu).run();
}

}  // namespace inlay::exec
