// read -> inline functions -> sort -> find what is missing -> lower each node.

#include "inlay/onnx/import.h"

#include <algorithm>

#include "description.h"
#include "flat_graph.h"
#include "inlay/core/error_context.h"
#include "inlay/core/graph_access.h"
#include "inlay/opr/io.h"
#include "input_shapes.h"
#include "lower/control/branches.h"
#include "lower/lowering.h"
#include "lower/sub_byte_types.h"
#include "missing.h"
#include "real_extents.h"

namespace inlay::onnx {
namespace {

size_t count_nodes(const FlatBody& body) {
  size_t count = body.nodes.size();
  for (const FlatNode& node : body.nodes) {
    for (const FlatBody& inner : node.bodies) count += count_nodes(inner);
  }
  return count;
}

/// Each If whose branches differ in rank costs a pass over its graph, so only so many get
/// `lower_with_readers`.
constexpr size_t kMostIfsWithReaders = 256;

/// A loop whose shapes change is lowered again, so the work doubles with each depth. These two bound it.
constexpr size_t kLoweringsPerNode = 16;
constexpr size_t kSpareLowerings = 10'000;

/// Ends the lowering of a node whose body needs something that inlay lacks.
struct Incomplete : std::exception {};

class GraphBuilder final : BodyLowerer {
 public:
  GraphBuilder(Graph& graph, const ModelDescription& description, const FlatGraph& flat)
      : graph_(graph),
        description_(description),
        flat_(flat),
        values_(flat.value_names.size()),
        nodes_left_(kLoweringsPerNode * count_nodes(flat) + kSpareLowerings) {}

  Model build() {
    missing_.survey_values(description_);
    missing_.survey_nodes(flat_);
    Model model{.weight_files = description_.weight_files, .metadata = description_.metadata};
    try {
      model.inputs = add_inputs();
      add_contents(flat_);
    } catch (const InvalidArgument&) {
      missing_.throw_if_any();
      throw;
    }
    missing_.throw_if_any();
    model.outputs = collect_outputs();
    return model;
  }

 private:
  std::vector<NamedVar> add_inputs() {
    std::vector<NamedVar> inputs;
    const std::vector<Dims> shapes = input_shapes(description_.inputs);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const auto& [name, type, declared_shape] = description_.inputs[i];
      if (std::holds_alternative<std::monostate>(type)) fail("the input '{}' has no type", name);
      if (std::holds_alternative<Lacking>(type) || !declared_shape) continue;
      const auto [dtype, sub_byte] = std::get<ElementType>(type);
      inputs.push_back(
          {name, opr::Input::make(graph_, dtype, shapes[i], name, opr::Input::Unbounded::kReplan)});
      values_[flat_.inputs[i]] = {inputs.back().var, sub_byte};
    }
    return inputs;
  }

  void add_contents(const FlatBody& body) {
    for (size_t i = 0; i < body.initializers.size(); ++i) {
      const auto& [name, value] = body.source->initializers[i];
      if (const auto* tensor = std::get_if<TensorValue>(&value))
        values_[body.initializers[i]] = {opr::ImmutableTensor::make(graph_, tensor->constant, name),
                                         tensor->sub_byte};
    }
    // This goes on past what is missing, since some of that shows only in lowering.
    for (size_t next = 0; next < body.nodes.size();) {
      try {
        lower_node(body.nodes[next]);
        ++next;
      } catch (const BranchRanksDiffer&) {
        next = add_if_with_readers(body, next);
      }
    }
  }

  /// Returns the index of the next node to lower.
  size_t add_if_with_readers(const FlatBody& body, size_t index) {
    ++ifs_with_readers_;
    size_t next = index + 1;
    on_behalf_of(body.nodes[index], [&] {
      is_copying_readers_ = true;
      try {
        next = lower_with_readers(body, index, values_, *this);
      } catch (...) {
        is_copying_readers_ = false;
        forget_outputs(body.nodes[index]);
        throw;
      }
      is_copying_readers_ = false;
    });
    return next;
  }

  bool may_copy_readers() const override {
    return !is_copying_readers_ && ifs_with_readers_ < kMostIfsWithReaders;
  }

  void forget_outputs(const FlatNode& node) {
    for (const ValueId value : node.outputs) {
      if (value != kNoValue) values_[value] = {};
    }
  }

  Operands lower_body(const FlatBody& body, std::span<const Operand> inputs) override {
    if (inputs.size() != body.inputs.size())
      fail("its {} takes {} inputs, but is given {}", body.attribute, body.inputs.size(), inputs.size());
    if (body.nodes.size() > nodes_left_) throw Unsupported("loops whose shapes change, nested this deeply");
    nodes_left_ -= body.nodes.size();
    for (size_t i = 0; i < inputs.size(); ++i) values_[body.inputs[i]] = inputs[i];
    add_contents(body);
    Operands results;
    for (const ValueId value : body.outputs) results.push_back(values_[value]);
    if (!std::ranges::all_of(results, &Operand::exists)) throw Incomplete();
    return results;
  }

  void lower_node(const FlatNode& node) override {
    // A node in a body may have been lowered before.
    forget_outputs(node);
    if (!missing_.is_supported(node)) return;
    Operands inputs;
    for (const ValueId value : node.inputs) {
      if (value != kNoValue && !values_[value].exists()) return;
      inputs.push_back(value == kNoValue ? Operand() : values_[value]);
    }
    const size_t first_new = graph_.nr_oprs_in_graph();
    on_behalf_of(node, [&] { define_outputs(node, lower(node, inputs), first_new); });
  }

  /// Names the node in an error, and notes what it lacks.
  template <class Action>
  void on_behalf_of(const FlatNode& node, const Action& action) {
    try {
      action();
    } catch (const InvalidArgument& error) {
      // An error from a body already names this node, in the path of the inner one.
      if (std::string_view(error.what()).starts_with(fmt::format("node '{}/", node.name))) throw;
      fail("{}: {}", node.describe(), error.what());
    } catch (const Unsupported& lacking) {
      // The node may lack something only for the ranks of a branch that will not be kept.
      if (is_copying_readers_) throw;
      missing_.add(fmt::format("{}: {}", node.source->op.to_string(), lacking.what()),
                   fmt::format("node '{}'", node.name));
    } catch (const Incomplete&) {
      return;
    }
  }

  Operands lower(const FlatNode& node, const Operands& inputs) {
    if (node.source->op == OperatorId{.type = "Identity"} && inputs.size() == 1 && inputs[0].sequence)
      return inputs;
    NodeView view(graph_, node, inputs, this);
    Results results = find_lowering(node.source->op)->lower(view);
    pass_on_sub_byte_type(node.source->op, view, results);
    view.expect_all_used();
    if (results.vars.size() == 1 && results.sub_byte == CodeType::kNone) {
      SymbolVarArray tensors;
      for (const Operand& input : inputs) tensors.push_back(input.tensor);
      results.vars[0] = real_extents_.follow(node, tensors, results.vars[0]);
    }
    for (const SymbolVar var : results.vars) results.operands.push_back({var, results.sub_byte});
    return std::move(results.operands);
  }

  /// A var of an operator before `first_new` keeps its name: it is the node's input, or an equal value.
  void define_outputs(const FlatNode& node, const Operands& results, size_t first_new) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId value = node.outputs[i];
      if (value == kNoValue) continue;
      if (i >= results.size()) fail("it has no output {}", i);
      values_[value] = results[i];
      const SymbolVar var = results[i].tensor;
      if (var.node() && var.node()->owner_opr()->id() >= first_new) var.rename(flat_.value_names[value]);
    }
  }

  std::vector<NamedVar> collect_outputs() const {
    if (flat_.outputs.empty()) fail("its graph has no outputs");
    std::vector<NamedVar> outputs;
    for (size_t i = 0; i < flat_.outputs.size(); ++i) {
      const Declaration& declared = description_.outputs[i];
      const auto& [var, sub_byte, sequence] = values_[flat_.outputs[i]];
      if (sequence) fail<Unsupported>("inlay lacks sequences as outputs, and '{}' is one", declared.name);
      const ElementType computed{var.dtype(), sub_byte};
      if (const auto* type = std::get_if<ElementType>(&declared.type); type && *type != computed)
        fail("the output '{}' is declared as {}, but computed as {}", declared.name, type->name(),
             computed.name());
      outputs.push_back({declared.name, var});
    }
    return outputs;
  }

  Graph& graph_;
  const ModelDescription& description_;
  const FlatGraph& flat_;
  /// By `ValueId`. Those that do not exist are yet to be made, or depend on something that is missing.
  Operands values_;
  /// How many more nodes of bodies may be lowered.
  size_t nodes_left_;
  MissingFeatures missing_;
  RealExtents real_extents_;
  size_t ifs_with_readers_ = 0;
  bool is_copying_readers_ = false;
};

}  // namespace

Model import_model(Graph& graph, const std::filesystem::path& path) {
  return within(path.string(), [&] {
    const ModelDescription description = read_model(path);
    FlatGraph flat = inline_functions(description);
    sort_nodes(flat);
    // Measured: what sorting and lowering keep for each node.
    constexpr size_t kNodeBytes = 400;
    size_t& peak = GraphAccess::import_bytes(graph);
    peak = std::max(peak, description.parsed_bytes + kNodeBytes * count_nodes(flat));
    return GraphBuilder(graph, description, flat).build();
  });
}

}  // namespace inlay::onnx
