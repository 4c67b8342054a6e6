// Walks the steps and keeps track of whose data each range of bytes holds.

#include "inlay/plan/verify.h"

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "verify_regions.h"

namespace inlay::plan {
namespace {

using mem::Binding;
using mem::Chunk;
using mem::StorageClass;
using Kind = Binding::Kind;

class Verifier {
 public:
  explicit Verifier(const Plan& plan) : plan_(plan), program_(plan.program), states_(program_.values.size()) {
    for (const Step& step : plan.steps) {
      for (const size_t awaited : step.waits) clock_after_step_.try_emplace(awaited);
    }
  }

  void run() {
    for (step_ = program_.nodes.size(); step_-- > 0;) check_parts();
    for (step_ = 0; step_ < program_.nodes.size(); ++step_) {
      advance_clock();
      for (size_t i = 0; i < node().inputs.size(); ++i) {
        if (program_.needs(node(), i)) check_read(i);
      }
      for (size_t i = 0; i < node().outputs.size(); ++i) check_output(i);
      if (const std::optional<mem::ChunkId> scratch = plan_.steps[step_].workspace) check_scratch(*scratch);
    }
  }

 private:
  /// For each queue, how many steps of the sequence are known to have finished there.
  using Clock = std::map<CompNode, size_t>;

  struct ValueState {
    std::optional<size_t> made_at;
    /// The value whose writing put this one's data there: itself, unless it is a view.
    ValueId writer = 0;
    /// For a part of a concat, the outermost result that it lies in, which stands as its writer.
    std::optional<ValueId> whole;
    /// The rest is about writers only.
    std::vector<size_t> accesses;
    std::optional<size_t> destroyed_at;
    bool must_last = false;
  };

  struct Occupant {
    size_t end;
    /// Absent for scratch.
    std::optional<ValueId> writer;
    size_t written_at;
  };
  /// Disjoint ranges, by their starts.
  using AddressSpace = std::map<size_t, Occupant>;

  const Node& node() const { return program_.nodes[step_]; }
  const Binding& binding(ValueId id) const { return plan_.storage.bindings[id]; }

  void require(bool holds, ValueId id, std::string_view fault) const {
    if (!holds) reject(id, fault);
  }

  [[noreturn]] void reject(ValueId id, std::string_view fault) const {
    fail<InternalError>("the plan is unsafe at step {} ('{}'): '{}' {}", step_, node().name,
                        program_.values[id].name, fault);
  }

  // Each part lies exactly where the concat would have put it, so no two overlap and all are inside the
  // whole.
  void check_parts() {
    const std::optional<size_t> axis = program_.forwarding(node()).concat_axis;
    if (!axis) return;
    const ValueId result = node().outputs[0];
    Dim start = 0;
    for (const ValueId id : node().inputs) {
      const Binding& part = binding(id);
      if (part.kind == Kind::kPart && part.container == result && !states_[id].whole &&
          part.chunk == binding(result).chunk &&
          is_part_of(part.region, binding(result).region, *axis, start)) {
        states_[id].whole = states_[result].whole.value_or(result);
      }
      start = start + program_.values[id].type.shape.at(*axis);
    }
  }

  void advance_clock() {
    Clock& clock = clock_of_queue_[node().comp_node];
    clock[node().comp_node] = step_;
    for (const size_t awaited : plan_.steps[step_].waits) {
      if (awaited >= step_) fail<InternalError>("the plan is unsafe: step {} waits for a later one", step_);
      for (const auto& [queue, count] : clock_after_step_[awaited])
        clock[queue] = std::max(clock[queue], count);
    }
    if (const auto after = clock_after_step_.find(step_); after != clock_after_step_.end()) {
      (after->second = clock)[node().comp_node] = step_ + 1;
    }
  }

  bool has_finished(size_t step) {
    return step < clock_of_queue_[node().comp_node][program_.nodes[step].comp_node];
  }

  void check_read(size_t input) {
    const ValueId id = node().inputs[input];
    require(binding(id).kind != Kind::kNone, id, "has no memory");
    const Chunk& chunk = plan_.storage.chunk_of(id);
    const InputUse use = node().op->input_use(input);
    if (use == InputUse::kDeviceValue && !as<CopyOp>(node().op)) {
      require(share_memory(chunk.comp_node, node().comp_node), id, "is in another device's memory");
    }
    if (!states_[id].made_at) {
      require(chunk.storage == StorageClass::kPersistent && program_.values[id].type.constant, id,
              "is read before it is made");
      states_[id].writer = id;
      return;
    }
    require(has_finished(*states_[id].made_at), id, "is read without waiting for its producer");
    if (chunk.storage == StorageClass::kDynamic) return;

    ValueState& data = states_[states_[id].writer];
    const bool only_views = !node().outputs.empty() && binding(node().outputs[0]).kind == Kind::kView;
    if (!only_views) {
      if (data.destroyed_at) reject(id, fmt::format("was overwritten at step {}", *data.destroyed_at));
      data.accesses.push_back(step_);
    }
    if (use == InputUse::kDeviceValue && !node().op->accepts_strides(input)) {
      require(is_row_major(binding(id).region), id, "is not contiguous");
    }
    if (node().op->traits().retains_arguments) {
      require(chunk.storage != StorageClass::kStatic, id, "escapes from the arena");
      data.must_last = true;
    }
    if (as_sink(node(), SinkOp::Kind::kCallerBuffer)) {
      require(chunk.storage == StorageClass::kCallerOutput && chunk.bound_output == id &&
                  binding(id).region.offset == 0,
              id, "is not in its caller's buffer");
      data.must_last = true;
    }
  }

  void check_output(size_t output) {
    const ValueId id = node().outputs[output];
    const Value& value = program_.values[id];
    const Binding& made = binding(id);
    require(made.kind != Kind::kNone && !states_[id].made_at, id, "has no memory, or is made twice");
    states_[id].made_at = step_;
    states_[id].writer = states_[id].whole.value_or(id);
    const StorageClass storage = plan_.storage.chunk_of(id).storage;
    if (storage == StorageClass::kDynamic) return check_dynamic(id);
    require(made.region.dtype == value.type.dtype && made.region.shape == value.type.shape, id,
            "has another's type");
    if (made.kind == Kind::kView) {
      check_view(id);
    } else if (as<Source>(node().op)) {
      require(storage == StorageClass::kPersistent || storage == StorageClass::kCallerInput, id,
              "is not the caller's");
      if (storage == StorageClass::kCallerInput) occupy(made.chunk, id, std::nullopt);
      return;
    } else {
      check_write(id, output);
    }
    if (has_any(value.flags, VarFlag::NO_MEM_RECLAIM)) {
      require(!states_[states_[id].writer].destroyed_at, id, "must last, but has been overwritten");
      states_[states_[id].writer].must_last = true;
    }
  }

  void check_dynamic(ValueId id) const {
    require(plan_.storage.chunk_of(id).value == id, id, "is dynamic, but has no allocation of its own");
    if (binding(id).kind == Kind::kOwn) return;
    const StorageClass viewed = plan_.storage.chunk_of(node().inputs.at(0)).storage;
    require(viewed == StorageClass::kDynamic || viewed == StorageClass::kPersistent, id,
            "views memory that is reused");
  }

  void check_view(ValueId id) {
    const std::optional<View> view = program_.forwarding(node()).view;
    require(view.has_value(), id, "is a view that its operator does not offer");
    const Binding& input = binding(node().inputs[0]);
    require(binding(id).chunk == input.chunk && is_view_of(binding(id).region, *view, input.region), id,
            "does not view the elements that it should");
    states_[id].writer = states_[node().inputs[0]].writer;
  }

  void check_write(ValueId id, size_t output) {
    const Binding& made = binding(id);
    const Chunk& chunk = plan_.storage.chunk_of(id);
    require(chunk.storage != StorageClass::kPersistent, id, "is written into persistent memory");
    require(chunk.comp_node == node().comp_node, id, "is written into another comp node's memory");
    require(writes_any_strides(node()) || is_row_major(made.region), id,
            "has strides that it cannot be written with");
    require(made.kind == Kind::kPart ? states_[id].whole.has_value() : is_dense(made.region), id,
            "is neither dense nor in its place in a concat");
    require(chunk.storage != StorageClass::kStatic || !node().op->traits().retains_arguments, id,
            "escapes from the arena");
    std::optional<ValueId> overwritten;
    if (made.kind == Kind::kPart) {
      require(chunk.storage != StorageClass::kCallerInput, id,
              "is written into an input that is not its operand");
    } else if (made.kind == Kind::kOverwrite) {
      // It has an input's very bytes, so it fits where that does.
      overwritten = find_overwritten_input(id, output);
    } else if (chunk.storage == StorageClass::kCallerOutput) {
      const VarType& bound = program_.values[chunk.bound_output].type;
      require(made.region.offset == 0 && product(made.region.shape) == product(bound.shape) &&
                  made.region.dtype == bound.dtype,
              id, "does not fit the caller's buffer");
    } else {
      require(chunk.storage == StorageClass::kStatic, id, "is written into an input that is not its operand");
      Dims factors = made.region.shape;
      factors.emplace_back(made.region.dtype.size());
      require(made.region.offset == 0 && fits(factors, chunk), id, "does not fit its chunk");
    }
    // The first part to be written claims the bytes of the whole.
    ValueState& data = states_[states_[id].writer];
    require(!data.destroyed_at, id, "is written into a result that has been overwritten");
    if (data.accesses.empty()) occupy(made.chunk, states_[id].writer, overwritten);
    data.accesses.push_back(step_);
  }

  bool fits(const Dims& factors, const Chunk& chunk) {
    if (all_constant(factors)) return chunk.size && static_cast<size_t>(*upper_bound(factors)) <= *chunk.size;
    const auto [entry, is_new] = bounds_.try_emplace(to_string(factors));
    if (is_new) entry->second = upper_bound(factors);
    return entry->second && chunk.size && static_cast<size_t>(*entry->second) <= *chunk.size;
  }

  /// The writer of the input that `id` lies over.
  ValueId find_overwritten_input(ValueId id, size_t output) const {
    const Binding& made = binding(id);
    const auto is_in_chunk = [&](size_t i) {
      return program_.needs(node(), i) && binding(node().inputs[i]).chunk == made.chunk;
    };
    const std::vector<MayOverwrite> offers = program_.forwarding(node()).overwrites;
    const auto taken = std::ranges::find_if(offers, [&](const MayOverwrite& offer) {
      return offer.output == output && is_in_chunk(offer.input) &&
             coincide(binding(node().inputs[offer.input]).region, made.region);
    });
    require(taken != offers.end(), id, "is not over an input that its operator offers");
    for (size_t i = 0; i < node().inputs.size(); ++i) {
      if (i == taken->input || !is_in_chunk(i)) continue;
      const Region& other = binding(node().inputs[i]).region;
      require(lie_apart(other, made.region) || (taken->tolerates_same_input && coincide(other, made.region)),
              node().inputs[i], "is overwritten while it is read");
    }
    return states_[node().inputs[taken->input]].writer;
  }

  void check_scratch(mem::ChunkId id) {
    const Chunk& chunk = plan_.storage.chunks[id];
    if (chunk.storage == StorageClass::kDynamic) return;
    require(chunk.storage == StorageClass::kStatic && chunk.comp_node == node().comp_node &&
                fits({plan_.steps[step_].kernel->workspace_bytes()}, chunk),
            node().outputs[0], "has too little scratch");
    occupy(id, std::nullopt, std::nullopt);
  }

  /// Writing any part of a chunk is taken to destroy all that shares a byte with the chunk.
  void occupy(mem::ChunkId id, std::optional<ValueId> writer, std::optional<ValueId> overwritten) {
    const Chunk& chunk = plan_.storage.chunks[id];
    const ValueId culprit = writer.value_or(node().outputs[0]);
    const bool in_arena = chunk.storage == StorageClass::kStatic;
    const size_t start = in_arena ? chunk.offset : 0;
    const size_t end = in_arena ? start + *chunk.size : 1;
    if (start == end) return;
    if (in_arena) {
      const auto arena = std::ranges::find(plan_.arenas, chunk.comp_node, &Arena::comp_node);
      require(arena != plan_.arenas.end() && start < end && end <= arena->bytes, culprit,
              "lies outside the arena");
      require(start % chunk.alignment == 0 && arena->alignment % chunk.alignment == 0, culprit,
              "is misaligned");
    }
    AddressSpace& space = in_arena ? arenas_[chunk.comp_node] : callers_buffers_[id];
    auto entry = space.upper_bound(start);
    if (entry != space.begin() && std::prev(entry)->second.end > start) --entry;
    while (entry != space.end() && entry->first < end) {
      destroy(entry->second, culprit, overwritten);
      entry = space.erase(entry);
    }
    space[start] = {end, writer, step_};
  }

  // Only a chunk's own queue writes it, so a later writer there comes after all that this one waited for.
  void destroy(const Occupant& occupant, ValueId culprit, std::optional<ValueId> overwritten) {
    require(occupant.written_at != step_, culprit, "shares bytes with another result of its step");
    if (!occupant.writer) return;
    ValueState& data = states_[*occupant.writer];
    require(!data.must_last, *occupant.writer, "is overwritten, but must last to the end of the run");
    for (const size_t access : data.accesses) {
      require(access == step_ ? overwritten == occupant.writer : has_finished(access), *occupant.writer,
              "is overwritten while it may still be read");
    }
    data.destroyed_at = step_;
  }

  const Plan& plan_;
  const Program& program_;
  size_t step_ = 0;
  std::vector<ValueState> states_;
  std::map<CompNode, Clock> clock_of_queue_;
  /// Only for the steps that another waits for.
  std::map<size_t, Clock> clock_after_step_;
  std::map<CompNode, AddressSpace> arenas_;
  std::map<mem::ChunkId, AddressSpace> callers_buffers_;
  std::map<std::string, std::optional<int64_t>> bounds_;
};

}  // namespace

void verify_plan(const Plan& plan) { Verifier(plan).run(); }

}  // namespace inlay::plan
