// read -> inline functions -> sort -> find what is missing -> lower each node.

#include "inlay/onnx/import.h"

#include "description.h"
#include "flat_graph.h"
#include "inlay/core/error_context.h"
#include "inlay/core/graph_access.h"
#include "inlay/opr/io.h"
#include "input_shapes.h"
#include "lower/lowering.h"
#include "lower/sub_byte_types.h"
#include "missing.h"
#include "real_extents.h"

namespace inlay::onnx {
namespace {

class GraphBuilder {
 public:
  GraphBuilder(Graph& graph, const ModelDescription& description, const FlatGraph& flat)
      : graph_(graph),
        description_(description),
        flat_(flat),
        vars_(flat.value_names.size()),
        sub_bytes_(vars_.size()) {}

  Model build() {
    missing_.survey_values(description_);
    std::vector<const FlatNode*> supported;
    for (const FlatNode& node : flat_.nodes) {
      if (missing_.survey_node(node, description_)) supported.push_back(&node);
    }
    Model model{.weight_files = description_.weight_files};
    try {
      model.inputs = add_inputs();
      add_initializers();
      // This goes on past what is missing, since some of that shows only in lowering.
      for (const FlatNode* node : supported) add_node(*node);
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
      vars_[flat_.inputs[i]] =
          opr::Input::make(graph_, dtype, shapes[i], name, opr::Input::Unbounded::kReplan);
      sub_bytes_[flat_.inputs[i]] = sub_byte;
      inputs.push_back({name, vars_[flat_.inputs[i]]});
    }
    return inputs;
  }

  void add_initializers() {
    for (size_t i = 0; i < flat_.initializers.size(); ++i) {
      const auto& [name, value] = description_.initializers[i];
      if (const auto* tensor = std::get_if<TensorValue>(&value)) {
        vars_[flat_.initializers[i]] = opr::ImmutableTensor::make(graph_, tensor->constant, name);
        sub_bytes_[flat_.initializers[i]] = tensor->sub_byte;
      }
    }
  }

  /// Does nothing for a node that reads a value that could not be made.
  void add_node(const FlatNode& node) {
    SymbolVarArray inputs;
    std::vector<CodeType> sub_bytes;
    for (const ValueId value : node.inputs) {
      if (value != kNoValue && !vars_[value].node()) return;
      inputs.push_back(value == kNoValue ? SymbolVar() : vars_[value]);
      sub_bytes.push_back(value == kNoValue ? CodeType::kNone : sub_bytes_[value]);
    }
    try {
      const size_t first_new = graph_.nr_oprs_in_graph();
      NodeView view(graph_, node, inputs, std::move(sub_bytes));
      Results results = find_lowering(node.source->op)->lower(view);
      pass_on_sub_byte_type(node.source->op, view, results);
      view.expect_all_used();
      if (results.vars.size() == 1 && results.sub_byte == CodeType::kNone)
        results.vars[0] = real_extents_.follow(node, inputs, results.vars[0]);
      define_outputs(node, results, first_new);
    } catch (const InvalidArgument& error) {
      fail("{}: {}", node.describe(), error.what());
    } catch (const Unsupported& lacking) {
      missing_.add(fmt::format("{}: {}", node.source->op.to_string(), lacking.what()),
                   fmt::format("node '{}'", node.name));
    }
  }

  /// A var of an operator before `first_new` keeps its name: it is the node's input, or an equal value.
  void define_outputs(const FlatNode& node, const Results& results, size_t first_new) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId value = node.outputs[i];
      if (value == kNoValue) continue;
      if (i >= results.vars.size()) fail("it has no output {}", i);
      vars_[value] = results.vars[i];
      sub_bytes_[value] = results.sub_byte;
      if (vars_[value].node()->owner_opr()->id() >= first_new) vars_[value].rename(flat_.value_names[value]);
    }
  }

  std::vector<NamedVar> collect_outputs() const {
    if (flat_.outputs.empty()) fail("its graph has no outputs");
    std::vector<NamedVar> outputs;
    for (size_t i = 0; i < flat_.outputs.size(); ++i) {
      const Declaration& declared = description_.outputs[i];
      const SymbolVar var = vars_[flat_.outputs[i]];
      const ElementType computed{var.dtype(), sub_bytes_[flat_.outputs[i]]};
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
  /// By value. Empty handles are yet to be made, or depend on something that is missing.
  SymbolVarArray vars_;
  /// By value too, since one var may stand for values of two types: a cast from int4 to int8 changes nothing.
  std::vector<CodeType> sub_bytes_;
  MissingFeatures missing_;
  RealExtents real_extents_;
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
    peak = std::max(peak, description.parsed_bytes + kNodeBytes * flat.nodes.size());
    return GraphBuilder(graph, description, flat).build();
  });
}

}  // namespace inlay::onnx
