#include "compilation.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/graph_access.h"
#include "inlay/core/threads.h"
#include "inlay/cpu/backend.h"
#include "inlay/opr/control_op.h"
#include "state_links.h"

namespace inlay {
namespace {

using exec::quoted_list;
using exec::symbols_of;

void check_dim_options(const Graph& graph, const GraphOptions& options) {
  const auto settings = {&options.fixed_dims, &options.max_dims, &options.min_dims, &options.dim_multiples};
  if (std::ranges::all_of(settings, [](const auto* dims) { return dims->empty(); })) return;
  std::set<std::string> symbols;
  for (const std::unique_ptr<OperatorNodeBase>& node : GraphAccess::nodes(graph)) {
    if (const auto* input = as<InputSource>(node->op()))
      symbols.merge(symbols_of(input->param().declared_shape));
  }
  for (const auto* dims : settings) {
    for (const auto& [name, value] : *dims) {
      if (!symbols.contains(name)) {
        fail("no input has a dim '{}'; {}", name,
             symbols.empty() ? "none is symbolic" : "there are " + quoted_list(symbols));
      }
    }
  }
  exec::check_dim_rules(options);
}

void check_options(const GraphOptions& options) {
  if (options.alignment && !std::has_single_bit(*options.alignment)) {
    fail("the alignment must be a power of two, not {}", *options.alignment);
  }
}

std::string name_of(SymbolVar var) { return var.node() ? var.node()->name() : "(empty)"; }

VarNodeArray distinct_nodes(const SymbolVarArray& vars) {
  VarNodeArray nodes;
  std::unordered_set<const VarNode*> seen;
  for (const SymbolVar var : vars) {
    if (seen.insert(var.node()).second) nodes.push_back(var.node());
  }
  return nodes;
}

/// By value: whether all its readers are an `if`, of whose branches only one takes it.
std::vector<bool> find_values_of_one_branch(const Program& program) {
  std::vector<bool> is_of_one(program.values.size(), true);
  for (const Node& node : program.nodes) {
    const auto* const op = as<opr::ControlOp>(node.op);
    const bool is_if = op && op->form().kind == ControlKind::kIf;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto takes = [&](const opr::Body& body) {
        return std::ranges::count(body.call.arguments, i) > 0;
      };
      if (!is_if || std::ranges::count_if(op->bodies(), takes) != 1) is_of_one[node.inputs[i]] = false;
    }
  }
  return is_of_one;
}

exec::Signature signature_of(const Program& program, const VarNodeArray& caller_outputs,
                             const GraphOptions& options) {
  exec::Signature signature{.fixed_dims = options.fixed_dims,
                            .max_dims = options.max_dims,
                            .min_dims = options.min_dims,
                            .dim_multiples = options.dim_multiples};
  const std::vector<bool> is_of_one_branch = find_values_of_one_branch(program);
  for (const ProgramInput& input : program.inputs) {
    const InputSource::Param& param = input.source->param();
    signature.inputs.push_back({input.name, param.dtype, param.declared_shape, param.replans, param.tensor,
                                is_of_one_branch[input.value]});
  }
  for (const VarNode* output : caller_outputs) signature.outputs.push_back({output->name(), output->dtype()});
  signature.may_retain_inputs = std::ranges::any_of(
      program.nodes, [](const Node& node) { return node.op->traits().retains_arguments; });
  return signature;
}

exec::Surroundings describe_graph(const Graph& graph) {
  // Measured: the node in the graph, in the model that it was imported from, and in the program.
  constexpr size_t kNodeBytes = 1536;
  constexpr size_t kCopiesOfAName = 3;
  exec::Surroundings around{.planning_bytes = GraphAccess::import_bytes(graph)};
  for (const std::unique_ptr<OperatorNodeBase>& node : GraphAccess::nodes(graph)) {
    around.graph_bytes += kCopiesOfAName * node->name().size();
    for (const VarNode* output : node->output()) {
      around.graph_bytes += kNodeBytes + kCopiesOfAName * output->name().size();
      if (output->type().constant) around.constants.add(*output->type().constant);
    }
  }
  return around;
}

bool has_exact_size(const exec::Plan& plan) {
  return plan.residency.process.bytes || plan.residency.process.device_bytes;
}

bool may_plan_again(const exec::Signature& signature) {
  return std::ranges::any_of(signature.inputs, [&](const exec::Signature::Input& input) {
    const auto is_free = [&](const std::string& name) {
      return !signature.fixed_dims.contains(name) && !signature.max_dims.contains(name);
    };
    return !input.declared_shape ||
           (input.replans && std::ranges::any_of(symbols_of(input.declared_shape), is_free));
  });
}

}  // namespace

std::shared_ptr<Compilation> Compilation::make(std::shared_ptr<ComputingGraph> graph, WeightCache& weights,
                                               const ComputingGraph::OutputSpec& outputs,
                                               const CallerBuffers& buffers,
                                               std::vector<plan::StateVars> states) {
  const GraphOptions& options = graph->options();
  Setup setup{.options = {&cpu::backend(), thread_count_for(options.threads), options.flush_denormals,
                          options.poison_dead_memory, !options.for_saving},
              .memory_limit = options.memory_limit};
  check_options(options);
  if (outputs.empty() && buffers.outputs.empty() && states.empty()) fail("compile was given no outputs");
  plan::Targets targets{
      {}, distinct_nodes(buffers.outputs), distinct_nodes(buffers.given_up_inputs), std::move(states)};
  for (const auto& [var, callback] : outputs) {
    targets.callbacks.push_back(var.node());
    setup.callbacks.push_back(callback);
  }
  Program program = plan::extract_program(*graph, targets);
  check_dim_options(*graph, options);
  setup.signature = signature_of(program, targets.caller_outputs, options);
  describe_states(program, setup.signature, options.float16_state);
  for (const Value& value : program.values) {
    if (const StoredTensor* stored = value.type.constant ? StoredTensor::of(*value.type.constant) : nullptr)
      setup.files.insert(stored->file);
  }
  return std::shared_ptr<Compilation>(new Compilation(std::move(setup), std::move(graph), weights,
                                                      std::move(program), targets.caller_outputs));
}

Compilation::Compilation(Setup setup, std::shared_ptr<ComputingGraph> graph, WeightCache& weights,
                         Program program, const VarNodeArray& caller_outputs)
    : PlanSource(std::move(setup)),
      graph_(std::move(graph)),
      weights_(weights),
      options_(graph_->options()),
      program_(std::move(program)),
      surroundings_(describe_graph(*graph_)),
      cache_(options_.plan_cache_size),
      rounding_(options_.round_up_dims ? shapes().free_dims() : std::vector<std::string>()) {
  if (may_plan_again(signature()))
    surroundings_.other_plans = std::clamp<size_t>(options_.plan_cache_size, 1, 1024) - 1;
  options_.threads = run_options().threads;
  for (const VarNode* output : caller_outputs) output_indices_.emplace(output, output_indices_.size());
}

std::optional<size_t> Compilation::input_index(SymbolVar input) const {
  const auto* source =
      &input.graph() == graph_.get() ? as<InputSource>(input.node()->owner_opr()->op()) : nullptr;
  if (!source || source->param().on_device) fail("'{}' is not a host input of this graph", name_of(input));
  const auto entry = std::ranges::find(program_.inputs, input.node(), &ProgramInput::var);
  if (entry == program_.inputs.end()) return std::nullopt;
  return static_cast<size_t>(entry - program_.inputs.begin());
}

size_t Compilation::output_index(SymbolVar output) const {
  const auto entry = output_indices_.find(output.node());
  if (entry == output_indices_.end())
    fail("'{}' was not compiled as one of CallerBuffers::outputs", name_of(output));
  return entry->second;
}

plan::ShapeChoice Compilation::choose_shapes(exec::InputTensors tensors, const DimValues& values,
                                             bool fixes_all, const DimRounding::Key* rounded) const {
  plan::ShapeChoice choice;
  for (const auto& [name, most] : options_.max_dims)
    choice.symbols[name] = exec::DimRule(name, options_).symbol();
  for (const auto& [name, value] : shapes().planned_dims(values, fixes_all)) choice.symbols[name] = value;
  if (rounded) rounding_.widen(*rounded, options_, choice);
  for (size_t input = 0; input < tensors.size(); ++input) {
    const std::optional<Dims>& declared = signature().inputs[input].declared_shape;
    choice.inputs.push_back(declared ? choice.resolve(*declared) : to_dims(tensors[input]->shape()));
  }
  return choice;
}

Program Compilation::program_for(const plan::ShapeChoice& choice) const {
  Program program = program_;
  for (size_t place = 0; place < program.inputs.size(); ++place) {
    ProgramInput& input = program.inputs[place];
    if (!input.state) continue;
    const Dims& planned = choice.inputs[place];
    for (size_t axis = 0; axis < planned.size(); ++axis) {
      // A plan for one value of a bounded dim still needs room for all.
      const Dim declared =
          exec::with_bounds(signature().inputs[place].declared_shape.value_or(planned)[axis], signature());
      std::optional<int64_t> most = upper_bound({&declared, 1});
      if (!most) most = upper_bound({&planned[axis], 1});
      if (!most)
        fail("state '{}' needs a value or a bound for its extent {}", input.name, declared.to_string());
      input.state->capacity.emplace_back(*most);
    }
  }
  return program;
}

exec::Plan Compilation::whole_plan_for(exec::InputTensors tensors, const DimValues& values, bool fixes_all) {
  const ScopedFloatMode mode(FloatMode::standard());
  GraphOptions options = options_;
  options.for_saving = true;
  const plan::ShapeChoice choice = choose_shapes(tensors, values, fixes_all);
  return plan::make_plan(program_for(choice), choice, options, cpu::backend(), weights_).plan;
}

exec::CompiledPlan Compilation::make_plan(const plan::ShapeChoice& choice,
                                          const std::function<void()>& make_room) {
  // A plan and its constants serve later callers too, whose mode may be another.
  const ScopedFloatMode mode(FloatMode::standard());
  return plan::make_plan(program_for(choice), choice, options_, cpu::backend(), weights_,
                         {surroundings_, make_room});
}

std::optional<exec::CompiledPlan> Compilation::try_rounded_plan(const DimRounding::Key& key,
                                                                exec::InputTensors tensors,
                                                                const DimValues& values,
                                                                const std::function<void()>& make_room) try {
  exec::CompiledPlan compiled = make_plan(choose_shapes(tensors, values, false, &key), make_room);
  if (has_exact_size_ && !has_exact_size(compiled.plan)) return std::nullopt;
  return compiled;
} catch (const InternalError&) {
  throw;
} catch (const Error&) {
  // The plan for the values alone may fit, or else gives an error that speaks of them.
  return std::nullopt;
}

void Compilation::write_key(exec::InputTensors tensors, const DimValues& values, bool fixes_all,
                            std::vector<int64_t>& key) {
  shapes().write_key(tensors, values, fixes_all, key);
  if (!fixes_all) rounding_.round(key);
}

std::shared_ptr<exec::LoadedPlan> Compilation::plan_for(std::vector<int64_t>& key, exec::InputTensors tensors,
                                                        const DimValues& values, bool fixes_all,
                                                        const std::function<void()>& make_room) {
  std::unique_lock lock(mutex_);
  if (std::shared_ptr<exec::LoadedPlan> known = cache_.find(key)) return known;
  if (is_rounded(key)) {
    if (std::optional<exec::CompiledPlan> rounded = try_rounded_plan(key, tensors, values, make_room)) {
      ++plan_count_;
      return cache_.add(key, *std::move(rounded));
    }
    rounding_.refuse(key);
    shapes().write_key(tensors, values, fixes_all, key);
    if (std::shared_ptr<exec::LoadedPlan> known = cache_.find(key)) return known;
  }
  std::shared_ptr<exec::LoadedPlan> loaded;
  try {
    loaded = cache_.add(key, make_plan(choose_shapes(tensors, values, fixes_all), make_room));
  } catch (const InvalidArgument& error) {
    shapes().blame_dims(error, values);
  }
  ++plan_count_;
  has_exact_size_ = has_exact_size(loaded->plan());
  // No bound would have spared a plan for an exceptional size, or one that rounding could not serve.
  if (fixes_all || options_.round_up_dims) return loaded;
  const auto warning = growth_.note_plan(shapes().planned_dims(values, false), signature(), tensors);
  // A receiver may use a fork.
  lock.unlock();
  if (warning) warn(events(), *warning);
  return loaded;
}

}  // namespace inlay
