// Turns the FlatBuffer of plan.fbs into a plan, and checks each index and number on the way.

#include <algorithm>
#include <bit>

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

Weight read_weight(const stored::Weight* stored) {
  const Dims shape =
      convert_all(aligned(stored->shape()), [](uint64_t extent) { return Dim(bytes(extent)); });
  Weight weight{text(stored->name()), from_stored<DTypeEnum>(stored->dtype()), evaluate_shape(shape)};
  bytes(static_cast<uint64_t>(product(shape).value()));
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
  Decoder(const stored::Plan& stored, std::span<const OperatorPtr> users)
      : stored_(stored),
        users_(users),
        value_count_(count(stored.values())),
        chunk_count_(count(stored.chunks())),
        step_count_(count(stored.steps())) {}

  PlanContents run() && {
    Signature& signature = contents_.signature;
    signature.fixed_dims = read_named_dims(stored_.fixed_dims());
    signature.max_dims = read_named_dims(stored_.max_dims());
    signature.min_dims = read_named_dims(stored_.min_dims());
    signature.dim_multiples = read_named_dims(stored_.dim_multiples());
    check_dim_rules(signature);
    for (const DimExpression& expression : read_all(stored_.expressions())) dims_.append(expression);
    comp_nodes_ = convert_all(stored_.comp_nodes(),
                              [](const flatbuffers::String* name) { return CompNode::load(text(name)); });
    operators_ = read_all(stored_.operators());

    Schedule& schedule = contents_.plan.schedule;
    for (const ValueId id : indices(stored_.inputs(), value_count_)) schedule.inputs.push_back({id});
    schedule.outputs = indices(stored_.outputs(), value_count_);
    schedule.requirements = read_all(stored_.requirements());
    schedule.weights = convert_all(stored_.weights(), read_weight);
    schedule.values = read_all(stored_.values());
    schedule.chunks = read_all(stored_.chunks());
    schedule.arenas = read_all(stored_.arenas());
    schedule.steps = read_all(stored_.steps());
    contents_.plan.figures = read_figures(*stored_.figures());
    if (stored_.memory_limit() >= 0) contents_.plan.residency.limit = stored_.memory_limit();
    read_inputs();
    read_outputs();
    signature.may_retain_inputs =
        std::ranges::any_of(operators_, [](const OperatorPtr& op) { return op->traits().retains_arguments; });
    return std::move(contents_);
  }

 private:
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
    if (expression.kind == DimExpression::Kind::kSymbol && expression.most != INT64_MAX) {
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
            index_or_none(stored->weight(), count(stored_.weights())),
            stored->transposes_weight(),
            sharing,
            sharing == Sharing::kNone ? 0 : index(stored->chunk(), chunk_count_),
            {type.dtype, type.shape, read_dims(stored->strides()), read(stored->offset())},
            index(stored->container(), value_count_),
            stored->kept(),
            text(stored->dynamic_reason()),
            stored->forced_dynamic(),
            text(stored->refusal())};
  }

  Chunk read(const stored::Chunk* stored) const {
    return {from_stored<StorageClass>(stored->storage()),
            comp_node(stored->comp_node()),
            index_or_none(stored->value(), value_count_),
            stored->size() == -1 ? std::nullopt : std::optional(bytes(static_cast<uint64_t>(stored->size()))),
            alignment(stored->alignment()),
            index(stored->bound_output(), value_count_),
            index(stored->first_step(), step_count_ + 1),
            index(stored->end_step(), step_count_ + 1),
            bytes(stored->offset())};
  }

  Arena read(const stored::Arena* stored) const {
    return {comp_node(stored->comp_node()), bytes(stored->bytes()), alignment(stored->alignment()),
            bytes(stored->lower_bound()), index(stored->peak_step(), step_count_)};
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

  Step read(const stored::Step* stored) const {
    const std::optional<size_t> op = index_or_none(stored->op(), operators_.size());
    Step step{from_stored<Step::Kind>(stored->kind()),
              text(stored->name()),
              comp_node(stored->comp_node()),
              op ? operators_[*op] : nullptr,
              stored->index(),
              indices(stored->inputs(), value_count_),
              indices(stored->outputs(), value_count_),
              index_or_none(stored->scratch(), chunk_count_),
              read(stored->scratch_bytes()),
              indices(stored->waits(), step_count_),
              read(stored->flops()),
              read(stored->bytes())};
    if (stored->loop()) step.op = std::make_shared<const LoopOp>(read_loop(*stored->loop(), step));
    return step;
  }

  std::pair<Session::Port, int32_t> read(const stored::Port* stored) const {
    return {{text(stored->name()), from_stored<DTypeEnum>(stored->dtype()), read_dims(stored->shape())},
            stored->place()};
  }

  template <class T>
  auto read_all(const flatbuffers::Vector<flatbuffers::Offset<T>>* items) const
      -> std::vector<decltype(read(items->Get(0)))> {
    return convert_all(items, [&](const T* item) { return read(item); });
  }

  void read_inputs() {
    const Schedule& schedule = contents_.plan.schedule;
    std::vector<Signature::Input>& inputs = contents_.signature.inputs;
    inputs.resize(schedule.inputs.size());
    for (const auto& [port, stored_place] : read_all(stored_.input_ports())) {
      const std::optional<size_t> place = index_or_none(stored_place, inputs.size());
      contents_.ports.inputs.push_back(port);
      contents_.ports.input_places.push_back(place);
      if (!place) continue;
      const VarType& type = schedule.values[schedule.inputs[*place].value].type;
      expect_sound(port.dtype == type.dtype && port.shape.size() == type.rank(), "an input has two types");
      inputs[*place] = {port.name, port.dtype, port.shape};
    }
    for (const Signature::Input& input : inputs)
      expect_sound(input.declared_shape.has_value(), "an input has no name");
  }

  void read_outputs() {
    const Schedule& schedule = contents_.plan.schedule;
    std::vector<Signature::Output>& outputs = contents_.signature.outputs;
    for (const ValueId id : schedule.outputs) outputs.push_back({"", schedule.values[id].type.dtype});
    for (const auto& [port, stored_place] : read_all(stored_.output_ports())) {
      const size_t place = index(stored_place, outputs.size());
      expect_sound(port.dtype == outputs[place].dtype, "an output has two types");
      outputs[place].name = port.name;
      contents_.ports.outputs.push_back(port);
      contents_.ports.output_places.push_back(place);
    }
  }

  const stored::Plan& stored_;
  std::span<const OperatorPtr> users_;
  size_t value_count_;
  size_t chunk_count_;
  size_t step_count_;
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
  constexpr flatbuffers::uoffset_t kMostDepth = 32;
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
