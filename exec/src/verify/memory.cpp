// Walks the steps and keeps track of whose data each range of bytes holds.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/exec/control.h"
#include "inlay/exec/verify.h"
#include "regions.h"

namespace inlay::exec {
namespace {

class Verifier {
 public:
  Verifier(const Plan& plan, const CpuBackend& cpu)
      : plan_(plan), schedule_(plan.schedule), cpu_(cpu), states_(schedule_.values.size()) {
    for (const Step& step : schedule_.steps) {
      for (const size_t awaited : step.waits) clock_after_step_.try_emplace(awaited);
    }
  }

  void run() {
    check_states();
    for (index_ = schedule_.steps.size(); index_-- > 0;) check_parts();
    for (index_ = 0; index_ < schedule_.steps.size(); ++index_) {
      advance_clock();
      for (size_t i = 0; i < step().inputs.size(); ++i) {
        if (schedule_.needs(step(), i)) check_read(i);
      }
      for (size_t i = 0; i < step().outputs.size(); ++i) check_output(i);
      if (step().kind == Step::Kind::kState) check_next_value();
      if (const std::optional<ChunkId> scratch = step().scratch) check_scratch(*scratch);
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

  const Step& step() const { return schedule_.steps[index_]; }
  const Value& value(ValueId id) const { return schedule_.values[id]; }

  void require(bool holds, ValueId id, std::string_view fault) const {
    if (!holds) reject(id, fault);
  }

  [[noreturn]] void reject(ValueId id, std::string_view fault) const {
    fail<InternalError>("the plan is unsafe at step {} ('{}'): '{}' {}", index_, step().name, value(id).name,
                        fault);
  }

  // Each state has a chunk of its own that holds its capacity, and a step that names its next value.
  void check_states() {
    const auto is_state = [](const Chunk& chunk) { return chunk.storage == StorageClass::kState; };
    const auto names_next = [](const Step& each) { return each.kind == Step::Kind::kState; };
    const auto count = std::ssize(schedule_.states);
    bool is_sound = std::ranges::count_if(schedule_.chunks, is_state) == count &&
                    std::ranges::count_if(schedule_.steps, names_next) == count;
    for (const Schedule::State& state : schedule_.states) {
      const Value& input = value(state.value);
      is_sound =
          is_sound && schedule_.is_in_state(state.value) && state.capacity.ndim == input.type.rank() &&
          schedule_.chunk_of(state.value).value == state.value &&
          schedule_.chunk_of(state.value).size == state.capacity.total_nr_elems() * input.type.dtype.size() &&
          std::ranges::count(schedule_.states, state.index, &Schedule::State::index) == 1 &&
          latest_.emplace(input.chunk, state.value).second;
    }
    if (!is_sound)
      fail<InternalError>("the plan is unsafe: a state has no memory or no next value of its own");
  }

  bool lies_as_its_state(ValueId id) const {
    const Schedule::State& state = schedule_.state_of(id);
    return value(id).type.dtype == value(state.value).type.dtype &&
           is_corner_of(value(id).region, state.capacity);
  }

  void check_next_value() {
    const ValueId id = step().inputs.at(0);
    require(step().index < schedule_.states.size() && named_states_.insert(step().index).second, id,
            "is the next value of no state");
    const Schedule::State& state = schedule_.states[step().index];
    const ChunkId home = value(state.value).chunk;
    const bool is_in_place = schedule_.is_in_state(id);
    require(state.next.value_or(id) == id && step().inputs.size() == (state.length ? 2 : 1) &&
                state.length.value_or(step().inputs.back()) == step().inputs.back(),
            id, "is not what its state takes");
    if (state.length) {
      const VarType& length = value(*state.length).type;
      require(
          length.dtype.is_integer() && product(length.shape) == 1 && !schedule_.is_in_state(*state.length),
          *state.length, "is no length");
    }
    require(is_in_place || !state.is_shared_tensor, id, "does not reach its shared tensor");
    require(!state.next || (value(id).type.dtype == value(state.value).type.dtype &&
                            value(id).type.rank() == state.capacity.ndim),
            id, "has another type than its state");
    if (is_in_place) {
      require(value(id).chunk == home && lies_as_its_state(id) &&
                  states_[id].writer == states_[latest_[home]].writer,
              id, "lies in a state, but does not continue it");
    }
    for (const ValueId read : step().inputs) {
      if (is_in_place && read == id) continue;
      require(!value(read).weight && (value(read).kept || !schedule_.is_dynamic(read)), read,
              "is gone before it becomes a state");
    }
  }

  /// Returns the writer of the input that it destroys, if any.
  std::optional<ValueId> check_write_to_state(ValueId id, size_t output) {
    const Value& made = value(id);
    require(made.sharing != Sharing::kPart && lies_as_its_state(id), id, "does not lie as its state does");
    const ValueId before = std::exchange(latest_[made.chunk], id);
    if (made.sharing == Sharing::kOverwrite) return find_overwritten_input(id, output);
    if (made.sharing == Sharing::kAppend) {
      const std::optional<size_t> axis = plan_.forwarding(step(), cpu_).concat_axis;
      require(axis && step().inputs[0] == before && value(before).type.rank() == made.type.rank(), id,
              "is appended to something else than its state's latest value");
      // The old positions stay, so both values have one writer, and end together.
      states_[id].writer = states_[before].writer;
    }
    return std::nullopt;
  }

  // Each part lies exactly where the concat would have put it, so no two overlap and all are inside the
  // whole.
  void check_parts() {
    const auto is_part = [&](ValueId id) { return value(id).sharing == Sharing::kPart; };
    if (std::ranges::none_of(step().inputs, is_part)) return;
    const std::optional<size_t> axis = plan_.forwarding(step(), cpu_).concat_axis;
    if (!axis) return;
    const ValueId result = step().outputs[0];
    Dim start = 0;
    for (const ValueId id : step().inputs) {
      const Value& part = value(id);
      if (part.sharing == Sharing::kPart && part.container == result && !states_[id].whole &&
          part.chunk == value(result).chunk && is_part_of(part.region, value(result).region, *axis, start)) {
        states_[id].whole = states_[result].whole.value_or(result);
      }
      start = start + value(id).type.shape.at(*axis);
    }
  }

  void advance_clock() {
    Clock& clock = clock_of_queue_[step().comp_node];
    clock[step().comp_node] = index_;
    for (const size_t awaited : step().waits) {
      if (awaited >= index_) fail<InternalError>("the plan is unsafe: step {} waits for a later one", index_);
      for (const auto& [queue, count] : clock_after_step_[awaited])
        clock[queue] = std::max(clock[queue], count);
    }
    if (const auto after = clock_after_step_.find(index_); after != clock_after_step_.end()) {
      (after->second = clock)[step().comp_node] = index_ + 1;
    }
  }

  bool has_finished(size_t index) {
    return index < clock_of_queue_[step().comp_node][schedule_.steps[index].comp_node];
  }

  void check_read(size_t input) {
    const ValueId id = step().inputs[input];
    require(value(id).sharing != Sharing::kNone, id, "has no memory");
    const Chunk& chunk = schedule_.chunk_of(id);
    const InputUse use = step().input_use(input);
    if (use == InputUse::kDeviceValue && !as<CopyOp>(step().op)) {
      require(share_memory(chunk.comp_node, step().comp_node), id, "is in another device's memory");
    }
    if (!states_[id].made_at) {
      require(chunk.storage == StorageClass::kPersistent && value(id).weight, id,
              "is read before it is made");
      if (const std::optional<Packing> packing = schedule_.packing_of(id)) {
        require(
            step().runs_kernel() && (as<LoopOp>(step().op) || as<ControlOp>(step().op) ||
                                     abilities_of(step().comp_node, cpu_)
                                         .reads_packed(StepRequest(plan_, step()).get(), input, *packing)),
            id, "is packed in an order that its reader does not take");
      }
      states_[id].writer = id;
      return;
    }
    require(has_finished(*states_[id].made_at), id, "is read without waiting for its producer");
    if (chunk.storage == StorageClass::kDynamic) return;

    ValueState& data = states_[states_[id].writer];
    const bool only_views = !step().outputs.empty() && value(step().outputs[0]).sharing == Sharing::kView;
    if (!only_views) {
      if (data.destroyed_at) reject(id, fmt::format("was overwritten at step {}", *data.destroyed_at));
      data.accesses.push_back(index_);
    }
    if (use == InputUse::kDeviceValue && !accepts_strides(step(), input, cpu_)) {
      require(is_row_major(value(id).region), id, "is not contiguous");
    }
    if (step().op && step().op->traits().retains_arguments) {
      require(chunk.storage != StorageClass::kStatic, id, "escapes from the arena");
      data.must_last = true;
    }
    if (step().kind == Step::Kind::kState) data.must_last = true;
    if (step().kind == Step::Kind::kOutput) {
      require(chunk.storage == StorageClass::kCallerOutput && chunk.bound_output == id &&
                  value(id).region.offset == 0,
              id, "is not in its caller's buffer");
      data.must_last = true;
    }
  }

  void check_output(size_t output) {
    const ValueId id = step().outputs[output];
    const Value& made = value(id);
    require(made.sharing != Sharing::kNone && !states_[id].made_at, id, "has no memory, or is made twice");
    states_[id].made_at = index_;
    states_[id].writer = states_[id].whole.value_or(id);
    const StorageClass storage = schedule_.chunk_of(id).storage;
    if (storage == StorageClass::kDynamic) return check_dynamic(id);
    require(made.region.dtype == made.type.dtype && made.region.shape == made.type.shape, id,
            "has another's type");
    if (made.sharing == Sharing::kView) {
      check_view(id);
    } else if (step().kind == Step::Kind::kInput) {
      require(storage == StorageClass::kState
                  ? schedule_.state_of(id).value == id && lies_as_its_state(id)
                  : storage == StorageClass::kPersistent || storage == StorageClass::kCallerInput,
              id, "is not the caller's");
      if (storage != StorageClass::kPersistent) occupy(made.chunk, id, std::nullopt);
      return;
    } else {
      check_write(id, output);
    }
    if (has_any(made.flags, VarFlag::NO_MEM_RECLAIM)) {
      require(!states_[states_[id].writer].destroyed_at, id, "must last, but has been overwritten");
      states_[states_[id].writer].must_last = true;
    }
  }

  void check_dynamic(ValueId id) const {
    require(schedule_.chunk_of(id).value == id, id, "is dynamic, but has no allocation of its own");
    if (value(id).sharing == Sharing::kOwn) return;
    const StorageClass viewed = schedule_.chunk_of(step().inputs.at(0)).storage;
    require(viewed == StorageClass::kDynamic || viewed == StorageClass::kPersistent, id,
            "views memory that is reused");
  }

  void check_view(ValueId id) {
    const std::optional<View> view = plan_.forwarding(step(), cpu_).view;
    require(view.has_value(), id, "is a view that its operator does not offer");
    const Value& input = value(step().inputs[0]);
    require(value(id).chunk == input.chunk && is_view_of(value(id).region, *view, input.region), id,
            "does not view the elements that it should");
    states_[id].writer = states_[step().inputs[0]].writer;
  }

  void check_write(ValueId id, size_t output) {
    const Value& made = value(id);
    const Chunk& chunk = schedule_.chunk_of(id);
    require(chunk.storage != StorageClass::kPersistent, id, "is written into persistent memory");
    require(chunk.comp_node == step().comp_node, id, "is written into another comp node's memory");
    require(writes_any_strides(*step().op, abilities_of(step().comp_node, cpu_)) || is_row_major(made.region),
            id, "has strides that it cannot be written with");
    const bool is_state = chunk.storage == StorageClass::kState;
    require(is_state || made.sharing != Sharing::kAppend, id, "is appended to no state");
    require(
        made.sharing == Sharing::kPart ? states_[id].whole.has_value() : is_state || is_dense(made.region),
        id, "is neither dense nor in its place in a concat");
    require(chunk.storage != StorageClass::kStatic || !step().op->traits().retains_arguments, id,
            "escapes from the arena");
    std::optional<ValueId> overwritten;
    if (is_state) {
      overwritten = check_write_to_state(id, output);
    } else if (made.sharing == Sharing::kPart) {
      require(chunk.storage != StorageClass::kCallerInput, id,
              "is written into an input that is not its operand");
    } else if (made.sharing == Sharing::kOverwrite) {
      // It has an input's very bytes, so it fits where that does.
      overwritten = find_overwritten_input(id, output);
    } else if (chunk.storage == StorageClass::kCallerOutput) {
      const VarType& bound = schedule_.values[chunk.bound_output].type;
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
    if (data.accesses.empty() && made.sharing != Sharing::kAppend)
      occupy(made.chunk, states_[id].writer, overwritten);
    data.accesses.push_back(index_);
  }

  bool fits(const Dims& factors, const Chunk& chunk) {
    if (all_constant(factors)) return chunk.size && static_cast<size_t>(*upper_bound(factors)) <= *chunk.size;
    const auto [entry, is_new] = bounds_.try_emplace(to_string(factors));
    if (is_new) entry->second = upper_bound(factors);
    return entry->second && chunk.size && static_cast<size_t>(*entry->second) <= *chunk.size;
  }

  /// The writer of the input that `id` lies over.
  ValueId find_overwritten_input(ValueId id, size_t output) const {
    const Value& made = value(id);
    const auto is_in_chunk = [&](size_t i) {
      return schedule_.needs(step(), i) && value(step().inputs[i]).chunk == made.chunk;
    };
    const std::vector<MayOverwrite> offers = plan_.forwarding(step(), cpu_).overwrites;
    const auto taken = std::ranges::find_if(offers, [&](const MayOverwrite& offer) {
      return offer.output == output && is_in_chunk(offer.input) &&
             coincide(value(step().inputs[offer.input]).region, made.region);
    });
    require(taken != offers.end(), id, "is not over an input that its operator offers");
    for (size_t i = 0; i < step().inputs.size(); ++i) {
      if (i == taken->input || !is_in_chunk(i)) continue;
      const Region& other = value(step().inputs[i]).region;
      require(lie_apart(other, made.region) || (taken->tolerates_same_input && coincide(other, made.region)),
              step().inputs[i], "is overwritten while it is read");
    }
    return states_[step().inputs[taken->input]].writer;
  }

  void check_scratch(ChunkId id) {
    const Chunk& chunk = schedule_.chunks[id];
    if (chunk.storage == StorageClass::kDynamic) return;
    require(chunk.storage == StorageClass::kStatic && chunk.comp_node == step().comp_node &&
                fits({step().scratch_bytes}, chunk),
            step().outputs[0], "has too little scratch");
    occupy(id, std::nullopt, std::nullopt);
  }

  /// Writing any part of a chunk is taken to destroy all that shares a byte with the chunk.
  void occupy(ChunkId id, std::optional<ValueId> writer, std::optional<ValueId> overwritten) {
    const Chunk& chunk = schedule_.chunks[id];
    const ValueId culprit = writer.value_or(step().outputs[0]);
    const bool in_arena = chunk.storage == StorageClass::kStatic;
    const size_t start = in_arena ? chunk.offset : 0;
    const size_t end = in_arena ? start + *chunk.size : 1;
    if (start == end) return;
    if (in_arena) {
      const auto arena = std::ranges::find(schedule_.arenas, chunk.comp_node, &Arena::comp_node);
      require(arena != schedule_.arenas.end() && start < end && end <= arena->bytes, culprit,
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
    space[start] = {end, writer, index_};
  }

  // Only a chunk's own queue writes it, so a later writer there comes after all that this one waited for.
  void destroy(const Occupant& occupant, ValueId culprit, std::optional<ValueId> overwritten) {
    require(occupant.written_at != index_, culprit, "shares bytes with another result of its step");
    if (!occupant.writer) return;
    ValueState& data = states_[*occupant.writer];
    require(!data.must_last, *occupant.writer, "is overwritten, but must last to the end of the run");
    for (const size_t access : data.accesses) {
      require(access == index_ ? overwritten == occupant.writer : has_finished(access), *occupant.writer,
              "is overwritten while it may still be read");
    }
    data.destroyed_at = index_;
  }

  const Plan& plan_;
  const Schedule& schedule_;
  const CpuBackend& cpu_;
  size_t index_ = 0;
  std::vector<ValueState> states_;
  std::map<CompNode, Clock> clock_of_queue_;
  /// Only for the steps that another waits for.
  std::map<size_t, Clock> clock_after_step_;
  std::map<CompNode, AddressSpace> arenas_;
  std::map<ChunkId, AddressSpace> callers_buffers_;
  /// By a state's chunk, the value that was last written there.
  std::map<ChunkId, ValueId> latest_;
  std::set<size_t> named_states_;
  std::map<std::string, std::optional<int64_t>> bounds_;
};

}  // namespace

void verify_plan(const Plan& plan, const CpuBackend& cpu) {
  Verifier(plan, cpu).run();
  verify_transfers(plan);
  for (const Step& step : plan.schedule.steps) {
    if (const auto* op = as<LoopOp>(step.op)) verify_loop(op->loop(), step.name);
    if (as<ControlOp>(step.op)) verify_calls(plan.schedule, step);
  }
  for_each_body_plan(plan, [&](const Plan& body) { verify_plan(body, cpu); });
}

}  // namespace inlay::exec
