// A sequence whose length or positions depend on the run. Each change copies its elements.

#include <numeric>

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/elemwise_functions.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/io.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/reduce_functions.h"
#include "inlay/opr/views.h"
#include "lower/compose.h"
#include "sequence.h"

namespace inlay::onnx {
namespace {

class Packed final : public Sequence {
 public:
  explicit Packed(const PackedSequence& packed) : p_(packed) {}

  SymbolVar length() const override { return extent_of(p_.offsets, 0) - 1; }
  PackedSequence packed() const override { return p_; }

  SymbolVar at(SymbolVar position) const override {
    const SymbolVar index = checked_position(position, length());
    return entries(p_.elements, offset(index), offset(index + 1)).reshape(shape_at(index));
  }

  SequencePtr inserted(SymbolVar tensor, SymbolVar position) const override {
    if (tensor.dtype() != p_.elements.dtype())
      fail("a sequence of {} cannot take {}", p_.elements.dtype().name(), tensor.type().to_string());
    if (p_.rank.value_or(tensor.rank()) != tensor.rank()) refuse_mixed_ranks();
    const SymbolVar flat = tensor.reshape(product_of(tensor.symshape(), 0, tensor.rank()));
    if (!position.node()) {
      const SymbolVar elements = join({p_.elements, flat});
      return packed_sequence({elements, join({p_.offsets, extent_of(elements, 0)}),
                              join({p_.extents, tensor.symshape()}), tensor.rank()});
    }
    // There is one more place to insert than there are tensors, but -1 still means before the last.
    const SymbolVar index = checked_position(position - as_int64(position < 0), length() + 1);
    const SymbolVar zero = constants(index, {0});
    const SymbolVar first_extent = index * tensor.rank();
    return packed_sequence(
        {join({entries(p_.elements, zero, offset(index)), flat, entries(p_.elements, offset(index))}),
         join({entries(p_.offsets, zero, index + 1), entries(p_.offsets, index) + extent_of(flat, 0)}),
         join(
             {entries(p_.extents, zero, first_extent), tensor.symshape(), entries(p_.extents, first_extent)}),
         tensor.rank()});
  }

  SequencePtr erased(SymbolVar position) const override {
    const SymbolVar index =
        checked_position(position.node() ? position : p_.offsets.make_scalar_dt(-1), length());
    const auto without = [&](SymbolVar vector, SymbolVar begin, SymbolVar end) {
      return join({entries(vector, constants(index, {0}), begin), entries(vector, end)});
    };
    const SymbolVar size = offset(index + 1) - offset(index);
    return packed_sequence(
        {without(p_.elements, offset(index), offset(index + 1)),
         join({entries(p_.offsets, constants(index, {0}), index), entries(p_.offsets, index + 1) - size}),
         without(p_.extents, index * rank(), (index + 1) * rank()), rank()});
  }

  SymbolVar joined(int axis, bool is_new_axis) const override {
    const size_t place = normalize_axis(axis, rank() + (is_new_axis ? 1 : 0));
    const SymbolVar first = shape_at(checked_position(p_.offsets.make_scalar_dt(0), length()));
    const SymbolVar elements = with_equal_shapes(first, is_new_axis ? std::nullopt : std::optional(place));
    if (is_new_axis) return with_axis_moved(elements.reshape(join({length(), first})), 0, place);
    const SymbolVar bounds =
        running_sums(opr::slice(p_.extents, constants(first, {place}), constants(first, {INT64_MAX}), {},
                                constants(first, {rank()})));
    const SymbolVar extent = opr::gather(bounds, constants(first, {-1}), 0);
    const SymbolVar shape = join({entries(first, constants(first, {0}), constants(first, {place})), extent,
                                  entries(first, constants(first, {place + 1}))});
    if (place == 0) return elements.reshape(shape);
    const SymbolVar outer = product_of(first, 0, place);
    const SymbolVar rows = elements.reshape(join({outer * extent, product_of(first, place + 1, rank())}));
    return opr::gather(rows, packed_rows(outer, bounds), 0).reshape(shape);
  }

 private:
  size_t rank() const {
    if (!p_.rank) throw Unsupported("reading a sequence before any tensor has been put into it");
    return *p_.rank;
  }

  SymbolVar offset(SymbolVar index) const { return opr::gather(p_.offsets, index, 0); }

  SymbolVar shape_at(SymbolVar index) const {
    Dims axes(rank());
    std::iota(axes.begin(), axes.end(), 0);
    return opr::gather(p_.extents, index * rank() + constants(index, axes), 0);
  }

  /// The elements. A run fails unless every tensor has the shape `first`, apart from the free axis.
  SymbolVar with_equal_shapes(SymbolVar first, std::optional<size_t> free_axis) const {
    Dims counts(rank(), 1);
    if (free_axis) counts[*free_axis] = 0;
    const SymbolVar shapes = p_.extents.reshape(join({length(), constants(first, {rank()})}));
    const SymbolVar differences =
        opr::Elemwise::make({shapes - first}, opr::Elemwise::Mode::ABS) * constants(first, counts);
    const SymbolVar total = opr::reduce_ax_sum(differences.reshape(extent_of(p_.extents, 0)), 0);
    // The expected length is the true one only if no extent differs.
    return opr::expect_shape(p_.elements, {extent_of(p_.elements, 0) + total},
                             "the tensors of a sequence differ in shape: their list of elements");
  }

  PackedSequence p_;
};

}  // namespace

SequencePtr packed_sequence(const PackedSequence& packed) { return std::make_shared<const Packed>(packed); }

SymbolVar packed_rows(SymbolVar outer, SymbolVar bounds) {
  const SymbolVar positions = count_up(opr::gather(bounds, constants(bounds, {-1}), 0));
  const SymbolVar ends = opr::Dimshuffle::make(entries(bounds, constants(bounds, {1})), {0, -1});
  const SymbolVar tensor = opr::Dimshuffle::make(
      opr::reduce_ax_sum(opr::TypeCvt::make(opr::less_equal(ends, positions), dtype::Int64()), 0), {1});
  const SymbolVar start = opr::gather(bounds, tensor, 0);
  const SymbolVar size = opr::gather(bounds, tensor + 1, 0) - start;
  return outer * start + opr::Dimshuffle::make(count_up(outer), {0, -1}) * size + (positions - start);
}

SymbolVar checked_position(SymbolVar position, SymbolVar length) {
  return opr::gather(count_up(length), position.reshape({1}), 0, "a position in a sequence");
}

void refuse_mixed_ranks() {
  throw Unsupported("tensors of several ranks in a sequence that changes during the run");
}

}  // namespace inlay::onnx
