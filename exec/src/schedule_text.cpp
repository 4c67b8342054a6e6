#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"
#include "inlay/exec/schedule.h"

namespace inlay::exec {
namespace {

class Printer {
 public:
  explicit Printer(const Schedule& schedule) : schedule_(schedule) {}

  std::string run() && {
    for (const Arena& arena : schedule_.arenas)
      line("arena on {}: {} bytes", arena.comp_node.to_string(), arena.bytes);
    for (const Requirement& requirement : schedule_.requirements) print(requirement);
    for (WeightId id = 0; id < schedule_.weights.size(); ++id) {
      const Weight& weight = schedule_.weights[id];
      line("weight {} '{}': {} {}, {} bytes{}", id, weight.name, weight.dtype.name(),
           weight.shape.to_string(), weight.held_layout().span().dist_byte(),
           weight.packing ? ", packed as " + weight.packing->to_string() : "");
    }
    for (const Schedule::State& state : schedule_.states)
      line("state %{} '{}': room for {}", state.value, schedule_.values[state.value].name,
           state.capacity.to_string());
    for (ChunkId id = 0; id < schedule_.chunks.size(); ++id) {
      const Chunk& chunk = schedule_.chunks[id];
      if (chunk.storage != StorageClass::kStatic) continue;
      line("chunk {}: {} bytes at {} on {}, during steps [{}, {})", id, chunk.size.value_or(0), chunk.offset,
           chunk.comp_node.to_string(), chunk.first_step, chunk.end_step);
    }
    for (size_t index = 0; index < schedule_.steps.size(); ++index) print(index, schedule_.steps[index]);
    return std::move(text_);
  }

 private:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
  }

  void print(const Requirement& requirement) {
    constexpr std::array kRelations{"==", ">=", "broadcasts with"};
    line("require {} {} {}: {}", requirement.left.to_string(),
         kRelations.at(static_cast<size_t>(requirement.relation)), requirement.right.to_string(),
         requirement.what);
  }

  std::string operand(ValueId id) const {
    const std::optional<WeightId> weight = schedule_.values[id].weight;
    return weight ? fmt::format("weight {}", *weight) : fmt::format("%{}", id);
  }

  std::string place_of(ValueId id) const {
    const Value& value = schedule_.values[id];
    constexpr std::array kSharings{"without bytes",    "in",        "a view in",
                                   "over an input in", "a part in", "if it can a view, or in",
                                   "appended in"};
    constexpr std::array kStorages{"persistent memory",   "",       "dynamic memory", "a given-up input",
                                   "the caller's buffer", "a state"};
    if (value.sharing == Sharing::kNone) return kSharings[0];
    const StorageClass storage = schedule_.chunk_of(id).storage;
    const std::string memory = storage == StorageClass::kStatic ? fmt::format("chunk {}", value.chunk)
                                                                : kStorages.at(static_cast<size_t>(storage));
    const std::string place = fmt::format("{} {}", kSharings.at(static_cast<size_t>(value.sharing)), memory);
    if (storage == StorageClass::kDynamic) return place;
    return fmt::format("{} at {} with strides {}", place, value.region.offset.to_string(),
                       to_string(value.region.strides));
  }

  void print(size_t index, const Step& step) {
    std::vector<std::string> operands;
    for (const ValueId id : step.inputs) operands.push_back(operand(id));
    const std::string parameters = step.op ? step.op->parameters().value_or("") : "";
    line("step {} '{}' on {}: {}({}){}{}", index, step.name, step.comp_node.to_string(),
         schedule_.label(step), fmt::join(operands, ", "), parameters.empty() ? "" : " ", parameters);
    if (!step.waits.empty()) line("  after steps {}", fmt::join(step.waits, ", "));
    for (const ValueId id : step.outputs)
      line("  %{}: {}, {}", id, schedule_.values[id].type.to_string(), place_of(id));
    if (step.scratch) line("  scratch: {} bytes in chunk {}", step.scratch_bytes.to_string(), *step.scratch);
    if (const auto* op = as<LoopOp>(step.op)) {
      for (size_t stage = 0; stage < op->loop().stages.size(); ++stage) print(stage, op->loop(), step);
    }
    for (const Body& body : bodies_of(step)) print(body, step);
  }

  void print(const Body& body, const Step& step) {
    if (body.is_planned_late()) return line("  body: planned during the run");
    if (!body.schedule) return line("  body: fails with \"{}\"", body.call.failure);
    std::vector<std::string> links;
    for (size_t i = 0; i < body.call.arguments.size(); ++i) {
      links.push_back(fmt::format("%{} = input {}", body.schedule->inputs[i].value, body.call.arguments[i]));
    }
    for (const WeightInput& weight : body.weights)
      links.push_back(fmt::format("%{} = {}", weight.value, operand(step.inputs[weight.input])));
    line("  body: {}", fmt::join(links, ", "));
    for (const BodySymbol& symbol : body.call.symbols) {
      line("    {} = {}input {}{}", symbol.name,
           symbol.axis ? fmt::format("extent {} of ", *symbol.axis) : "", symbol.argument,
           symbol.is_bounded() ? fmt::format(", at most {}", symbol.most) : "");
    }
    std::istringstream lines(to_text(*body.schedule));
    for (std::string text; std::getline(lines, text);) line("    {}", text);
  }

  void print(size_t index, const Loop& loop, const Step& step) {
    const Stage& stage = loop.stages[index];
    std::vector<std::string> operands;
    for (const Stage::Operand& source : stage.operands) {
      operands.push_back(source.producer ? fmt::format("stage {}", *source.producer)
                                         : operand(step.inputs[source.input]));
    }
    std::string result = place_of(stage);
    if (stage.output) result += fmt::format(" %{}", step.outputs[*stage.output]);
    if (stage.overwritten) result += fmt::format(", over stage {}", *stage.overwritten);
    line("  stage {} '{}': {}({}), {} in tiles of {} rows, {}", index, stage.name, stage.op->name(),
         fmt::join(operands, ", "), stage.type.to_string(), stage.timing.tile_rows, result);
    if (const InnerLoop* const inner = loop.inner_loop_of(index)) {
      const Stage& twin = loop.innermost(index);
      line("    in the inner loop of stages {} to {}: {} in tiles of {} rows, {}{}", inner->first_stage,
           inner->end_stage() - 1, twin.type.to_string(), twin.timing.tile_rows, place_of(twin),
           twin.output ? " the outer tile" : "");
    }
  }

  static std::string place_of(const Stage& stage) {
    switch (stage.result) {
      case StageResult::kLineBuffer:
        return fmt::format("a line buffer of {} rows with a halo of {}", stage.timing.capacity,
                           stage.timing.halo);
      case StageResult::kWhole: return "into";
      case StageResult::kCombined: return "combined into";
      case StageResult::kInInnerLoop: return "held by its inner loop";
      default: return "a view";
    }
  }

  const Schedule& schedule_;
  std::string text_;
};

}  // namespace

std::string to_text(const Schedule& schedule) { return Printer(schedule).run(); }

}  // namespace inlay::exec
