#include "inlay/opr/split.h"

#include <utility>

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "operator_kind.h"
#include "view_op.h"

namespace inlay {
namespace {

// One part. Inputs: the data, and then the size of every part if the options hold a partition.
class PartOp final : public opr::ViewOp {
 public:
  PartOp(const Split::Options& options, size_t part)
      : axis_(options.axis), count_(options.nr_part), part_(part), callback_(options.callback) {}
  std::string_view name() const override { return "split"; }
  bool takes_any_rank() const override { return true; }
  std::optional<std::string> parameters() const override {
    return callback_ ? std::nullopt : ViewOp::parameters();
  }
  bool can_be_saved() const override { return !callback_; }
  void visit_fields(Fields& fields) override {
    fields("axis", axis_);
    fields("part", part_);
    fields("count", count_);
  }

  VarTypes infer(InferContext& context) const override {
    if (part_ >= count_) fail("there is no part {} among {}", part_, count_);
    if (context.inputs().size() != 1) expect_input_count(context, count_ + 1, count_ + 1);
    Dims shape = context.input(0).shape;
    Dim& extent = shape[normalize_axis(axis_, shape.size())];
    const Dims ends = boundaries(context.inputs(), extent);
    for (size_t i = 0; !is_average(context.inputs()) && i < count_; ++i) {
      context.require_at_least(ends[i + 1], ends[i], "the end of each part");
    }
    context.require_equal(ends.back(), extent, "the sum of the sizes and the split extent");
    extent = ends[part_ + 1] - ends[part_];
    return {{context.input(0).dtype, shape}};
  }

 private:
  View view(std::span<const VarType> inputs, const VarType& output) const override {
    AxisView part;
    for (size_t axis = 0; axis < output.rank(); ++axis) part.axes.push_back({.output_axis = axis});
    const size_t axis = normalize_axis(axis_, output.rank());
    part.axes[axis].start = boundaries(inputs, inputs[0].shape[axis])[part_];
    return part;
  }

  bool is_average(std::span<const VarType> inputs) const { return !callback_ && inputs.size() == 1; }

  /// Part `i` is [boundaries[i], boundaries[i + 1]).
  Dims boundaries(std::span<const VarType> inputs, const Dim& extent) const {
    Dims ends{0};
    if (is_average(inputs)) {
      const Dim each = floor_div(extent, count_);
      for (size_t i = 1; i < count_; ++i) ends.push_back(each * i + min(extent - each * count_, i));
      ends.push_back(extent);
    } else {
      for (const Dim& size : given_sizes(inputs, extent)) ends.push_back(ends.back() + size);
    }
    return ends;
  }

  Dims given_sizes(std::span<const VarType> inputs, const Dim& extent) const {
    Dims sizes;
    for (const VarType& size : inputs.subspan(1)) sizes.push_back(opr::scalar_operand(size, "a part's size"));
    if (!callback_) return sizes;
    if (!extent.is_constant()) return Dims(count_, Dim::unknown());
    for (const size_t size : callback_(static_cast<size_t>(extent.value()))) sizes.emplace_back(size);
    if (sizes.size() != count_) fail("the callback gave {} sizes for {} parts", sizes.size(), count_);
    return sizes;
  }

  int axis_;
  size_t count_;
  size_t part_;
  Split::Options::callback_t callback_;
};

void check_options(SymbolVar input, const Split::Options& options, const OperatorNodeConfig& config) {
  const std::string type = input.type().to_string();
  if (options.nr_part == 0) fail("split of {}: it needs at least one part", type);
  if (!options.partition.empty() && (options.callback || options.partition.size() != options.nr_part)) {
    fail("split of {}: a partition must have one size for each of the {} parts, and no callback", type,
         options.nr_part);
  }
  const size_t comp_nodes = config.comp_node_arr().size();
  if (comp_nodes != 0 && comp_nodes != options.nr_part) {
    fail("split of {}: {} comp nodes were given for {} parts", type, comp_nodes, options.nr_part);
  }
}

}  // namespace

opr::OperatorKinds opr::split_kinds() { return {OperatorKind::of<PartOp>("partition", Split::Options(), 0)}; }

Split::Options Split::Options::make_average(int axis, size_t nr_part) { return {axis, nr_part}; }

Split::Options Split::Options::make_partition(int axis, const SymbolVarArray& partition) {
  return {axis, partition.size(), partition};
}

Split::Options Split::Options::make_partition(SymbolVar input, int axis,
                                              const std::vector<size_t>& partition) {
  SymbolVarArray sizes;
  for (const size_t size : partition) sizes.push_back(input.make_scalar(size));
  return make_partition(axis, sizes);
}

Split::Options Split::Options::make_callback(int axis, size_t nr_part, callback_t callback) {
  if (!callback) fail("split was given an empty callback");
  return {.axis = axis, .nr_part = nr_part, .callback = std::move(callback)};
}

SymbolVarArray Split::make(SymbolVar input, const Options& options) { return make(input, options, {}); }

SymbolVarArray Split::make(SymbolVar input, const Options& options, const OperatorNodeConfig& config) {
  check_options(input, options, config);
  SymbolVarArray inputs{input};
  inputs.insert(inputs.end(), options.partition.begin(), options.partition.end());
  SymbolVarArray parts;
  for (size_t i = 0; i < options.nr_part; ++i) {
    const CompNode target = config.comp_node_arr().empty() ? config.comp_node() : config.comp_node_arr()[i];
    const OperatorNodeConfig own(config.name().empty() ? "" : fmt::format("{}:{}", config.name(), i), target);
    const bool moves = target.valid() && target != input.node()->comp_node();
    const SymbolVar part = opr::make_var<PartOp>(inputs, moves ? OperatorNodeConfig() : own, options, i);
    parts.push_back(moves ? opr::Copy::make(part, own) : part);
  }
  return parts;
}

}  // namespace inlay
