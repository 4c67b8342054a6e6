// Views that keep every element: reshaping, broadcasting and reordering axes.

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/make.h"
#include "inlay/opr/views.h"
#include "operator_kind.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

// Equal extents cancel first, which keeps the expression simple and gives empty tensors their answer.
Dim missing_extent(InferContext& context, Dims old_extents, const Dims& other_extents) {
  Dim divisor = 1;
  for (const Dim& extent : other_extents) {
    const auto match = std::ranges::find(old_extents, extent);
    if (match == old_extents.end()) {
      divisor = divisor * extent;
    } else {
      old_extents.erase(match);
    }
  }
  // At 0 other extents cancel, so that size gets a plan of its own.
  if (!divisor.is_constant()) context.require_at_least(divisor, 1, "the product of the given extents");
  return divisor == 0 ? Dim(0) : floor_div(product(old_extents), divisor);
}

// A symbolic entry may be 0 or -1 in some runs, and then stands for another extent. An expression that said
// so would hide which extents are equal, and cost real models their views. So the entry is taken as written,
// under a requirement: the sizes that break it get a plan of their own.
Dim symbolic_extent(InferContext& context, const Dim& entry, size_t axis, bool zero_keeps_extent) {
  if (provably_at_least(-1, entry)) return Dim::unknown();
  if (!zero_keeps_extent) return entry;
  const Dims& input = context.input(0).shape;
  const Dim kept = axis < input.size() ? input[axis] : 1;
  if (axis < input.size() && all_constant(input) && provably_at_least(entry, 0))
    return entry + kept * inlay::max(1 - entry, 0);
  if (entry != kept)
    context.require_at_least(entry, inlay::min(kept, 1), fmt::format("entry {} of the shape", axis));
  return entry;
}

/// Whether the element counts always differ, unless a symbolic entry is 0 or -1.
bool fits_only_by_special_entries(const Dims& input, const Dims& shape) {
  const auto is_plain = [](const Dim& entry) { return entry.is_constant() || provably_at_least(entry, 1); };
  if (std::ranges::all_of(shape, is_plain)) return false;
  const Dim excess = product(shape) - product(input);
  return excess.is_constant() && excess != 0;
}

class ReshapeOp final : public ViewOp {
 public:
  explicit ReshapeOp(const Reshape::Param& param) : param_(param) {}
  std::string_view name() const override { return "reshape"; }
  bool takes_any_rank() const override { return true; }
  void visit_fields(Fields& fields) override {
    fields("axis", param_.axis);
    fields("zero_keeps_extent", param_.zero_keeps_extent);
  }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 2, 2);
    const VarType& input = context.input(0);
    const Dims asked = integer_operand(context.input(1), "the shape");
    Dims shape = asked;
    if (param_.axis) shape[normalize_axis(*param_.axis, shape.size())] = -1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].is_constant()) {
        shape[axis] = symbolic_extent(context, shape[axis], axis, param_.zero_keeps_extent);
        continue;
      }
      if (shape[axis] != 0 || !param_.zero_keeps_extent) continue;
      if (axis >= input.rank())
        fail("the shape {} keeps axis {}, which the input lacks", to_string(asked), axis);
      shape[axis] = input.shape[axis];
    }
    if (std::ranges::count(shape, Dim(-1)) > 1) fail("the shape {} has more than one -1", to_string(asked));
    if (const auto open = std::ranges::find(shape, Dim(-1)); open != shape.end()) {
      Dims others = shape;
      others.erase(others.begin() + (open - shape.begin()));
      *open = any_unknown(others) ? Dim::unknown() : missing_extent(context, input.shape, others);
    }
    if (all_constant(shape) && all_constant(input.shape) && product(shape) != product(input.shape)) {
      fail("it cannot take the shape {}", to_string(asked));
    }
    if (fits_only_by_special_entries(input.shape, shape)) std::ranges::fill(shape, Dim::unknown());
    return {{input.dtype, shape}};
  }

 private:
  Reshape::Param param_;
};

class SqueezeOp final : public ViewOp {
 public:
  std::string_view name() const override { return "squeeze"; }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 2, 2);
    const VarType& input = context.input(0);
    const std::optional<std::vector<size_t>> axes = axes_operand(context.input(1), input.rank());
    if (!axes) {
      const size_t rank = input.rank() - integer_operand(context.input(1), "the axes").size();
      return {{input.dtype, Dims(rank, Dim::unknown())}};
    }
    Dims shape;
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      if (std::ranges::count(*axes, axis) == 0) {
        shape.push_back(input.shape[axis]);
      } else {
        context.require_equal(input.shape[axis], 1, "the extent of a dropped axis and 1");
      }
    }
    return {{input.dtype, shape}};
  }
};

class UnsqueezeOp final : public ViewOp {
 public:
  std::string_view name() const override { return "unsqueeze"; }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 2, 2);
    const VarType& input = context.input(0);
    const size_t rank = input.rank() + integer_operand(context.input(1), "the axes").size();
    std::optional<std::vector<size_t>> axes = axes_operand(context.input(1), rank);
    if (!axes) return {{input.dtype, Dims(rank, Dim::unknown())}};
    std::ranges::sort(*axes);
    Dims shape = input.shape;
    for (const size_t axis : *axes) shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1);
    return {{input.dtype, shape}};
  }
};

class BroadcastOp final : public ViewOp {
 public:
  std::string_view name() const override { return "broadcast"; }
  bool takes_any_rank() const override { return true; }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 2, 2);
    const Dims target = integer_operand(context.input(1), "the shape");
    for (const Dim& extent : target) context.require_at_least(extent, 0, "an extent of the shape");
    return {{context.input(0).dtype, context.broadcast(context.input(0).shape, target)}};
  }

  View view(std::span<const VarType> inputs, const VarType& output) const override {
    AxisView repeated;
    size_t target = output.rank() - inputs[0].rank();
    for (const Dim& extent : inputs[0].shape) {
      // An extent that may be 1 in some runs steps by 0 in just those.
      const Dim step = extent == output.shape[target] ? 1 : inlay::min(inlay::max(extent - 1, 0), 1);
      repeated.axes.push_back({.output_axis = target++, .step = step});
    }
    return repeated;
  }
};

class DimshuffleOp final : public ViewOp {
 public:
  explicit DimshuffleOp(std::vector<int> pattern) : pattern_(std::move(pattern)) {}
  std::string_view name() const override { return "transpose"; }
  void visit_fields(Fields& fields) override { fields("pattern", pattern_); }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 1, 1);
    const VarType& input = context.input(0);
    Dims shape;
    for (const int axis : pattern_) {
      if (axis != -1 &&
          (axis < 0 || static_cast<size_t>(axis) >= input.rank() || std::ranges::count(pattern_, axis) > 1)) {
        fail("{} is no order of its axes", to_string(Dims(pattern_.begin(), pattern_.end())));
      }
      shape.push_back(axis == -1 ? 1 : input.shape[static_cast<size_t>(axis)]);
    }
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      if (std::ranges::count(pattern_, static_cast<int>(axis)) > 0) continue;
      context.require_equal(input.shape[axis], 1, "the extent of a dropped axis and 1");
    }
    return {{input.dtype, shape}};
  }

  View view(std::span<const VarType> inputs, const VarType&) const override {
    AxisView shuffled{std::vector<AxisView::Axis>(inputs[0].rank())};
    for (size_t target = 0; target < pattern_.size(); ++target) {
      if (pattern_[target] >= 0) shuffled.axes[static_cast<size_t>(pattern_[target])].output_axis = target;
    }
    return shuffled;
  }

 private:
  std::vector<int> pattern_;
};

}  // namespace

OperatorKinds reshape_kinds() {
  return {OperatorKind::of<ReshapeOp>("reshape", Reshape::Param()), OperatorKind::of<SqueezeOp>("squeeze"),
          OperatorKind::of<UnsqueezeOp>("unsqueeze"), OperatorKind::of<BroadcastOp>("broadcast"),
          OperatorKind::of<DimshuffleOp>("transpose", std::vector<int>())};
}

SymbolVar Reshape::make(SymbolVar input, SymbolVar shape, const Param& param,
                        const OperatorNodeConfig& config) {
  return make_var<ReshapeOp>({input, shape}, config, param);
}

SymbolVar Broadcast::make(SymbolVar input, SymbolVar shape, const OperatorNodeConfig& config) {
  return make_var<BroadcastOp>({input, shape}, config);
}

SymbolVar Dimshuffle::make(SymbolVar input, const std::vector<int>& pattern, size_t ndim,
                           const OperatorNodeConfig& config) {
  if (ndim != 0 && ndim != input.rank())
    fail("transpose of {} expected rank {}", input.type().to_string(), ndim);
  return make_var<DimshuffleOp>({input}, config, pattern);
}

SymbolVar squeeze(SymbolVar input, SymbolVar axes, const OperatorNodeConfig& config) {
  return make_var<SqueezeOp>({input, axes}, config);
}

SymbolVar unsqueeze(SymbolVar input, SymbolVar axes, const OperatorNodeConfig& config) {
  return make_var<UnsqueezeOp>({input, axes}, config);
}

}  // namespace inlay::opr
