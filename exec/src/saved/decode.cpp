// Turns the FlatBuffer of plan.fbs into a plan, and checks each index and number on the way.

#include <algorithm>
#include <bit>
#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/exec/dim_rule.h"
#include "inlay/opr/operator_kinds.h"
#include "stored_enums.h"

namespace inlay::exec {
namespace {

/// Sums and products of a few such numbers cannot overflow.
constexpr int64_t kMostRows = int64_t{1} << 31;
constexpr uint64_t kMostBytes = uint64_t{1} << 56;
/// The verifier plays a loop for a whole period.
constexpr int64_t kMostSlidePeriod = 1 << 16;

template <class T>
size_t count(const flatbuffers::Vector<T>* items) {
  return items ? items->size() : 0;
}

/// An absent vector is an empty one.
template <class T, class Convert>
auto convert_all(const flatbuffers::Vector<T>* items, const Convert& convert) {
  std::vector<decltype(convert(items->Get(0)))> converted;
  converted.reserve(count(items));
  for (flatbuffers::uoffset_t i = 0; i < count(items); ++i) converted.push_back(convert(items->Get(i)));
  return converted;
}

/// FlatBuffers' verifier checks the alignment of a vector's length, but not that of its elements.
template <class T>
const flatbuffers::Vector<T>* aligned(const flatbuffers::Vector<T>* items) {
  expect_sound(count(items) == 0 ||
                   reinterpret_cast<uintptr_t>(items->Data()) % alignof(std::remove_pointer_t<T>) == 0,
               "a vector is misaligned");
  return items;
}

template <class T>
std::vector<T> numbers(const flatbuffers::Vector<T>* items) {
  return convert_all(aligned(items), [](T number) { return number; });
}

std::string text(const flatbuffers::String* string) { return string ? string->str() : ""; }

size_t index(int64_t value, size_t end) {
  expect_sound(value >= 0 && static_cast<size_t>(value) < end, "an index is out of range");
  return static_cast<size_t>(value);
}

std::optional<size_t> index_or_none(int32_t value, size_t end) {
  return value == -1 ? std::nullopt : std::optional(index(value, end));
}

std::vector<size_t> indices(const flatbuffers::Vector<uint32_t>* items, size_t end) {
  return convert_all(items, [&](uint32_t value) { return index(value, end); });
}

int64_t rows(int64_t value, int64_t least = -kMostRows) {
  expect_sound(value >= least && value <= kMostRows, "a number of rows is out of range");
  return value;
}

size_t bytes(uint64_t value) {
  expect_sound(value <= kMostBytes, "a size is out of range");
  return value;
}

size_t alignment(uint64_t value) {
  expect_sound(std::has_single_bit(bytes(value)), "an alignment is no power of two");
  return value;
}

DimRef dim_ref(const stored::Dim* dim) { return dim ? DimRef{dim->constant(), dim->expression()} : DimRef(); }

std::array<int64_t, Packing::kTapAxes> tap_axes(const flatbuffers::Vector<int64_t>* stored) {
  const std::vector<int64_t> values = numbers(stored);
  expect_sound(values.size() == Packing::kTapAxes, "a packing has the wrong number of axes");
  return {values[0], values[1], values[2]};
}

void read_parts(const stored::Packing& stored, Packing& packing) {
  packing.has_sums = stored.has_sums();
  if (!stored.parts()) return;
  expect_sound(stored.parts()->size() == packing.parts.size(), "an encoding has the wrong number of parts");
  std::ranges::transform(*stored.parts(), packing.parts.begin(), [](const stored::PackedPart* part) {
    return PackedPart{from_stored<CodeType>(part->type()), part->is_shared(), part->block()};
  });
}

TensorShape read_shape(const flatbuffers::Vector<uint64_t>* stored) {
  const Dims shape = convert_all(aligned(stored), [](uint64_t extent) { return Dim(bytes(extent)); });
  bytes(static_cast<uint64_t>(product(shape).value()));
  return evaluate_shape(shape);
}

Weight read_weight(const stored::Weight* stored) {
  Weight weight{text(stored->name()), from_stored<DTypeEnum>(stored->dtype()), read_shape(stored->shape())};
  if (const stored::Packing* packing = stored->packing()) {
    weight.packing = {packing->matrices(),      packing->channels(),       packing->columns(),
                      packing->columns_first(), tap_axes(packing->taps()), tap_axes(packing->periods()),
                      packing->reverses_taps(), packing->panel_width(),    packing->lanes()};
    read_parts(*packing, *weight.packing);
    weight.packing->check(weight.shape, weight.dtype);
  }
  return weight;
}

RowCounter read_counter(const stored::RowCounter* stored) {
  const std::vector<int64_t> ends = numbers(stored->in_first_round());
  RowCounter counter{std::countr_zero(ends.size()), rows(stored->per_round(), 0)};
  expect_sound(std::has_single_bit(ends.size()) && ends.size() <= counter.in_first_round.size(),
               "a round has the wrong number of turns");
  std::ranges::transform(ends, counter.in_first_round.begin(), [](int64_t end) { return rows(end); });
  return counter;
}

StageTiming read_timing(const stored::Stage& stored, size_t stage_count) {
  const int64_t period = stored.slide_period();
  expect_sound(period >= 0 && period <= kMostSlidePeriod && (period & (period - 1)) == 0,
               "a line buffer has an impossible period");
  return {read_counter(stored.produced()),
          read_counter(stored.needed()),
          rows(stored.tile_rows(), 0),
          stored.busy_turns(),
          index(stored.last_reader(), stage_count),
          rows(stored.capacity(), 0),
          rows(stored.halo_rows(), 0),
          period};
}

PlanFigures read_figures(const stored::Figures& stored) {
  const std::vector<uint64_t> storages = numbers(stored.storages());
  return {stored.no_reuse_bytes(),
          {{stored.unplanned_count(), stored.unplanned_bytes()},
           {stored.planned_count(), stored.planned_bytes()},
           stored.unknown_count(),
           {storages.begin(), storages.end()}},
          {stored.arena_bytes(), stored.relative_time(), stored.loops(), stored.recomputed()}};
}

std::map<std::string, int64_t> read_named_dims(
    const flatbuffers::Vector<flatbuffers::Offset<stored::NamedDim>>* stored) {
  const auto entries = convert_all(stored, [](const stored::NamedDim* dim) {
    expect_sound(dim->value() >= 0, "a dim is negative");
    return std::pair(text(dim->name()), dim->value());
  });
  return {entries.begin(), entries.end()};
}

class Decoder {
 public:
  Decoder(const stored::Plan& stored, std::span<const OperatorPtr> users) : stored_(stored), users_(users) {}

  PlanContents run() && {
    Signature& signature = contents_.signature;
    signature.fixed_dims = read_named_dims(stored_.fixed_dims());
    signature.max_dims = read_named_dims(stored_.max_dims());
    signature.min_dims = read_named_dims(stored_.min_dims());
    signature.dim_multiples = read_named_dims(stored_.dim_multiples());
    check_dim_rules(signature);
    body_dims_ = read_named_dims(stored_.body_dims());
    for (const DimExpression& expression : read_all(stored_.expressions())) dims_.append(expression);
    comp_nodes_ = convert_all(stored_.comp_nodes(),
                              [](const flatbuffers::String* name) { return CompNode::load(text(name)); });
    operators_ = read_all(stored_.operators());

    Schedule& schedule = contents_.plan.schedule;
    schedule.weights = convert_all(stored_.weights(), read_weight);
    read_schedule(stored_, schedule);
    contents_.plan.figures = read_figures(*stored_.figures());
    if (stored_.memory_limit() >= 0) contents_.plan.residency.limit = stored_.memory_limit();
    if (stored_.device_memory_limit() >= 0)
      contents_.plan.residency.device_limit = stored_.device_memory_limit();
    read_inputs();
    read_outputs();
    check_body_dims();
    signature.may_retain_inputs =
        std::ranges::any_of(operators_, [](const OperatorPtr& op) { return op->traits().retains_arguments; });
    return std::move(contents_);
  }

 private:
  /// The schedule or the body that is being read, with the sizes of its lists.
  struct Scope {
    const Schedule* schedule = nullptr;
    size_t values = 0;
    size_t chunks = 0;
    size_t steps = 0;
  };

  /// All but the weights, from a plan or a body.
  template <class Table>
  void read_schedule(const Table& stored, Schedule& schedule) const {
    const Scope outer = std::exchange(
        scope_, {&schedule, count(stored.values()), count(stored.chunks()), count(stored.steps())});
    for (const ValueId id : indices(stored.inputs(), scope_.values)) schedule.inputs.push_back({id});
    schedule.outputs = indices(stored.outputs(), scope_.values);
    schedule.requirements = read_all(stored.requirements());
    schedule.values = read_all(stored.values());
    schedule.chunks = read_all(stored.chunks());
    schedule.arenas = read_all(stored.arenas());
    schedule.steps = convert_all(stored.steps(), [&](const stored::Step* step) { return read(step); });
    schedule.states = read_all(stored.states());
    scope_ = outer;
  }

  /// Only a body checks the bounds of these, so nothing else may give them values.
  void check_body_dims() const {
    const Signature& signature = contents_.signature;
    for (const auto& [name, most] : body_dims_) {
      bool is_users = signature.fixed_dims.contains(name) || signature.max_dims.contains(name);
      for (const Signature::Input& input : signature.inputs)
        is_users = is_users || symbols_of(input.declared_shape).contains(name);
      expect_sound(!is_users, "a body defines a dim of the inputs");
    }
  }

  Dim read(const stored::Dim* dim) const { return dims_.at(dim_ref(dim)); }

  Dims read_dims(const flatbuffers::Vector<const stored::Dim*>* dims) const {
    return convert_all(aligned(dims), [&](const stored::Dim* dim) { return read(dim); });
  }

  CompNode comp_node(int32_t stored) const {
    return stored == -1 ? CompNode() : comp_nodes_[index(stored, comp_nodes_.size())];
  }

  DimExpression read(const stored::Expression* stored) const {
    DimExpression expression{from_stored<DimExpression::Kind>(stored->kind()),
                             text(stored->name()),
                             stored->most(),
                             dim_ref(stored->left()),
                             dim_ref(stored->right()),
                             convert_all(stored->terms(), [](const stored::Term* term) {
                               return DimExpression::Term{term->coefficient(), numbers(term->factors())};
                             })};
    // The verifier's proofs rest on a symbol's own bound, and a run checks the listed one.
    if (const auto own = body_dims_.find(expression.name); own != body_dims_.end()) {
      expect_sound(own->second <= expression.most, "a dim has two bounds");
    } else if (expression.kind == DimExpression::Kind::kSymbol && expression.most != INT64_MAX) {
      const auto listed = contents_.signature.max_dims.find(expression.name);
      expect_sound(listed != contents_.signature.max_dims.end() && listed->second <= expression.most,
                   "a dim has two bounds");
      const DimRule rule(expression.name, contents_.signature);
      expression.least = rule.lowest();
      expression.multiple = rule.multiple();
      expression.most -= expression.most % rule.multiple();
    }
    return expression;
  }

  VarType read(const stored::Type* stored) const {
    VarType type{from_stored<DTypeEnum>(stored->dtype()), read_dims(stored->shape())};
    expect_sound(type.rank() <= TensorShape::MAX_NDIM, "a rank is too high");
    for (const Dim& extent : type.shape)
      expect_sound(!extent.is_constant() || extent.value() >= 0, "an extent is negative");
    type.alignment = alignment(stored->alignment());
    if (stored->values()) {
      type.values = read_dims(stored->values());
      expect_sound(all_constant(type.shape) && product(type.shape) == Dim(type.values->size()),
                   "a type has the wrong number of values");
    }
    return type;
  }

  Attribute read(const stored::Attribute* stored) const {
    return {text(stored->name()),      numbers(stored->integers()), numbers(stored->reals()),
            read_dims(stored->dims()), text(stored->text()),        read_attributes(stored->fields())};
  }

  Attributes read_attributes(
      const flatbuffers::Vector<flatbuffers::Offset<stored::Attribute>>* stored) const {
    return convert_all(stored, [&](const stored::Attribute* attribute) { return read(attribute); });
  }

  OperatorPtr read(const stored::Operator* stored) const {
    const std::string kind = text(stored->kind());
    if (!stored->is_users()) return opr::restore_operator({kind, read_attributes(stored->attributes())});
    const auto parameters = stored->parameters() ? std::optional(text(stored->parameters())) : std::nullopt;
    for (const OperatorPtr& op : users_) {
      if (op && op->name() == kind && op->parameters() == parameters) return op;
    }
    fail<Unsupported>("it needs the operator '{}'{}, which a program must supply in LoadOptions::operators",
                      kind, parameters ? fmt::format(" with the parameters '{}'", *parameters) : "");
  }

  Requirement read(const stored::Requirement* stored) const {
    return {from_stored<Requirement::Relation>(stored->relation()), read(stored->left()),
            read(stored->right()), text(stored->what())};
  }

  Value read(const stored::Value* stored) const {
    const VarType type = read(stored->type());
    const auto sharing = from_stored<Sharing>(stored->sharing());
    return {text(stored->name()),
            type,
            comp_node(stored->comp_node()),
            static_cast<VarFlag>(stored->flags()),
            from_stored<AxisOrder>(stored->order()),
            index_or_none(stored->weight(), scope_.schedule->weights.size()),
            stored->transposes_weight(),
            sharing,
            sharing == Sharing::kNone ? 0 : index(stored->chunk(), scope_.chunks),
            {type.dtype, type.shape, read_dims(stored->strides()), read(stored->offset())},
            index(stored->container(), scope_.values),
            stored->kept(),
            text(stored->dynamic_reason()),
            stored->forced_dynamic(),
            text(stored->refusal())};
  }

  Chunk read(const stored::Chunk* stored) const {
    return {from_stored<StorageClass>(stored->storage()),
            comp_node(stored->comp_node()),
            index_or_none(stored->value(), scope_.values),
            stored->size() == -1 ? std::nullopt : std::optional(bytes(static_cast<uint64_t>(stored->size()))),
            alignment(stored->alignment()),
            index(stored->bound_output(), scope_.values),
            index(stored->first_step(), scope_.steps + 1),
            index(stored->end_step(), scope_.steps + 1),
            bytes(stored->offset())};
  }

  Arena read(const stored::Arena* stored) const {
    return {comp_node(stored->comp_node()), bytes(stored->bytes()), alignment(stored->alignment()),
            bytes(stored->lower_bound()), index(stored->peak_step(), scope_.steps)};
  }

  Stage read_stage(const stored::Stage& stored, const Loop& loop, size_t stage_count, size_t output_count,
                   const Step& step) const {
    const auto range = [&](int32_t id) { return index_or_none(id, loop.ranges.size()); };
    Stage stage{.op = operators_[index(stored.op(), operators_.size())],
                .name = text(stored.name()),
                .type = read(stored.type()),
                .result = from_stored<StageResult>(stored.result()),
                .most_rows = rows(stored.most_rows(), 0),
                .alignment = rows(stored.alignment(), 1),
                .timing = read_timing(stored, stage_count),
                .output = index_or_none(stored.output(), output_count),
                .line_buffer = range(stored.line_buffer()),
                .line_buffer_order = from_stored<AxisOrder>(stored.line_buffer_order()),
                .halo = range(stored.halo()),
                .staging = range(stored.staging()),
                .scratch = range(stored.scratch()),
                .remainders = range(stored.remainders()),
                .last_reads = indices(stored.last_reads(), stage_count),
                .overwritten = index_or_none(stored.overwritten(), loop.stages.size())};
    if (stage.result == StageResult::kCombined) {
      stage.split.along = from_stored<Split::Combine>(stored.combine());
    } else {
      stage.split.along = index(stored.axis(), stage.type.rank());
    }
    stage.operands = convert_all(stored.operands(), [&](const stored::Operand* operand) {
      const std::optional<size_t> producer = index_or_none(operand->producer(), loop.stages.size());
      return Stage::Operand{producer, producer ? 0 : index(operand->input(), loop.inputs.size()),
                            operand->may_be_overwritten(), range(operand->staging())};
    });
    stage.split.windows = convert_all(stored.operands(), [](const stored::Operand* operand) {
      const stored::Window* const window = operand->window();
      return window
                 ? std::optional(InputWindow{window->axis(), rows(window->step(), 1), rows(window->first()),
                                             rows(window->last()), rows(window->divisor(), 1)})
                 : std::nullopt;
    });
    stage.packed_operand = index(stored.packed_operand(), stage.operands.size());
    stage.packed_tiles = convert_all(aligned(stored.packed_tiles()), [&](const stored::PackedTile* tile) {
      return Stage::PackedTile{rows(tile->first_row(), 0), index(tile->input(), step.inputs.size())};
    });
    return stage;
  }

  Loop read_loop(const stored::Loop& stored, const Step& step, bool is_inner = false) const {
    const size_t stage_count = count(stored.stages());
    const size_t output_count = is_inner ? stage_count : step.outputs.size();
    Loop loop{.lasting_bytes = bytes(stored.lasting_bytes()),
              .scratch_bytes = bytes(stored.scratch_bytes()),
              .flops = step.flops,
              .bytes = step.bytes};
    loop.inputs = convert_all(stored.inputs(), [](const stored::LoopInput* input) {
      return Loop::Input{from_stored<InputUse>(input->use()), input->accepts_strides()};
    });
    expect_sound(is_inner || loop.inputs.size() == step.inputs.size(),
                 "a loop has the wrong number of inputs");
    loop.ranges = convert_all(stored.ranges(), [&](const stored::ScratchRange* range) {
      return ScratchRange{text(range->name()),
                          read(range->type()),
                          bytes(range->size()),
                          index(range->first_stage(), stage_count),
                          index(range->end_stage(), stage_count + 1),
                          range->lasts(),
                          bytes(range->offset())};
    });
    loop.overwrites = convert_all(stored.overwrites(), [&](const stored::Overwrite* offer) {
      return MayOverwrite{index(offer->output(), output_count), index(offer->input(), loop.inputs.size()),
                          offer->tolerates_same_input()};
    });
    for (flatbuffers::uoffset_t i = 0; i < stage_count; ++i)
      loop.stages.push_back(read_stage(*stored.stages()->Get(i), loop, stage_count, output_count, step));
    loop.inner_loops = convert_all(stored.inner_loops(), [&](const stored::InnerLoop* inner) {
      expect_sound(!is_inner, "an inner loop has inner loops");
      return InnerLoop{index(inner->first_stage(), stage_count), index(inner->scratch(), loop.ranges.size()),
                       read_loop(*inner->loop(), step, true)};
    });
    return loop;
  }

  Body read_body(const stored::Body& stored, const Step& step) const {
    Body body{
        {.arguments = indices(stored.arguments(), step.inputs.size()), .failure = text(stored.failure())}};
    if (count(stored.steps()) == 0) return body;
    body.call.symbols = convert_all(stored.symbols(), [&](const stored::BodySymbol* symbol) {
      const auto listed = body_dims_.find(text(symbol->name()));
      expect_sound(listed != body_dims_.end(), "a body's dim has no bound");
      return BodySymbol{listed->first, index(symbol->argument(), step.inputs.size()),
                        index_or_none(symbol->axis(), TensorShape::MAX_NDIM), listed->second};
    });
    Schedule schedule;
    read_schedule(stored, schedule);
    body.weights = convert_all(aligned(stored.weights()), [&](const stored::WeightInput* weight) {
      return WeightInput{index(weight->value(), schedule.values.size()),
                         index(weight->input(), step.inputs.size())};
    });
    body.schedule = std::make_shared<const Schedule>(std::move(schedule));
    return body;
  }

  OperatorPtr read_control(const stored::Control& stored, const Step& step) const {
    Control control{
        convert_all(stored.bodies(), [&](const stored::Body* body) { return read_body(*body, step); }),
        convert_all(aligned(stored.spare_bytes()), bytes), bytes(stored.scratch_bytes())};
    ControlOp::Form form{from_stored<ControlKind>(stored.kind()), control.spare_bytes.size()};
    for (const ValueId id : step.outputs) {
      const VarType& type = scope_.schedule->values[id].type;
      form.outputs.push_back({type.dtype, type.shape});
    }
    form.uses = convert_all(
        stored.uses(), [](uint8_t use) { return from_stored<InputUse>(static_cast<stored::InputUse>(use)); });
    return std::make_shared<const ControlOp>(std::move(form), std::move(control));
  }

  Step read(const stored::Step* stored) const {
    const std::optional<size_t> op = index_or_none(stored->op(), operators_.size());
    Step step{from_stored<Step::Kind>(stored->kind()),
              text(stored->name()),
              comp_node(stored->comp_node()),
              op ? operators_[*op] : nullptr,
              stored->index(),
              indices(stored->inputs(), scope_.values),
              indices(stored->outputs(), scope_.values),
              index_or_none(stored->scratch(), scope_.chunks),
              read(stored->scratch_bytes()),
              indices(stored->waits(), scope_.steps),
              read(stored->flops()),
              read(stored->bytes())};
    if (stored->loop()) step.op = std::make_shared<const LoopOp>(read_loop(*stored->loop(), step));
    if (stored->control()) step.op = read_control(*stored->control(), step);
    return step;
  }

  Schedule::State read(const stored::State* stored) const {
    return {index(stored->index(), count(stored_.state_ports())), index(stored->value(), scope_.values),
            read_shape(stored->capacity()), index_or_none(stored->next(), scope_.values),
            index_or_none(stored->length(), scope_.values)};
  }

  /// Appends the port to `list`.
  const Session::Port& add_port(const stored::Port& stored, std::vector<Session::Port>& list) const {
    list.push_back({text(stored.name()), from_stored<DTypeEnum>(stored.dtype()), read_dims(stored.shape()),
                    index_or_none(stored.number(), INT32_MAX).value_or(list.size())});
    return list.back();
  }

  template <class T>
  auto read_all(const flatbuffers::Vector<flatbuffers::Offset<T>>* items) const
      -> std::vector<decltype(read(items->Get(0)))> {
    return convert_all(items, [&](const T* item) { return read(item); });
  }

  Signature::Input& name_input(size_t place, const Session::Port& port) {
    const Schedule& schedule = contents_.plan.schedule;
    const VarType& type = schedule.values[schedule.inputs[place].value].type;
    expect_sound(port.dtype == type.dtype && port.shape.size() == type.rank(), "an input has two types");
    return contents_.signature.inputs[place] = {port.name, port.dtype, port.shape};
  }

  void read_inputs() {
    const Schedule& schedule = contents_.plan.schedule;
    std::vector<Signature::Input>& inputs = contents_.signature.inputs;
    inputs.resize(schedule.inputs.size());
    for (flatbuffers::uoffset_t i = 0; i < count(stored_.input_ports()); ++i) {
      const stored::Port& stored = *stored_.input_ports()->Get(i);
      const Session::Port& port = add_port(stored, contents_.ports.inputs);
      const std::optional<size_t> place = index_or_none(stored.place(), inputs.size());
      contents_.ports.input_places.push_back(place);
      if (place) name_input(*place, port).may_be_empty = stored.may_be_empty();
    }
    expect_sound(schedule.states.size() == count(stored_.state_ports()), "a state has no name");
    for (flatbuffers::uoffset_t i = 0; i < schedule.states.size(); ++i)
      read_state(*stored_.state_ports()->Get(i));
    for (const Signature::Input& input : inputs)
      expect_sound(input.declared_shape.has_value(), "an input has no name");
  }

  void read_state(const stored::Port& stored) {
    const Schedule& schedule = contents_.plan.schedule;
    const auto kept =
        std::ranges::find(schedule.states, contents_.ports.states.size(), &Schedule::State::index);
    const Session::Port& port = add_port(stored, contents_.ports.states);
    const Signature::State state{index(stored.place(), schedule.inputs.size()),
                                 index_or_none(stored.growing_axis(), port.shape.size()),
                                 read_dims(stored.first_shape())};
    expect_sound(kept != schedule.states.end() && kept->value == schedule.inputs[state.input].value &&
                     !contents_.signature.inputs[state.input].declared_shape &&
                     state.first_shape.size() == port.shape.size(),
                 "a state is not the input that it is listed as");
    name_input(state.input, port);
    contents_.signature.states.push_back(state);
  }

  void read_outputs() {
    const Schedule& schedule = contents_.plan.schedule;
    std::vector<Signature::Output>& outputs = contents_.signature.outputs;
    for (const ValueId id : schedule.outputs) outputs.push_back({"", schedule.values[id].type.dtype});
    for (flatbuffers::uoffset_t i = 0; i < count(stored_.output_ports()); ++i) {
      const stored::Port& stored = *stored_.output_ports()->Get(i);
      const Session::Port& port = add_port(stored, contents_.ports.outputs);
      const size_t place = index(stored.place(), outputs.size());
      expect_sound(port.dtype == outputs[place].dtype, "an output has two types");
      outputs[place].name = port.name;
      contents_.ports.output_places.push_back(place);
    }
  }

  const stored::Plan& stored_;
  std::span<const OperatorPtr> users_;
  mutable Scope scope_;
  std::map<std::string, int64_t> body_dims_;
  DimTableReader dims_;
  std::vector<CompNode> comp_nodes_;
  std::vector<OperatorPtr> operators_;
  PlanContents contents_;
};

}  // namespace

PlanContents decode_plan(std::span<const uint8_t> bytes, std::span<const OperatorPtr> users,
                         std::vector<WeightPlace>& places) {
  expect_sound(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "it is too large");
  // A table takes at least 4 bytes, unless it is listed twice to make a small file unfold into a huge plan.
  constexpr flatbuffers::uoffset_t kMostDepth = 256;
  flatbuffers::Verifier verifier(bytes.data(), bytes.size(), kMostDepth,
                                 static_cast<flatbuffers::uoffset_t>(bytes.size() / 4));
  expect_sound(stored::VerifyPlanBuffer(verifier), "it is no valid FlatBuffer");
  const stored::Plan& stored = *stored::GetPlan(bytes.data());
  places = convert_all(stored.weights(), [](const stored::Weight* weight) {
    return WeightPlace{weight->offset(), weight->checksum()};
  });
  return Decoder(stored, users).run();
}

}  // namespace inlay::exec
