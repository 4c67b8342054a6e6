// A step and its bodies must agree on what passes between them. Shapes are compared in each run.

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/exec/control.h"
#include "inlay/exec/verify.h"

namespace inlay::exec {
namespace {

class CallVerifier {
 public:
  CallVerifier(const Schedule& schedule, const Step& step)
      : schedule_(schedule),
        step_(step),
        op_(*as<ControlOp>(step.op)),
        is_loop_(op_.form().kind == ControlKind::kWhile) {}

  void run() const {
    const Control& control = op_.control();
    require(step_.kind == Step::Kind::kKernel && step_.comp_node.is_host(), "does not run on the host");
    require(control.bodies.size() == (op_.form().kind == ControlKind::kIf ? 2 : 1),
            "has the wrong number of bodies");
    require(control.spare_bytes.size() == op_.form().carried && (is_loop_ || op_.form().carried == 0) &&
                std::ranges::all_of(control.spare_bytes,
                                    [&](size_t bytes) {
                                      return bytes % Control::kSpareAlignment == 0 &&
                                             bytes <= control.scratch_bytes;
                                    }) &&
                control.arena_offset() <= control.scratch_bytes &&
                step_.scratch_bytes == Dim(control.scratch_bytes) &&
                (step_.scratch || control.scratch_bytes == 0),
            "has too little scratch");
    if (op_.form().kind == ControlKind::kIf) require(is_scalar_input(0, dtype::Bool()), "has no condition");
    if (is_loop_) check_loop();
    for (const Body& body : control.bodies) {
      require(body.schedule || body.planner || !body.call.failure.empty(), "has a body that is missing");
      if (body.schedule) check_body(body);
    }
  }

 private:
  void require(bool holds, std::string_view fault) const {
    if (!holds) fail<InternalError>("the plan is unsafe: {} '{}' {}", op_.name(), step_.name, fault);
  }

  const VarType& input(size_t index) const { return schedule_.values[step_.inputs[index]].type; }
  const VarType& output(size_t index) const { return schedule_.values[step_.outputs[index]].type; }

  /// Whether the step gets the input's elements as a plain tensor.
  bool has_tensor(size_t index) const {
    return index < step_.inputs.size() && step_.input_use(index) == InputUse::kDeviceValue &&
           !schedule_.packing_of(step_.inputs[index]);
  }

  bool is_scalar_input(size_t index, DType dtype) const {
    return has_tensor(index) && input(index).dtype == dtype && input(index).rank() == 0;
  }

  static bool are_alike(const VarType& a, const VarType& b, size_t more_axes = 0) {
    return a.dtype == b.dtype && a.rank() == b.rank() + more_axes;
  }

  void check_loop() const {
    require(is_scalar_input(kTripCount, dtype::Int64()) && is_scalar_input(kWhileCondition, dtype::Bool()),
            "has no trip count or no condition");
    require(op_.form().carried < step_.outputs.size() &&
                are_alike(output(step_.outputs.size() - 1), {dtype::Int64()}),
            "does not count its iterations");
    for (size_t i = 0; i + 1 < step_.outputs.size(); ++i) {
      require(i < op_.form().carried
                  ? has_tensor(kFirstCarried + i) && are_alike(output(i), input(kFirstCarried + i))
                  : output(i).rank() > 0,
              "has an output that it neither carries nor stacks");
    }
  }

  void check_body(const Body& body) const {
    const Schedule& inner = *body.schedule;
    const size_t room = op_.control().scratch_bytes - op_.control().arena_offset();
    require(inner.arenas.size() <= 1 && (inner.arenas.empty() || inner.arenas[0].bytes <= room),
            "has no room for its body's arena");
    require(
        std::ranges::all_of(inner.steps, [&](const Step& step) { return step.comp_node == step_.comp_node; }),
        "has a body that runs elsewhere");
    check_inputs(body);
    check_states(inner);
    require(inner.outputs.size() == step_.outputs.size(), "has a body with the wrong number of results");
    for (size_t i = 0; i < inner.outputs.size(); ++i) {
      const VarType& result = inner.values[inner.outputs[i]].type;
      const bool agrees = !is_loop_ ? are_alike(output(i), result)
                          : i == 0  ? are_alike(result, {dtype::Bool()})
                                    : are_alike(output(i - 1), result, i > op_.form().carried ? 1 : 0);
      require(agrees, "has a body whose result is of another type");
    }
  }

  /// A body's states are among those that the schedule around it leaves to its branches.
  void check_states(const Schedule& inner) const {
    for (const Schedule::State& state : inner.states) {
      const auto outer = std::ranges::find(schedule_.states, state.index, &Schedule::State::index);
      require(op_.form().kind == ControlKind::kIf && outer != schedule_.states.end() && !outer->next &&
                  outer->capacity == state.capacity && !state.is_shared_tensor &&
                  are_alike(schedule_.values[outer->value].type, inner.values[state.value].type),
              "has a body with a state that is not left to it");
      check_sole_writer(*outer);
    }
  }

  /// The step writes over the state in every branch. So no other may write it, and no later one read it.
  void check_sole_writer(const Schedule::State& state) const {
    for (const Step& other : schedule_.steps) {
      for (const Body& body : bodies_of(other)) {
        require(!body.schedule || std::ranges::count(body.schedule->states, state.index,
                                                     &Schedule::State::index) == (&other == &step_ ? 1 : 0),
                "is not the one step whose branches all take a state");
      }
      for (size_t i = 0; &other > &step_ && other.kind != Step::Kind::kState && i < other.inputs.size();
           ++i) {
        require(!schedule_.needs(other, i) ||
                    schedule_.values[other.inputs[i]].chunk != schedule_.values[state.value].chunk,
                "writes over a state that is read later");
      }
    }
  }

  void check_inputs(const Body& body) const {
    const Schedule& inner = *body.schedule;
    require(body.call.arguments.size() == inner.inputs.size(), "gives its body the wrong number of inputs");
    for (size_t i = 0; i < inner.inputs.size(); ++i) {
      const ValueId id = inner.inputs[i].value;
      const size_t argument = body.call.arguments[i];
      if (inner.values[id].sharing == Sharing::kNone || inner.is_in_state(id)) continue;
      require(has_tensor(argument) && are_alike(input(argument), inner.values[id].type) &&
                  inner.chunk_of(id).storage == StorageClass::kPersistent,
              "gives its body the wrong input");
    }
    for (const BodySymbol& symbol : body.call.symbols) {
      require(has_tensor(symbol.argument) && (symbol.axis ? *symbol.axis < input(symbol.argument).rank()
                                                          : product(input(symbol.argument).shape) == 1),
              "has a symbol without a value");
    }
    for (const WeightInput& weight : body.weights) {
      require(weight.input < step_.inputs.size() && schedule_.values[step_.inputs[weight.input]].weight &&
                  (inner.values[weight.value].sharing == Sharing::kNone ||
                   step_.input_use(weight.input) == InputUse::kDeviceValue),
              "lacks a weight of its body");
    }
  }

  const Schedule& schedule_;
  const Step& step_;
  const ControlOp& op_;
  bool is_loop_;
};

}  // namespace

void verify_calls(const Schedule& schedule, const Step& step) { CallVerifier(schedule, step).run(); }

}  // namespace inlay::exec
