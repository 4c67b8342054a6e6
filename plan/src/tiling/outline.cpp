#include "outline.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "loop.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

class Outliner {
 public:
  Outliner(const Sketch& sketch, const Stretch& stretch)
      : sketch_(sketch), stretch_(stretch), marks_(stretch.end - stretch.first) {}

  Outline run() && {
    for (size_t step = stretch_.end; step-- > stretch_.first;) mark(step);
    for (size_t step = stretch_.first; step < stretch_.end; ++step) place(step);
    int64_t common = 0;
    for (const Stage& stage : outline_.stages) common = std::gcd(common, stage.unit / stage.alignment);
    for (Stage& stage : outline_.stages) stage.unit /= common;
    return std::move(outline_);
  }

 private:
  struct Mark {
    bool is_before = false;
    bool is_inside = false;
    bool is_read_inside = false;
    bool is_read_after = false;
    std::optional<size_t> stage;
    /// Whether its result has the strides under which the sketch tried the reshapes of it.
    bool has_sketched_strides = false;
  };

  Mark* mark_of_maker(ValueId id) {
    const size_t maker = sketch_.tensors[id].maker;
    return maker >= stretch_.first && maker < stretch_.end ? &marks_[maker - stretch_.first] : nullptr;
  }

  // Its readers have been marked.
  void mark(size_t index) {
    const Sketch::Step& step = sketch_.steps[index];
    const Node& node = sketch_.program.nodes[index];
    Mark& own = marks_[index - stretch_.first];
    own.is_before |= step.has_side_effects;
    own.is_inside =
        !own.is_before && sketch_.cut_on(index, stretch_.track) && (!step.is_view || own.is_read_inside);
    if (own.is_inside) {
      const ValueId output = node.outputs[0];
      const std::vector<size_t>& readers = sketch_.tensors[output].readers;
      own.is_read_after |= readers.empty() || readers.back() >= stretch_.end ||
                           !may_be_fused_away(sketch_.program.values[output]);
    }
    for (const ValueId id : step.reads) {
      Mark* const maker = mark_of_maker(id);
      if (!maker) continue;
      maker->is_before |= own.is_before || (own.is_inside && !sketch_.streams(index, id, stretch_.track));
      maker->is_read_inside |= own.is_inside;
      maker->is_read_after |= !own.is_inside || (step.is_view && own.is_read_after);
    }
  }

  void place(size_t index) {
    const Sketch::Step& step = sketch_.steps[index];
    Mark& own = marks_[index - stretch_.first];
    if (own.is_inside && step.is_view) {
      const Mark* const maker = mark_of_maker(step.reads[0]);
      own.is_before = !maker || !maker->stage;
    }
    if (own.is_before) return outline_.before.push_back(index);
    if (!own.is_inside || (step.is_view && own.is_read_after)) outline_.after.push_back(index);
    if (!own.is_inside) return;
    outline_.inside.push_back(index);
    outline_.stages.push_back(make_stage(index, own));
    own.stage = outline_.stages.size() - 1;
  }

  Result find_result(size_t index, const Sketch::Cut& cut, Mark& own) {
    const Sketch::Step& step = sketch_.steps[index];
    if (!std::holds_alternative<size_t>(cut.split.along)) return Result::kCombined;
    if (!step.is_view) {
      // A whole result may become a part of a concat, with other strides.
      own.has_sketched_strides = !own.is_read_after;
      return own.is_read_after ? Result::kWhole : Result::kLineBuffer;
    }
    own.has_sketched_strides = mark_of_maker(step.reads[0])->has_sketched_strides;
    return own.has_sketched_strides || std::holds_alternative<AxisView>(*step.forwarding.view)
               ? Result::kView
               : Result::kLineBuffer;
  }

  Stage make_stage(size_t index, Mark& own) {
    const Sketch::Step& step = sketch_.steps[index];
    const Node& node = sketch_.program.nodes[index];
    const Sketch::Cut& cut = *sketch_.cut_on(index, stretch_.track);
    const auto bytes_of = [&](ValueId id) { return static_cast<int64_t>(sketch_.tensors[id].bytes); };
    Stage stage{.result = find_result(index, cut, own),
                .extent = cut.extent,
                .unit = cut.unit,
                .alignment = cut.alignment};
    stage.row_bytes = bytes_of(rows_of(node, cut.split).first) / cut.extent;
    stage.scratch_row_bytes = static_cast<int64_t>(step.scratch_bytes) / cut.extent;
    if (const auto* const how = std::get_if<Split::Combine>(&cut.split.along)) {
      stage.scratch_bytes = bytes_of(node.outputs[0]);
      if (*how != Split::Combine::kMax && *how != Split::Combine::kMin)
        stage.rounded_bytes = stage.scratch_bytes;
    } else if (!step.writes_any_strides) {
      stage.scratch_row_bytes += stage.row_bytes;
    }
    stage.operands.reserve(node.inputs.size());
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const ValueId id = node.inputs[input];
      Stage::Operand& operand = stage.operands.emplace_back(std::nullopt, cut.split.windows[input], id);
      if (!operand.window) continue;
      if (const Mark* const maker = mark_of_maker(id)) operand.maker = maker->stage;
      operand.may_be_overwritten =
          std::ranges::count(step.forwarding.overwrites, input, &MayOverwrite::input) > 0;
      if (node.op->accepts_strides(input)) continue;
      const int64_t halo = (operand.window->last - operand.window->first) / operand.window->step;
      stage.scratch_row_bytes += bytes_of(id) / cut.extent;
      stage.scratch_bytes += bytes_of(id) / cut.extent * std::min(halo, cut.extent);
    }
    return stage;
  }

  const Sketch& sketch_;
  Stretch stretch_;
  std::vector<Mark> marks_;
  Outline outline_;
};

}  // namespace

Outline make_outline(const Sketch& sketch, const Stretch& stretch) { return Outliner(sketch, stretch).run(); }

std::vector<Overwrite> find_overwrites(const Sketch& sketch, const Stretch& stretch, const Outline& outline) {
  std::set<ValueId> inputs;
  for (const Stage& stage : outline.stages) {
    for (const Stage::Operand& operand : stage.operands) {
      if (!operand.maker && operand.window && !sketch.program.values[operand.value].type.constant)
        inputs.insert(operand.value);
    }
  }
  std::vector<Overwrite> found;
  for (size_t stage = 0; stage < outline.stages.size(); ++stage) {
    if (outline.stages[stage].result != Result::kWhole) continue;
    const size_t step = outline.inside[stage];
    const VarType& result = sketch.program.values[sketch.program.nodes[step].outputs[0]].type;
    for (const ValueId id : inputs) {
      const VarType& type = sketch.program.values[id].type;
      if (type.dtype == result.dtype && type.shape == result.shape)
        found.push_back({stage, id, std::get<size_t>(sketch.cut_on(step, stretch.track)->split.along)});
    }
  }
  return found;
}

}  // namespace inlay::plan
