#include "inlay/rewrite/infer_and_fold.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>
#include <utility>

#include "fold_control.h"
#include "inlay/core/constant_memory.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/recurrence_op.h"
#include "inlay/rewrite/count_work.h"
#include "piecewise_folds.h"

namespace inlay::rewrite {
namespace {

// A result above this size is folded only if it is no larger than the constants that it comes from.
// Otherwise, as with a broadcast, computing it in each run takes less memory than keeping it.
constexpr size_t kAlwaysFoldedBytes = 64 << 10;
// Results up to this size are computed once and kept.
constexpr size_t kRememberedBytes = 1 << 10;
// A recipe with more operators is computed at once, which bounds its depth and its repeated work.
constexpr size_t kMaxRecipeLength = 64;
// The most bytes that one plan reads and writes to compute constants. A few nodes can ask for terabytes.
constexpr double kMaxPlanningCost = 128 << 20;
constexpr double kFlopsPerByte = 16;
// An operator that cannot be folded in pieces holds its operands whole, outside the announced memory. It is
// left to the run if one of them is larger than this and than the constants that it comes from.
constexpr size_t kMostUnannouncedBytes = 4 << 20;

// From 2-bit codes to float32.
constexpr size_t kMostWidening = 16;

size_t bytes_of(const Constant& constant) { return constant.layout().span().dist_byte(); }

Constant::Loader remembering(Constant::Loader loader) {
  struct Memory {
    std::mutex mutex;
    std::optional<HostTensorND> value;
  };
  return [loader = std::move(loader), memory = std::make_shared<Memory>()] {
    std::unique_lock lock(memory->mutex);
    if (memory->value) return *memory->value;
    // Unlocked, since the loader calls those of a whole recipe. Two threads at once compute equal values.
    lock.unlock();
    HostTensorND value = loader();
    lock.lock();
    return *(memory->value = std::move(value));
  };
}

/// Whether it may be the weights of an integer product, which must then be able to find its codes.
bool is_quantized(const Constant& constant) {
  const bool may_be_weights = constant.layout().ndim >= 2 && constant.layout().total_nr_elems() > 1;
  const std::optional<Encoding> encoding = may_be_weights ? stated_encoding(constant) : std::nullopt;
  return encoding && encoding->is_compact() && is_integer((*encoding)[Encoding::kCodes].type);
}

bool takes_any_rank(const OperatorPtr& op) {
  const auto* builtin = as<BuiltinOperator>(op);
  return !builtin || builtin->takes_any_rank() || as<CopyOp>(op);
}

class Folder final : Folding {
 public:
  Folder(Program program, ShapeChoice shapes, const Backend& cpu, WeightCache& cache, size_t& body_nodes)
      : program_(std::move(program)),
        shapes_(std::move(shapes)),
        cpu_(cpu),
        cache_(cache),
        body_nodes_(body_nodes) {
    note_new_values();
    // A body is folded again for other shapes.
    program_.requirements.clear();
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      Dims& shape = program_.values[program_.inputs[i].value].type.shape;
      shape = shapes_.inputs[i];
      shorten(shape);
    }
  }

  Program run() && {
    std::vector<Node> nodes = std::exchange(program_.nodes, {});
    program_.nodes.reserve(nodes.size());
    add(std::move(nodes));
    return std::move(program_);
  }

 private:
  Program& program() override { return program_; }
  const ShapeChoice& shapes() const override { return shapes_; }
  size_t& body_nodes() override { return body_nodes_; }
  bool is_source(ValueId id) const override { return id < facts_.size() && facts_[id].is_source; }
  void redirect(ValueId from, ValueId to) override { redirected_[from] = to; }

  ValueId redirected(ValueId id) const override {
    const auto entry = redirected_.find(id);
    return entry == redirected_.end() ? id : entry->second;
  }

  Program fold_body(Program body, const ShapeChoice& shapes) override {
    body.cpu = program_.cpu;
    return Folder(std::move(body), shapes, cpu_, cache_, body_nodes_).run();
  }

  void roll_back(const Mark& mark) override {
    for (const Requirement& requirement : std::span(program_.requirements).subspan(mark.requirements))
      required_.erase(key_of(requirement));
    program_.requirements.resize(mark.requirements);
    program_.nodes.resize(mark.nodes);
    program_.values.resize(mark.values);
    facts_.resize(std::min(facts_.size(), mark.values));
    std::erase_if(redirected_, [&](const auto& entry) { return entry.first >= mark.values; });
  }

  void add(std::vector<Node> nodes) override {
    note_new_values();
    note_uses(nodes);
    for (Node& node : nodes) {
      for (ValueId& input : node.inputs) input = redirected(input);
      if (as<opr::ControlOp>(node.op)) {
        fold_control(*this, std::move(node));
        continue;
      }
      if (!as<InputSource>(node.op)) infer(node);
      if (node.op->traits().pure) derive_constants(node);
      if (is_worth_replacing(node)) {
        for (const ValueId output : node.outputs) program_.nodes.push_back(source_for(output, node));
      } else {
        program_.nodes.push_back(std::move(node));
      }
    }
  }

  void note_new_values() {
    for (size_t id = facts_.size(); id < program_.values.size(); ++id)
      facts_.push_back({.built_rank = program_.values[id].type.rank()});
  }

  void note_uses(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      const auto* host = as<opr::EpilogueHost>(node.op);
      for (size_t i = 0; host && i < node.inputs.size(); ++i)
        facts_[node.inputs[i]].is_weight |= host->is_weight(i);
      if (as<opr::RecurrenceOp>(node.op)) facts_[node.inputs[opr::RecurrenceOp::kWeights]].is_weight = true;
      const auto* gather = as<opr::GatherOp>(node.op);
      if (gather && gather->picking().form == opr::Picking::Form::kSlices &&
          gather->picking().first_axis == 0)
        facts_[node.inputs[0]].is_table = true;
    }
  }

  using RequirementKey = std::tuple<Requirement::Relation, std::string, std::string>;

  static RequirementKey key_of(const Requirement& requirement) {
    return {requirement.relation, requirement.left.to_string(), requirement.right.to_string()};
  }

  struct Facts {
    /// The rank that the value's readers were built for.
    size_t built_rank = 0;
    /// Whether a node without inputs gives it as a constant.
    bool is_source = false;
    bool is_weight = false;
    /// Whether a lookup reads its rows, which it can do in an encoding.
    bool is_table = false;
    /// For a constant: the bytes of the stored constants behind it, and the operators in its recipe.
    size_t source_bytes = 0;
    size_t recipe_length = 0;
    /// What reading some of its elements costs, in bytes: once, and for each.
    double cost = 0;
    double element_cost = 0;
    /// Its operator refers to a symbol, so that it is no function of its inputs alone.
    bool names_symbol = false;
    CompNode preferred;
  };

  void check_ranks(const Node& node) const {
    for (const ValueId id : node.inputs) {
      const Value& input = program_.values[id];
      if (input.type.rank() == facts_[id].built_rank || takes_any_rank(node.op)) continue;
      fail("{} '{}' was built for rank {}, but '{}' now has the shape {}", node.op->name(), node.name,
           facts_[id].built_rank, input.name, to_string(input.type.shape));
    }
  }

  void infer(const Node& node) {
    check_ranks(node);
    const VarTypes inputs = program_.types_of(node.inputs);
    Inferred inferred = infer_outputs(*node.op, inputs, node.name);
    for (Requirement& requirement : inferred.requirements) {
      if (required_.insert(key_of(requirement)).second)
        program_.requirements.push_back(std::move(requirement));
    }
    const auto* custom = as<CustomOperator>(node.op);
    const auto* source = as<ConstantSource>(node.op);
    const bool may_name_symbols = custom || as<DimValuesOp>(node.op);
    const auto is_symbolic = [](const VarType& type) { return !all_constant(type.shape); };
    const bool names_symbol = custom && (std::ranges::any_of(inferred.outputs, is_symbolic) ||
                                         !custom->workspace_bytes(inputs).is_constant());
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      VarType& type = program_.values[node.outputs[i]].type;
      Facts& facts = facts_[node.outputs[i]];
      type = std::move(inferred.outputs.at(i));
      facts.names_symbol = names_symbol;
      if (may_name_symbols) type.shape = shapes_.resolve(type.shape);
      if (may_name_symbols && type.values) type.values = shapes_.resolve(*type.values);
      if (source) {
        facts.is_source = true;
        facts.source_bytes = bytes_of(*type.constant);
        facts.element_cost = static_cast<double>(type.dtype.size());
        facts.preferred = source->preferred_comp_node();
      }
    }
  }

  ConstantPtr constant_of_values(const VarType& type) {
    return cache_.get<Constant>("values " + type.to_string() + to_string(*type.values), [&] {
      std::vector<int64_t> numbers;
      for (const Dim& value : *type.values) numbers.push_back(value.value());
      return std::make_shared<const Constant>(
          make_integer_tensor(numbers, evaluate_shape(type.shape), type.dtype));
    });
  }

  ConstantPtr recipe_for(const Node& node, size_t output, const ConstantPtr& piecewise, bool compute_now) {
    std::string key = "fold " + std::to_string(output) + identity_of(*node.op);
    std::vector<ConstantPtr> inputs;
    for (const ValueId input : node.inputs) {
      inputs.push_back(program_.values[input].type.constant);
      key += " " + std::to_string(inputs.back()->id());
    }
    return cache_.get<Constant>(key, [&] {
      if (piecewise && !compute_now && (bytes_of(*piecewise) > kRememberedBytes || is_quantized(*piecewise)))
        return piecewise;
      Constant::Loader loader = [op = node.op, inputs, piecewise, &cpu = cpu_, output] {
        return piecewise ? piecewise->load() : evaluate(op, inputs, cpu)[output];
      };
      if (compute_now) return std::make_shared<const Constant>(loader());
      const VarType& type = program_.values[node.outputs[output]].type;
      const TensorLayout layout(evaluate_shape(type.shape), type.dtype);
      if (layout.span().dist_byte() <= kRememberedBytes) loader = remembering(std::move(loader));
      return std::make_shared<const Constant>(type.dtype, layout, DerivedLoader{inputs, std::move(loader)});
    });
  }

  void derive_constants(const Node& node) {
    Facts derived{.recipe_length = 1};
    if (node.op->traits().outputs_on_host) derived.preferred = CompNode::default_cpu();
    bool has_constant_inputs = !node.inputs.empty();
    for (const ValueId input : node.inputs) {
      has_constant_inputs = has_constant_inputs && program_.values[input].type.constant;
      derived.source_bytes = std::max(derived.source_bytes, facts_[input].source_bytes);
      derived.recipe_length += facts_[input].recipe_length;
      derived.cost += facts_[input].cost;
      derived.element_cost += facts_[input].element_cost;
      if (!derived.preferred.valid()) derived.preferred = facts_[input].preferred;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      VarType& type = program_.values[node.outputs[i]].type;
      Facts& facts = facts_[node.outputs[i]];
      facts.preferred = derived.preferred;
      if (type.values && all_constant(*type.values)) {
        type.constant = constant_of_values(type);
      } else if (has_constant_inputs && all_constant(type.shape) && type.alignment == 1 &&
                 !facts.names_symbol) {
        fold(node, i, derived);
        if (type.constant && is_too_sparse_to_pack(*type.constant, facts)) type.constant = nullptr;
      }
    }
  }

  double own_cost(const Node& node) const {
    const Work work = count_work(program_, node);
    if (!work.bytes.is_constant() || !work.flops.is_constant()) return HUGE_VAL;
    return static_cast<double>(work.bytes.value()) + static_cast<double>(work.flops.value()) / kFlopsPerByte;
  }

  /// Of computing the node's operands whole, and then the node. Absent if an operand is too large for that.
  std::optional<double> cost_when_whole(const Node& node) const {
    double cost = own_cost(node);
    for (const ValueId id : node.inputs) {
      const Constant& operand = *program_.values[id].type.constant;
      if (bytes_of(operand) > std::max(kMostUnannouncedBytes, facts_[id].source_bytes)) return std::nullopt;
      cost +=
          facts_[id].cost + facts_[id].element_cost * static_cast<double>(operand.layout().total_nr_elems());
    }
    return cost;
  }

  /// Does nothing if planning might load the result and cannot afford to. The run then computes it.
  void fold(const Node& node, size_t output, const Facts& derived) {
    VarType& type = program_.values[node.outputs[output]].type;
    const ConstantPtr piecewise = fold_piecewise(program_, node);
    const std::optional<double> once = piecewise ? derived.cost : cost_when_whole(node);
    if (!once) return;
    double cost = *once;
    double element_cost = static_cast<double>(type.dtype.size()) + (piecewise ? derived.element_cost : 0);
    const int64_t elements = product(type.shape).value();
    const bool compute_now = derived.recipe_length > kMaxRecipeLength;
    if (compute_now || elements <= static_cast<int64_t>(VarType::kMaxValues)) {
      const double total = cost + element_cost * static_cast<double>(elements);
      if (spent_ + total > kMaxPlanningCost) return;
      spent_ += total;
      cost = element_cost = 0;
    }
    type = type_of_constant(recipe_for(node, output, piecewise, compute_now));
    Facts& facts = facts_[node.outputs[output]];
    facts.source_bytes = derived.source_bytes;
    facts.recipe_length = compute_now ? 0 : derived.recipe_length;
    facts.cost = cost;
    facts.element_cost = element_cost;
  }

  /// A weight that cannot be read in pieces stays in memory under any limit, so one that is mostly padding is
  /// left to the run.
  static bool is_too_sparse_to_pack(const Constant& constant, const Facts& facts) {
    return facts.is_weight && !is_read_in_pieces(constant) &&
           bytes_of(constant) > std::max(kAlwaysFoldedBytes, kMostWidening * facts.source_bytes);
  }

  bool is_worth_replacing(const Node& node) const {
    if (!node.op->traits().pure) return false;
    bool is_small = true;
    bool is_weight = false;
    for (const ValueId output : node.outputs) {
      const VarType& type = program_.values[output].type;
      if (!type.has_known_value()) return false;
      const size_t most = std::max(kAlwaysFoldedBytes, facts_[output].source_bytes);
      is_small = is_small && (!type.constant || bytes_of(*type.constant) <= most);
      is_weight = is_weight || facts_[output].is_weight;
      if (!is_small && facts_[output].is_table && type.constant && type.rank() == 2 &&
          type.dtype.is_float()) {
        const std::optional<Encoding> encoding = stated_encoding(*type.constant);
        is_weight = is_weight || (encoding && encoding->is_compact());
      }
    }
    return is_small || is_weight;
  }

  Node source_for(ValueId id, Node node) {
    Value& value = program_.values[id];
    facts_[id].is_source = value.type.constant != nullptr;
    if (value.type.constant) {
      node.op = std::make_shared<const ConstantSource>(value.type.constant, facts_[id].preferred);
    } else {
      node.op = std::make_shared<const DimValuesOp>(value.type);
    }
    node.inputs.clear();
    node.outputs = {id};
    // The operator that was to supply the memory is gone.
    const auto remaining =
        static_cast<uint32_t>(value.flags) & ~static_cast<uint32_t>(VarFlag::NO_SYS_MEM_ALLOC);
    value.flags = static_cast<VarFlag>(remaining) | node.op->output_flags(0);
    return node;
  }

  Program program_;
  ShapeChoice shapes_;
  const Backend& cpu_;
  WeightCache& cache_;
  size_t& body_nodes_;
  std::vector<Facts> facts_;
  std::unordered_map<ValueId, ValueId> redirected_;
  double spent_ = 0;
  std::set<RequirementKey> required_;
};

}  // namespace

Dims ShapeChoice::resolve(Dims dims) const {
  for (Dim& dim : dims) {
    dim = substitute(dim, [&](const std::string& name) {
      const auto meaning = symbols.find(name);
      return meaning == symbols.end() ? Dim::symbol(name) : meaning->second;
    });
  }
  return dims;
}

ShapeChoice ShapeChoice::with_free_symbols() const {
  std::set<std::string> names;
  for (const Dims& shape : inputs) {
    for (const Dim& extent : shape) collect_symbols(extent, names);
  }
  ShapeChoice listed = *this;
  for (const std::string& name : names) listed.symbols.try_emplace(name, Dim::symbol(name));
  return listed;
}

Program infer_and_fold(Program program, const ShapeChoice& shapes, const Backend& cpu, WeightCache& cache) {
  size_t body_nodes = 0;
  return Folder(std::move(program), shapes.with_free_symbols(), cpu, cache, body_nodes).run();
}

}  // namespace inlay::rewrite
