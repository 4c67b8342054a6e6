#include "inlay/opr/rearrange.h"

#include <algorithm>

#include "compose.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/views.h"
#include "operator_kind.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

class FlattenOp final : public ViewOp {
 public:
  explicit FlattenOp(size_t row_axes) : row_axes_(row_axes) {}
  std::string_view name() const override { return "flatten"; }
  void visit_fields(Fields& fields) override { fields("row_axes", row_axes_); }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 1, 1);
    if (row_axes_ > context.input(0).rank()) fail("there is no axis {}", row_axes_);
    const std::span<const Dim> shape = context.input(0).shape;
    return {{context.input(0).dtype, {product(shape.first(row_axes_)), product(shape.subspan(row_axes_))}}};
  }

 private:
  size_t row_axes_;
};

// One part of a split. Inputs: the data, and the sizes unless the parts are even.
class SplitPartOp final : public ViewOp {
 public:
  SplitPartOp(size_t axis, size_t part, size_t count) : axis_(axis), part_(part), count_(count) {}
  std::string_view name() const override { return "split"; }
  void visit_fields(Fields& fields) override {
    fields("axis", axis_);
    fields("part", part_);
    fields("count", count_);
  }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 1, 2);
    normalize_axis(static_cast<int64_t>(axis_), context.input(0).rank());
    if (part_ >= count_) fail("there is no part {} among {}", part_, count_);
    Dims shape = context.input(0).shape;
    const Place place = locate(context.inputs());
    for (const Dim& size : place.sizes) context.require_at_least(size, 0, "the size of each part");
    context.require_equal(place.total, shape[axis_], "the sum of the sizes and the split extent");
    shape[axis_] = place.size;
    return {{context.input(0).dtype, shape}};
  }

 private:
  struct Place {
    Dim start;
    Dim size;
    /// Those that any part has, and the sum over all parts.
    Dims sizes;
    Dim total;
  };

  View view(std::span<const VarType> inputs, const VarType& output) const override {
    AxisView part;
    for (size_t axis = 0; axis < output.rank(); ++axis) part.axes.push_back({.output_axis = axis});
    part.axes[axis_].start = locate(inputs).start;
    return part;
  }

  Place locate(std::span<const VarType> inputs) const {
    if (inputs.size() == 1) {
      const Dim& whole = inputs[0].shape[axis_];
      const Dim each = ceil_div(whole, count_);
      const Dim last = whole - each * (count_ - 1);
      return {each * part_, part_ + 1 == count_ ? last : each, {each, last}, whole};
    }
    const Dims sizes = integer_operand(inputs[1], "the sizes");
    if (sizes.size() != count_) fail("it needs {} sizes", count_);
    Place place{.size = sizes[part_], .sizes = sizes};
    for (size_t i = 0; i < count_; ++i) {
      if (i == part_) place.start = place.total;
      place.total = place.total + sizes[i];
    }
    return place;
  }

  size_t axis_;
  size_t part_;
  size_t count_;
};

SymbolVarArray split_parts(const SymbolVarArray& inputs, int axis, size_t count,
                           const OperatorNodeConfig& config) {
  const size_t split_axis = axis_of("split", inputs[0], axis);
  if (count == 0) fail("split of {}: it needs at least one part", inputs[0].type().to_string());
  SymbolVarArray parts;
  for (size_t part = 0; part < count; ++part) {
    parts.push_back(make_var<SplitPartOp>(inputs, config, split_axis, part, count));
  }
  return parts;
}

// The list may be longer than those whose values are carried along, and a part needs only three numbers: the
// sizes of what lies before it, of itself, and of what lies after it.
SymbolVarArray split_by_long_list(SymbolVar input, int axis, const Constant& list,
                                  const OperatorNodeConfig& config) {
  const HostTensorND data = list.load();
  Dims ends{0};
  for (size_t i = 0; i < data.shape(0); ++i) {
    ends.push_back(ends.back() + load_integer(data.raw_ptr() + i * data.dtype().size(), data.dtype()));
  }
  SymbolVarArray parts;
  for (size_t i = 0; i < data.shape(0); ++i) {
    const SymbolVar sizes =
        integers(input.graph(), {ends[i], ends[i + 1] - ends[i], ends.back() - ends[i + 1]});
    parts.push_back(make_var<SplitPartOp>({input, sizes}, config, axis_of("split", input, axis), 1, 3));
  }
  return parts;
}

// Repeats the axes [first, last): each gets a broadcast axis before it, and is then joined with that.
SymbolVar tile_axes(SymbolVar input, SymbolVar repeats, int first, int last,
                    const OperatorNodeConfig& config) {
  const SymbolVar one = integer(input, 1);
  std::vector<int> pattern;
  SymbolVarArray repeated;
  SymbolVarArray joined;
  for (int axis = 0; axis < static_cast<int>(input.rank()); ++axis) {
    joined.push_back(extent(input, axis));
    if (axis >= first && axis < last) {
      const SymbolVar times = interval(repeats, 0, integer(input, axis), integer(input, axis + 1));
      pattern.push_back(-1);
      repeated.push_back(times);
      joined.back() = joined.back() * times;
    }
    pattern.push_back(axis);
    repeated.push_back(one);
  }
  return reshape_to(Broadcast::make(Dimshuffle::make(input, pattern), Concat::make(repeated, 0)), joined,
                    config);
}

void check_blocks(std::string_view op, SymbolVar input, int64_t block) {
  expect_rank(op, "the input", input, 4, 4);
  if (block < 1 || block > INT32_MAX) fail("{}: {} is no block size", op, block);
}

// An extent divided by `divisor`. If it is symbolic, the reshape that follows checks that nothing is left.
SymbolVar whole_part(std::string_view op, SymbolVar input, int axis, int64_t divisor) {
  const Dim& whole = input.type().shape[static_cast<size_t>(axis)];
  if (whole.is_constant() && whole.value() % divisor != 0) {
    fail("{} of {}: axis {} is no multiple of {}", op, input.type().to_string(), axis, divisor);
  }
  return extent(input, axis) / divisor;
}

}  // namespace

OperatorKinds rearrange_kinds() {
  return {OperatorKind::of<FlattenOp>("flatten", 0), OperatorKind::of<SplitPartOp>("split_part", 0, 0, 1)};
}

SymbolVar flatten(SymbolVar input, int axis, const OperatorNodeConfig& config) {
  const bool is_end = axis == static_cast<int>(input.rank());
  return make_var<FlattenOp>({input}, config, is_end ? input.rank() : axis_of("flatten", input, axis));
}

SymbolVarArray split(SymbolVar input, int axis, SymbolVar sizes, const OperatorNodeConfig& config) {
  const VarType& list = sizes.type();
  if (list.constant && !list.values && list.dtype.is_integer() && list.rank() == 1) {
    return split_by_long_list(input, axis, *list.constant, config);
  }
  return split_parts({input, sizes}, axis, integer_operand(list, "the sizes of a split").size(), config);
}

SymbolVarArray split_evenly(SymbolVar input, int axis, size_t count, const OperatorNodeConfig& config) {
  return split_parts({input}, axis, count, config);
}

SymbolVar tile(SymbolVar input, SymbolVar repeats, const OperatorNodeConfig& config) {
  expect_rank("tile", "the input", input, 0, TensorShape::MAX_NDIM - 1);
  if (integer_operand(repeats.type(), "the repeats of a tile").size() != input.rank()) {
    fail("tile of {}: {} is not one repeat for each axis", input.type().to_string(),
         repeats.type().to_string());
  }
  const SymbolVar counts = TypeCvt::make(repeats, dtype::Int64()).flatten();
  const int rank = static_cast<int>(input.rank());
  const int spare_axes = static_cast<int>(TensorShape::MAX_NDIM) - rank;
  for (int first = 0; first < rank; first += spare_axes) {
    input = tile_axes(input, counts, first, first + spare_axes, config);
  }
  return input;
}

SymbolVar depth_to_space(SymbolVar input, int64_t block, BlockOrder order, const OperatorNodeConfig& config) {
  check_blocks("depth_to_space", input, block);
  const SymbolVar side = integer(input, block);
  const SymbolVar batch = extent(input, 0);
  const SymbolVar channels = whole_part("depth_to_space", input, 1, block * block);
  const SymbolVar height = extent(input, 2);
  const SymbolVar width = extent(input, 3);
  const SymbolVar spread =
      order == BlockOrder::kBlockFirst
          ? Dimshuffle::make(reshape_to(input, {batch, side, side, channels, height, width}),
                             {0, 3, 4, 1, 5, 2})
          : Dimshuffle::make(reshape_to(input, {batch, channels, side, side, height, width}),
                             {0, 1, 4, 2, 5, 3});
  return reshape_to(spread, {batch, channels, height * side, width * side}, config);
}

SymbolVar space_to_depth(SymbolVar input, int64_t block, BlockOrder order, const OperatorNodeConfig& config) {
  check_blocks("space_to_depth", input, block);
  const SymbolVar side = integer(input, block);
  const SymbolVar rows = whole_part("space_to_depth", input, 2, block);
  const SymbolVar columns = whole_part("space_to_depth", input, 3, block);
  const SymbolVar blocks = reshape_to(input, {extent(input, 0), extent(input, 1), rows, side, columns, side});
  const SymbolVar stacked = order == BlockOrder::kBlockFirst ? Dimshuffle::make(blocks, {0, 3, 5, 1, 2, 4})
                                                             : Dimshuffle::make(blocks, {0, 1, 3, 5, 2, 4});
  return reshape_to(stacked, {extent(input, 0), extent(input, 1) * side * side, rows, columns}, config);
}

}  // namespace inlay::opr
