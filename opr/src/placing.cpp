#include "inlay/opr/placing.h"

#include "inlay/opr/concat.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/io.h"
#include "inlay/opr/pad.h"
#include "operands.h"

namespace inlay::opr {

SymbolVar tensor_scatter(SymbolVar cache, SymbolVar update, SymbolVar starts, int axis, bool circular,
                         const OperatorNodeConfig& config) {
  const size_t along = axis_of("tensor_scatter", cache, axis);
  const size_t rank = cache.rank();
  if (along == 0) fail("tensor_scatter: the axis cannot be that of the batch");
  expect_rank("tensor_scatter", "the update", update, rank, rank);
  const SymbolVar length = extent(update, axis);
  const SymbolVar capacity = extent(cache, axis);
  SymbolVar places = positions(length, rank - 1 - along);
  if (starts.node()) {
    if (!starts.dtype().is_integer()) fail("tensor_scatter: the write indices must be integers");
    places =
        places + with_trailing_axes(expect_shape(starts, {extent(cache, 0)}, "the write indices"), rank - 1);
  }
  // The gather refuses a place outside the cache before anything is written.
  places = circular ? Elemwise::make({places, capacity}, Elemwise::Mode::MOD)
                    : gather(positions(capacity, 0), without_wrapping(places, capacity), 0);
  const SymbolVar checked =
      expect_shape(update, {extents(cache, 0, along), length, extents(cache, along + 1, rank)}, "the update");
  return scatter_elements(cache, places.broadcast(update.symshape()), checked, axis, ScatterMode::kReplace,
                          config);
}

SymbolVar center_crop_pad(SymbolVar input, SymbolVar shape, const std::vector<int>& axes,
                          const OperatorNodeConfig& config) {
  if (!shape.dtype().is_integer()) fail("center_crop_pad: the shape must hold integers");
  const SymbolVar listed = integers(input.graph(), Dims(axes.begin(), axes.end()));
  const SymbolVar wanted = expect_shape(shape, {extent(listed, 0)}, "the shape");
  const SymbolVar growth = converted(wanted, dtype::Int64()) - gather(input.symshape(), listed, 0);
  const auto half_if_positive = [](SymbolVar amount) { return max(amount, amount.make_scalar_dt(0)) / 2; };
  const SymbolVar before = half_if_positive(growth) - half_if_positive(-growth);
  return Padding::make(input, Concat::make({before, growth - before}, 0), Padding::Mode::CONSTANT, {}, listed,
                       config);
}

}  // namespace inlay::opr
