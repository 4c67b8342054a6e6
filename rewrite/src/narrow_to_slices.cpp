// From the last node to the first, each says which parts of its inputs it needs for the part of its output
// that is wanted. Then, from the first to the last, those that can be narrowed are replaced.

#include "inlay/rewrite/narrow_to_slices.h"

#include <algorithm>
#include <map>

#include "editor.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/rewrite/constant_parts.h"
#include "narrowing.h"

namespace inlay::rewrite {
namespace {

/// By the index of the node.
using Narrowings = std::map<size_t, Narrowing>;

bool covers(const Span& outer, const Span& inner) {
  return outer == inner ||
         (provably_at_least(inner.start, outer.start) && provably_at_least(outer.end(), inner.end()));
}

Span joined(const Span& a, const Span& b, const Dim& extent) {
  if (covers(a, b)) return a;
  if (covers(b, a)) return b;
  if (!all_constant(Dims{a.start, a.count, b.start, b.count}) || a.count == 0 || b.count == 0)
    return {0, extent};
  const Dim start = min(a.start, b.start);
  return {start, max(a.end(), b.end()) - start};
}

class DemandFinder {
 public:
  explicit DemandFinder(const Program& program) : program_(program), is_whole_(program.values.size()) {}

  Narrowings run() && {
    for (size_t index = program_.nodes.size(); index-- > 0;) {
      const Node& node = program_.nodes[index];
      std::optional<Narrowing> narrowing = narrow(node);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (program_.needs(node, i)) want(node.inputs[i], narrowing ? &narrowing->inputs[i] : nullptr);
      }
      if (narrowing) narrowings_.emplace(index, *std::move(narrowing));
    }
    return std::move(narrowings_);
  }

 private:
  std::optional<Narrowing> narrow(const Node& node) const {
    if (node.outputs.size() != 1 || node.inputs.empty()) return std::nullopt;
    const ValueId id = node.outputs[0];
    const Value& output = program_.values[id];
    const auto part = parts_.find(id);
    if (part != parts_.end() && !is_whole_[id] && may_be_fused_away(output))
      return narrow_node(program_, node, part->second);
    // Most nodes come here, and only a view that drops elements can start a narrowing.
    const std::optional<View> view = program_.is_late(node) ? std::nullopt : program_.forwarding(node).view;
    if (!view || !std::holds_alternative<AxisView>(*view)) return std::nullopt;
    return narrow_node(program_, node, whole_part(output.type.shape));
  }

  /// Null stands for the whole.
  void want(ValueId id, const Part* part) {
    const Dims& shape = program_.values[id].type.shape;
    if (!part || *part == whole_part(shape)) is_whole_[id] = true;
    if (is_whole_[id]) return;
    const auto [entry, is_new] = parts_.try_emplace(id, *part);
    for (size_t axis = 0; !is_new && axis < shape.size(); ++axis)
      entry->second[axis] = joined(entry->second[axis], (*part)[axis], shape[axis]);
  }

  const Program& program_;
  std::vector<bool> is_whole_;
  std::map<ValueId, Part> parts_;
  Narrowings narrowings_;
};

class Narrower {
 public:
  Narrower(const Program& program, WeightCache& cache) : editor_(program), cache_(cache) {}

  std::optional<Program> run(const Narrowings& narrowings, const KernelTest& has_kernel) && {
    const size_t first_new = editor_.program().values.size();
    for (const auto& [index, narrowing] : narrowings) {
      const Node& node = editor_.program().nodes[index];
      // A view of a whole tensor costs nothing, and stays.
      if (!narrowing.op && !stand_ins_.contains(node.inputs[0])) continue;
      const ValueId output = node.outputs[0];
      const ValueId made = narrowing.op ? add_operator(node, narrowing) : add_view(node, narrowing);
      if (!narrowing.op && narrowing.output == whole_part(editor_.shape(output))) {
        editor_.replace_by_maker(node, made);
      } else {
        editor_.copy_order(made, output);
        stand_ins_.emplace(output, StandIn{made, narrowing.output});
      }
    }
    for (ValueId id = first_new; id < editor_.program().values.size(); ++id) {
      if (!has_kernel(editor_.program(), editor_.maker(id))) return std::nullopt;
    }
    return std::move(editor_).finish();
  }

 private:
  /// A value that holds a part of another.
  struct StandIn {
    ValueId value;
    Part part;
  };

  StandIn held(ValueId id) const {
    const auto found = stand_ins_.find(id);
    return found == stand_ins_.end() ? StandIn{id, whole_part(editor_.shape(id))} : found->second;
  }

  ValueId crop(ValueId id, const Part& part, const Node& place) {
    const StandIn source = held(id);
    Dims starts;
    for (size_t axis = 0; axis < part.size(); ++axis)
      starts.push_back(part[axis].start - source.part[axis].start);
    return editor_.cropped(source.value, starts, shape_of(part), place);
  }

  ValueId crop_weight(ValueId id, const Part& part, const Node& place) {
    const Dims shape = editor_.shape(id);
    if (shape == shape_of(part)) return id;
    ConstantPtr weight = editor_.program().values[id].type.constant;
    for (size_t axis = 0; axis < part.size(); ++axis) {
      const auto& [start, count] = part[axis];
      if (count != shape[axis]) weight = part_of(weight, axis, {start.value(), {{count.value()}}}, cache_);
    }
    return editor_.add_constant(weight, place);
  }

  ValueId add_operator(const Node& node, const Narrowing& narrowing) {
    std::vector<ValueId> inputs = node.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!editor_.program().needs(node, i)) continue;
      inputs[i] = is_constant_weight(editor_.program(), node, i)
                      ? crop_weight(inputs[i], narrowing.inputs[i], node)
                      : crop(inputs[i], narrowing.inputs[i], node);
    }
    return editor_.add(narrowing.op, inputs, {editor_.dtype(node.outputs[0]), shape_of(narrowing.output)},
                       node);
  }

  ValueId add_view(const Node& node, const Narrowing& narrowing) {
    View view = editor_.view_of(node).value();
    const Dims shape = shape_of(narrowing.output);
    auto* const selection = std::get_if<AxisView>(&view);
    if (!selection)
      return editor_.add_view("reshape", view, crop(node.inputs[0], narrowing.inputs[0], node), shape, node);
    const StandIn source = held(node.inputs[0]);
    for (size_t axis = 0; axis < selection->axes.size(); ++axis) {
      auto& [output_axis, start, step] = selection->axes[axis];
      start =
          start - source.part[axis].start + (output_axis ? step * narrowing.output[*output_axis].start : 0);
    }
    return editor_.add_view("slice", view, source.value, shape, node);
  }

  Editor editor_;
  WeightCache& cache_;
  std::map<ValueId, StandIn> stand_ins_;
};

}  // namespace

std::optional<Program> narrow_to_slices(const Program& program, const KernelTest& has_kernel,
                                        WeightCache& cache) {
  const Narrowings narrowings = DemandFinder(program).run();
  if (std::ranges::none_of(narrowings, [](const auto& entry) { return entry.second.op != nullptr; }))
    return std::nullopt;
  return Narrower(program, cache).run(narrowings, has_kernel);
}

}  // namespace inlay::rewrite
