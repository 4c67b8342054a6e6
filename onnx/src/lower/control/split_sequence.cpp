// The parts of one tensor, which are read where they lie.

#include "inlay/core/fail.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/views.h"
#include "lower/compose.h"
#include "sequence.h"

namespace inlay::onnx {
namespace {

/// Up to so many parts are listed one by one when the sequence is changed.
constexpr int64_t kMostListedParts = 256;

class Parts final : public Sequence {
 public:
  Parts(SymbolVar whole, size_t axis, SymbolVar sizes, bool keeps_axis)
      : whole_(whole),
        axis_(static_cast<int>(axis)),
        has_sizes_(sizes.node()),
        keeps_axis_(keeps_axis || has_sizes_) {
    const SymbolVar extent = extent_of(whole, axis_);
    sizes = has_sizes_ ? as_int64(sizes) : extent.make_scalar_dt(1);
    if (sizes.rank() == 0) {
      const SymbolVar multiples = opr::range(extent.make_scalar_dt(0), extent + sizes, sizes);
      bounds_ = opr::Elemwise::make({multiples, extent}, opr::Elemwise::Mode::MIN);
      return;
    }
    bounds_ = running_sums(sizes);
    const SymbolVar total = opr::gather(bounds_, constants(whole, {-1}), 0);
    whole_ = opr::expect_shape(whole, {with_extent(total)}, "the input, for these sizes,");
  }

  SymbolVar length() const override { return extent_of(bounds_, 0) - 1; }

  SymbolVar at(SymbolVar position) const override {
    if (!has_sizes_) return opr::gather(whole_, keeps_axis_ ? position.reshape({1}) : position, axis_);
    const SymbolVar index = checked_position(position, length());
    return part_of(whole_, axis_, opr::gather(bounds_, index, 0), opr::gather(bounds_, index + 1, 0));
  }

  SequencePtr inserted(SymbolVar tensor, SymbolVar position) const override {
    return copy()->inserted(tensor, position);
  }
  SequencePtr erased(SymbolVar position) const override { return copy()->erased(position); }
  SymbolVar joined(int axis, bool is_new_axis) const override { return copy()->joined(axis, is_new_axis); }

  PackedSequence packed() const override {
    const auto axis = static_cast<size_t>(axis_);
    const SymbolVar shape = whole_.symshape();
    const SymbolVar outer = product_of(shape, 0, axis);
    const SymbolVar inner = product_of(shape, axis + 1, whole_.rank());
    const SymbolVar row_count = outer * extent_of(whole_, axis_);
    SymbolVar rows = whole_.reshape(opr::Concat::make({row_count, inner}, 0));
    if (axis > 0) {
      const SymbolVar places =
          packed_rows(outer, bounds_).reshape(opr::Concat::make({row_count, constants(shape, {1})}, 0));
      rows = opr::scatter_nd(rows, places, rows);
    }
    // A row for each part: the whole's shape, with the part's size on the axis.
    Dims is_axis(whole_.rank(), 0);
    is_axis[axis] = 1;
    const SymbolVar sizes =
        entries(bounds_, constants(shape, {1})) - entries(bounds_, constants(shape, {0}), length());
    SymbolVar shapes = opr::Dimshuffle::make(sizes, {0, -1}) * constants(shape, is_axis) +
                       with_extent(constants(shape, {0}));
    Dims kept;
    for (size_t i = 0; i < whole_.rank(); ++i) {
      if (keeps_axis_ || i != axis) kept.emplace_back(i);
    }
    shapes = opr::gather(shapes, constants(shape, kept), 1);
    return {rows.reshape(row_count * inner), bounds_ * outer * inner, shapes.reshape(length() * kept.size()),
            kept.size()};
  }

 private:
  /// The whole's shape with another extent on the axis.
  SymbolVar with_extent(SymbolVar extent) const {
    const SymbolVar shape = whole_.symshape();
    return opr::Concat::make({entries(shape, constants(shape, {0}), constants(shape, {axis_})), extent,
                              entries(shape, constants(shape, {axis_ + 1}))},
                             0);
  }

  SequencePtr copy() const {
    const Dim count = bounds_.type().shape[0] - 1;
    if (!count.is_constant() || count.value() > kMostListedParts) return packed_sequence(packed());
    SymbolVarArray parts;
    for (int64_t i = 0; i < count.value(); ++i) parts.push_back(at(bounds_.make_scalar_dt(i)));
    return list_sequence(whole_.graph(), whole_.dtype(), std::move(parts));
  }

  SymbolVar whole_;
  int axis_;
  bool has_sizes_;
  bool keeps_axis_;
  /// Where each part starts, and then where the last one ends.
  SymbolVar bounds_;
};

}  // namespace

SequencePtr split_sequence(SymbolVar whole, size_t axis, SymbolVar sizes, bool keeps_axis) {
  if (sizes.node() && (!sizes.dtype().is_integer() || sizes.rank() > 1))
    fail("the sizes must be an integer scalar or vector, not {}", sizes.type().to_string());
  return std::make_shared<const Parts>(whole, axis, sizes, keeps_axis);
}

}  // namespace inlay::onnx
