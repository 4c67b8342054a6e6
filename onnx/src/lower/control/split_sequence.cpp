// The parts of one tensor, which are read where they lie.

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/elemwise_functions.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/reduce_functions.h"
#include "inlay/opr/views.h"
#include "lower/compose.h"
#include "sequence.h"

namespace inlay::onnx {
namespace {

/// Up to so many parts are listed one by one when the sequence is changed.
constexpr int64_t kMostListedParts = 256;
constexpr const char* kSplitInput = "the input that these sizes split";

SymbolVar shape_with_extent(SymbolVar x, size_t axis, SymbolVar extent) {
  const SymbolVar shape = x.symshape();
  return join({entries(shape, constants(x, {0}), constants(x, {axis})), extent,
               entries(shape, constants(x, {axis + 1}))});
}

/// Whether each size is certain to be 1, however many there are.
bool are_ones(SymbolVar sizes) {
  while (sizes.node()->owner_opr()->op()->name() == "broadcast")
    sizes = sizes.node()->owner_opr()->input()[0];
  if (const std::optional<Dims>& values = sizes.type().values)
    return std::ranges::all_of(*values, [](const Dim& size) { return size == 1; });
  if (!sizes.type().constant) return false;
  const HostTensorND loaded = sizes.type().constant->load();
  for (size_t i = 0; i < loaded.shape().total_nr_elems(); ++i) {
    if (load_integer(loaded.raw_ptr() + i * sizes.dtype().size(), sizes.dtype()) != 1) return false;
  }
  return true;
}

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
      // A size below 1 becomes a step of 0, which the range refuses. A huge one would overflow the limit.
      const SymbolVar step = opr::max(opr::min(sizes, extent + 1), extent.make_scalar_dt(0));
      const SymbolVar multiples =
          opr::range(extent.make_scalar_dt(0), extent + step, step, "the size of a part");
      bounds_ = opr::Elemwise::make({multiples, extent}, opr::Elemwise::Mode::MIN);
      return;
    }
    bounds_ = running_sums(sizes);
    // With a negative size the total must not come right, so each adds more than the extent.
    const SymbolVar deficits = opr::max(sizes, sizes.make_scalar_dt(0)) - sizes;
    const SymbolVar total = opr::reduce_ax_sum(sizes + deficits * (extent + 2), 0);
    whole_ = opr::expect_shape(whole, {shape_with_extent(whole, axis, total)}, kSplitInput);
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
                       shape_with_extent(whole_, axis, constants(shape, {0}));
    Dims kept;
    for (size_t i = 0; i < whole_.rank(); ++i) {
      if (keeps_axis_ || i != axis) kept.emplace_back(i);
    }
    shapes = opr::gather(shapes, constants(shape, kept), 1);
    return {rows.reshape(row_count * inner), bounds_ * outer * inner, shapes.reshape(length() * kept.size()),
            kept.size()};
  }

 private:
  /// The same tensors in a form that can be changed.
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
  for (const Dim& size : sizes.node() ? sizes.type().values.value_or(Dims()) : Dims()) {
    if (size.is_constant() && size.value() < (sizes.rank() == 0 ? 1 : 0))
      fail("a part cannot have the size {}", size.value());
  }
  if (!sizes.node() || !are_ones(sizes)) return std::make_shared<const Parts>(whole, axis, sizes, keeps_axis);
  // Without sizes, a part at any position has a known shape. PyTorch's `repeat_interleave` needs that. Its
  // `unbind` gives the scalar 1 and expects the axis to go, as it does in ONNX Runtime.
  if (sizes.rank() == 0) return std::make_shared<const Parts>(whole, axis, SymbolVar(), keeps_axis);
  whole = opr::expect_shape(whole, {shape_with_extent(whole, axis, sizes.symshape())}, kSplitInput);
  return std::make_shared<const Parts>(whole, axis, SymbolVar(), true);
}

}  // namespace inlay::onnx
