// Turns a plan into the FlatBuffer of plan.fbs.

#include <algorithm>
#include <map>
#include <utility>

#include "inlay/opr/operator_kinds.h"
#include "stored_enums.h"

namespace inlay::exec {
namespace {

using flatbuffers::Offset;

int32_t index_or_none(std::optional<size_t> index) { return index ? static_cast<int32_t>(*index) : -1; }
uint32_t index(size_t value) { return static_cast<uint32_t>(value); }

// Each part is added in a statement of its own. C++ leaves the order of a call's arguments open, and the
// bytes of a file must not depend on the compiler.
class Encoder {
 public:
  Encoder(const PlanContents& contents, std::span<const WeightPlace> places)
      : contents_(contents), schedule_(contents.plan.schedule), places_(places) {}

  std::vector<uint8_t> run() && {
    const Ports& ports = contents_.ports;
    const auto input_ports = add_ports(ports.inputs, ports.input_places, contents_.signature.inputs);
    const auto output_ports =
        add_ports(ports.outputs, {ports.output_places.begin(), ports.output_places.end()});
    const auto fixed_dims = add_all(contents_.signature.fixed_dims);
    const auto max_dims = add_all(contents_.signature.max_dims);
    const auto min_dims = add_all(contents_.signature.min_dims);
    const auto dim_multiples = add_all(contents_.signature.dim_multiples);
    const auto inputs = add_inputs(schedule_);
    const auto outputs = add_indices(schedule_.outputs);
    const auto requirements = add_all(schedule_.requirements);
    const auto weights = add_all(schedule_.weights);
    const auto values = add_all(schedule_.values);
    const auto chunks = add_all(schedule_.chunks);
    const auto arenas = add_all(schedule_.arenas);
    const auto steps = add_all(schedule_.steps);
    const auto state_ports = add_state_ports();
    const auto states = add_all(schedule_.states);
    const Residency& residency = contents_.plan.residency;
    const auto stored_limit = [](std::optional<size_t> limit) {
      return limit ? static_cast<int64_t>(std::min<size_t>(*limit, INT64_MAX)) : -1;
    };
    const auto figures = add(contents_.plan.figures);
    // These three tables grow until here.
    const auto operators = builder_.CreateVector(operators_);
    const auto comp_nodes = builder_.CreateVectorOfStrings(comp_nodes_);
    const auto expressions = add_all(dims_.expressions());
    const auto body_dims = add_all(body_dims_);
    builder_.Finish(stored::CreatePlan(
        builder_, expressions, comp_nodes, operators, input_ports, output_ports, fixed_dims, max_dims, inputs,
        outputs, requirements, weights, values, chunks, arenas, steps, figures, stored_limit(residency.limit),
        min_dims, dim_multiples, body_dims, state_ports, states, stored_limit(residency.device_limit)));
    return {builder_.GetBufferPointer(), builder_.GetBufferPointer() + builder_.GetSize()};
  }

 private:
  template <class T>
  using Vector = Offset<flatbuffers::Vector<T>>;

  static stored::Dim to_dim(DimRef ref) { return {ref.constant, ref.expression}; }
  stored::Dim to_dim(const Dim& dim) { return to_dim(dims_.add(dim)); }

  Offset<flatbuffers::String> add(const std::string& text) {
    return text.empty() ? 0 : builder_.CreateSharedString(text);
  }

  Vector<const stored::Dim*> add(const Dims& dims) {
    std::vector<stored::Dim> refs;
    refs.reserve(dims.size());
    for (const Dim& dim : dims) refs.push_back(to_dim(dim));
    return builder_.CreateVectorOfStructs(refs);
  }

  template <class T>
  Vector<T> add_numbers(const std::vector<T>& numbers) {
    return numbers.empty() ? 0 : builder_.CreateVector(numbers);
  }

  Vector<uint32_t> add_indices(const std::vector<size_t>& indices) {
    return add_numbers<uint32_t>({indices.begin(), indices.end()});
  }

  Vector<uint32_t> add_inputs(const Schedule& schedule) {
    std::vector<size_t> values;
    for (const Schedule::Input& input : schedule.inputs) values.push_back(input.value);
    return add_indices(values);
  }

  int32_t comp_node(CompNode node) {
    if (!node.valid()) return -1;
    const std::string& name = node.to_string();
    if (std::ranges::count(comp_nodes_, name) == 0) comp_nodes_.push_back(name);
    return static_cast<int32_t>(std::ranges::find(comp_nodes_, name) - comp_nodes_.begin());
  }

  Offset<stored::Term> add(const DimExpression::Term& term) {
    return stored::CreateTerm(builder_, term.coefficient, add_numbers(term.factors));
  }

  Offset<stored::Type> add(const VarType& type) {
    const auto shape = add(type.shape);
    const auto values = type.values ? add(*type.values) : 0;
    return stored::CreateType(builder_, to_stored(type.dtype.enumv()), shape, values, type.alignment);
  }

  Offset<stored::Attribute> add(const Attribute& attribute) {
    const auto name = add(attribute.name);
    const auto integers = add_numbers(attribute.integers);
    const auto reals = add_numbers(attribute.reals);
    const auto dims = attribute.dims.empty() ? 0 : add(attribute.dims);
    const auto text = add(attribute.text);
    return stored::CreateAttribute(builder_, name, integers, reals, dims, text,
                                   add_attributes(attribute.fields));
  }

  Vector<Offset<stored::Attribute>> add_attributes(const Attributes& attributes) {
    std::vector<Offset<stored::Attribute>> added;
    added.reserve(attributes.size());
    for (const Attribute& attribute : attributes) added.push_back(add(attribute));
    return add_numbers(added);
  }

  /// A symbol may be called "past + 1", so text alone does not tell dims apart.
  std::string dim_numbers(const Attributes& attributes) {
    std::string numbers;
    for (const Attribute& attribute : attributes) {
      for (const Dim& dim : attribute.dims) numbers += fmt::format(" {}", dims_.add(dim).expression);
      numbers += dim_numbers(attribute.fields);
    }
    return numbers;
  }

  /// Equal operators stand once.
  uint32_t operator_index(const Operator& op) {
    const std::optional<opr::SavedOperator> saved = opr::save_operator(op);
    const std::string kind = saved ? saved->kind : std::string(op.name());
    const std::optional<std::string> parameters =
        saved ? to_string(saved->attributes) + dim_numbers(saved->attributes) : op.parameters();
    const auto [entry, is_new] =
        operator_indices_.try_emplace({saved.has_value(), kind, parameters}, index(operators_.size()), &op);
    const Operator& known = *entry->second.second;
    if (!saved && &known != &op && (!parameters || typeid(known) != typeid(op))) {
      fail<Unsupported>(
          "two operators of yours are called '{}', and a saved plan could not tell them apart; "
          "give them other names or parameters",
          kind);
    }
    if (!is_new) return entry->second.first;
    const auto name = add(kind);
    const auto attributes = saved ? add_attributes(saved->attributes) : 0;
    const auto text = !saved && parameters ? builder_.CreateString(*parameters) : 0;
    operators_.push_back(stored::CreateOperator(builder_, name, attributes, !saved, text));
    return entry->second.first;
  }

  Offset<stored::Packing> add(const Packing& packing) {
    const auto taps = builder_.CreateVector(packing.taps.data(), packing.taps.size());
    const auto periods = builder_.CreateVector(packing.periods.data(), packing.periods.size());
    std::vector<stored::PackedPart> parts;
    for (const PackedPart& part : packing.parts)
      parts.emplace_back(part.block, to_stored(part.type), part.is_shared);
    const auto encoding = packing.is_encoded() ? builder_.CreateVectorOfStructs(parts) : 0;
    return stored::CreatePacking(builder_, packing.matrices, packing.channels, packing.columns,
                                 packing.columns_first, taps, periods, packing.reverses_taps,
                                 packing.panel_width, packing.lanes, encoding, packing.has_sums);
  }

  Offset<stored::Weight> add(const Weight& weight) {
    const WeightPlace& place = places_[static_cast<size_t>(&weight - schedule_.weights.data())];
    const auto name = add(weight.name);
    std::vector<uint64_t> extents;
    for (size_t axis = 0; axis < weight.shape.ndim; ++axis) extents.push_back(weight.shape[axis]);
    const auto shape = add_numbers(extents);
    const auto packing = weight.packing ? add(*weight.packing) : 0;
    return stored::CreateWeight(builder_, name, to_stored(weight.dtype.enumv()), shape, packing, place.offset,
                                place.checksum);
  }

  Offset<stored::Value> add(const Value& value) {
    const auto name = add(value.name);
    const auto type = add(value.type);
    const auto strides = add(value.region.strides);
    const stored::Dim offset = to_dim(value.region.offset);
    const auto reason = add(value.dynamic_reason);
    const auto refusal = add(value.refusal);
    return stored::CreateValue(builder_, name, type, comp_node(value.comp_node),
                               static_cast<uint32_t>(value.flags), to_stored(value.order),
                               index_or_none(value.weight), value.transposes_weight, to_stored(value.sharing),
                               index(value.chunk), strides, &offset, index(value.container), value.kept,
                               reason, value.forced_dynamic, refusal);
  }

  Offset<stored::Chunk> add(const Chunk& chunk) {
    return stored::CreateChunk(
        builder_, to_stored(chunk.storage), comp_node(chunk.comp_node), index_or_none(chunk.value),
        chunk.size ? static_cast<int64_t>(*chunk.size) : -1, chunk.alignment, index(chunk.bound_output),
        index(chunk.first_step), index(std::min(chunk.end_step, step_count_)), chunk.offset);
  }

  Offset<stored::Arena> add(const Arena& arena) {
    return stored::CreateArena(builder_, comp_node(arena.comp_node), arena.bytes, arena.alignment,
                               arena.lower_bound, index(arena.peak_step));
  }

  Offset<stored::ScratchRange> add(const ScratchRange& range) {
    const auto name = add(range.name);
    return stored::CreateScratchRange(builder_, name, add(range.type), range.size, index(range.first_stage),
                                      index(range.end_stage), range.lasts, range.offset);
  }

  Offset<stored::RowCounter> add(const RowCounter& counter) {
    return stored::CreateRowCounter(
        builder_, counter.per_round,
        builder_.CreateVector(counter.in_first_round.data(), static_cast<size_t>(counter.turns())));
  }

  Vector<Offset<stored::Operand>> add_operands(const Stage& stage) {
    std::vector<Offset<stored::Operand>> added;
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      const Stage::Operand& operand = stage.operands[i];
      const std::optional<InputWindow>& rows = stage.split.windows[i];
      const auto window = rows ? stored::CreateWindow(builder_, index(rows->axis), rows->step, rows->first,
                                                      rows->last, rows->divisor)
                               : 0;
      added.push_back(stored::CreateOperand(builder_, index_or_none(operand.producer), index(operand.input),
                                            operand.may_be_overwritten, index_or_none(operand.staging),
                                            window));
    }
    return builder_.CreateVector(added);
  }

  Offset<stored::Stage> add(const Stage& stage) {
    const uint32_t op = operator_index(*stage.op);
    const auto name = add(stage.name);
    const auto type = add(stage.type);
    const auto operands = add_operands(stage);
    std::vector<stored::PackedTile> tiles;
    for (const Stage::PackedTile& tile : stage.packed_tiles)
      tiles.emplace_back(tile.first_row, index(tile.input));
    const auto packed_tiles = builder_.CreateVectorOfStructs(tiles);
    const StageTiming& timing = stage.timing;
    const auto produced = add(timing.produced);
    const auto needed = add(timing.needed);
    const auto last_reads = add_indices(stage.last_reads);
    const auto* const combine = std::get_if<Split::Combine>(&stage.split.along);
    return stored::CreateStage(builder_, op, name, type, combine ? 0 : index(stage.axis()),
                               to_stored(combine ? *combine : Split::Combine::kSum), operands, packed_tiles,
                               index(stage.packed_operand), to_stored(stage.result), stage.most_rows,
                               stage.alignment, produced, needed, timing.tile_rows, timing.busy_turns,
                               index(timing.last_reader), timing.capacity, timing.halo, timing.slide_period,
                               index_or_none(stage.output), index_or_none(stage.line_buffer),
                               to_stored(stage.line_buffer_order), index_or_none(stage.halo),
                               index_or_none(stage.staging), index_or_none(stage.scratch),
                               index_or_none(stage.remainders), last_reads, index_or_none(stage.overwritten));
  }

  Offset<stored::InnerLoop> add(const InnerLoop& inner) {
    return stored::CreateInnerLoop(builder_, index(inner.first_stage), index(inner.scratch), add(inner.loop));
  }

  Offset<stored::Loop> add(const Loop& loop) {
    std::vector<stored::LoopInput> uses;
    for (const Loop::Input& input : loop.inputs)
      uses.emplace_back(to_stored(input.use), input.accepts_strides);
    std::vector<stored::Overwrite> offers;
    for (const MayOverwrite& offer : loop.overwrites)
      offers.emplace_back(index(offer.output), index(offer.input), offer.tolerates_same_input);
    const auto inputs = builder_.CreateVectorOfStructs(uses);
    const auto stages = add_all(loop.stages);
    const auto ranges = add_all(loop.ranges);
    std::vector<Offset<stored::InnerLoop>> inner;
    for (const InnerLoop& each : loop.inner_loops) inner.push_back(add(each));
    const auto inner_loops = inner.empty() ? 0 : builder_.CreateVector(inner);
    return stored::CreateLoop(builder_, inputs, stages, ranges, loop.lasting_bytes, loop.scratch_bytes,
                              builder_.CreateVectorOfStructs(offers), inner_loops);
  }

  Offset<stored::BodySymbol> add(const BodySymbol& symbol) {
    body_dims_[symbol.name] = symbol.most;
    return stored::CreateBodySymbol(builder_, add(symbol.name), index(symbol.argument),
                                    index_or_none(symbol.axis));
  }

  Offset<stored::Body> add(const Body& body) {
    if (!body.schedule) return stored::CreateBody(builder_, add(body.call.failure));
    const Schedule& inner = *body.schedule;
    const size_t outer_step_count = std::exchange(step_count_, inner.steps.size());
    const auto arguments = add_indices(body.call.arguments);
    const auto symbols = add_all(body.call.symbols);
    std::vector<stored::WeightInput> holders;
    for (const WeightInput& weight : body.weights)
      holders.emplace_back(index(weight.value), index(weight.input));
    const auto weights = builder_.CreateVectorOfStructs(holders);
    const auto inputs = add_inputs(inner);
    const auto outputs = add_indices(inner.outputs);
    const auto requirements = add_all(inner.requirements);
    const auto values = add_all(inner.values);
    const auto chunks = add_all(inner.chunks);
    const auto arenas = add_all(inner.arenas);
    std::vector<Offset<stored::Step>> steps;
    for (const Step& step : inner.steps) steps.push_back(add(step));
    step_count_ = outer_step_count;
    const auto states = add_all(inner.states);
    return stored::CreateBody(builder_, 0, arguments, symbols, weights, inputs, outputs, requirements, values,
                              chunks, arenas, add_numbers(steps), states);
  }

  Offset<stored::Control> add(const ControlOp& op) {
    const Control& control = op.control();
    std::vector<uint8_t> stored_uses;
    for (const InputUse use : op.form().uses) stored_uses.push_back(to_stored(use));
    const auto uses = add_numbers(stored_uses);
    const auto spares = add_numbers<uint64_t>({control.spare_bytes.begin(), control.spare_bytes.end()});
    return stored::CreateControl(builder_, to_stored(op.form().kind), uses, spares, control.scratch_bytes,
                                 add_all(control.bodies));
  }

  Offset<stored::Step> add(const Step& step) {
    const auto* const control_op = as<ControlOp>(step.op);
    const auto control = control_op ? add(*control_op) : 0;
    const auto* const loop_op = as<LoopOp>(step.op);
    const auto loop = loop_op ? add(loop_op->loop()) : 0;
    const int32_t op =
        step.op && !loop_op && !control_op ? static_cast<int32_t>(operator_index(*step.op)) : -1;
    const auto name = add(step.name);
    const auto inputs = add_indices(step.inputs);
    const auto outputs = add_indices(step.outputs);
    const auto waits = add_indices(step.waits);
    const stored::Dim scratch_bytes = to_dim(step.scratch_bytes);
    const stored::Dim flops = to_dim(step.flops);
    const stored::Dim bytes = to_dim(step.bytes);
    return stored::CreateStep(builder_, to_stored(step.kind), name, comp_node(step.comp_node), op, loop,
                              index(step.index), inputs, outputs, index_or_none(step.scratch), &scratch_bytes,
                              waits, &flops, &bytes, control);
  }

  Offset<stored::Requirement> add(const Requirement& requirement) {
    const stored::Dim left = to_dim(requirement.left);
    const stored::Dim right = to_dim(requirement.right);
    return stored::CreateRequirement(builder_, to_stored(requirement.relation), &left, &right,
                                     add(requirement.what));
  }

  Offset<stored::Expression> add(const DimExpression& expression) {
    const auto name = add(expression.name);
    // A port's symbol has no bound, and stands for the bounded one of its name too.
    const auto bound = contents_.signature.max_dims.find(expression.name);
    const int64_t most = bound == contents_.signature.max_dims.end() ? expression.most : bound->second;
    const stored::Dim left = to_dim(expression.left);
    const stored::Dim right = to_dim(expression.right);
    return stored::CreateExpression(builder_, to_stored(expression.kind), name, most, &left, &right,
                                    add_all(expression.terms));
  }

  Offset<stored::NamedDim> add(const std::pair<const std::string, int64_t>& dim) {
    return stored::CreateNamedDim(builder_, add(dim.first), dim.second);
  }

  Offset<stored::Figures> add(const PlanFigures& figures) {
    const MemoryEstimate& estimate = figures.estimate;
    const PlanSummary::TradeOff& chosen = figures.trade_off;
    return stored::CreateFigures(builder_, figures.no_reuse_bytes, estimate.unplanned.count,
                                 estimate.unplanned.bytes, estimate.planned.count, estimate.planned.bytes,
                                 estimate.unknown_count,
                                 add_numbers<uint64_t>({estimate.storages.begin(), estimate.storages.end()}),
                                 chosen.arena_bytes, chosen.relative_time, chosen.loops, chosen.recomputed);
  }

  Vector<Offset<stored::Port>> add_ports(const std::vector<Session::Port>& ports,
                                         const std::vector<std::optional<size_t>>& places,
                                         std::span<const Signature::Input> inputs = {}) {
    std::vector<Offset<stored::Port>> added;
    for (size_t i = 0; i < ports.size(); ++i) {
      const auto name = add(ports[i].name);
      added.push_back(stored::CreatePort(builder_, name, to_stored(ports[i].dtype.enumv()),
                                         add(ports[i].shape), index_or_none(places[i]),
                                         !inputs.empty() && places[i] && inputs[*places[i]].may_be_empty,
                                         ports[i].number == i ? -1 : static_cast<int32_t>(ports[i].number)));
    }
    return builder_.CreateVector(added);
  }

  Vector<Offset<stored::Port>> add_state_ports() {
    std::vector<Offset<stored::Port>> added;
    for (const Signature::State& state : contents_.signature.states) {
      const Session::Port& port = contents_.ports.states[added.size()];
      const auto name = add(port.name);
      const auto shape = add(port.shape);
      added.push_back(stored::CreatePort(builder_, name, to_stored(port.dtype.enumv()), shape,
                                         index_or_none(state.input), false, index_or_none(port.number),
                                         index_or_none(state.growing_axis), add(state.first_shape)));
    }
    return add_numbers(added);
  }

  Offset<stored::State> add(const Schedule::State& state) {
    const auto extents = state.capacity.extents();
    return stored::CreateState(builder_, index(state.index), index(state.value),
                               add_numbers<uint64_t>({extents.begin(), extents.end()}),
                               index_or_none(state.next), index_or_none(state.length));
  }

  template <class Items>
  auto add_all(const Items& items) -> Vector<decltype(add(*items.begin()))> {
    std::vector<decltype(add(*items.begin()))> added;
    added.reserve(items.size());
    for (const auto& item : items) added.push_back(add(item));
    return add_numbers(added);
  }

  const PlanContents& contents_;
  const Schedule& schedule_;
  std::span<const WeightPlace> places_;
  /// Of the schedule or the body that is being added.
  size_t step_count_ = schedule_.steps.size();
  std::map<std::string, int64_t> body_dims_;
  flatbuffers::FlatBufferBuilder builder_;
  DimTableWriter dims_;
  std::vector<std::string> comp_nodes_;
  std::vector<Offset<stored::Operator>> operators_;
  /// By whether it is ours, its kind and its parameters: an operator's index, and the first such operator.
  std::map<std::tuple<bool, std::string, std::optional<std::string>>, std::pair<uint32_t, const Operator*>>
      operator_indices_;
};

}  // namespace

std::vector<uint8_t> encode_plan(const PlanContents& contents, std::span<const WeightPlace> places) {
  return Encoder(contents, places).run();
}

}  // namespace inlay::exec
