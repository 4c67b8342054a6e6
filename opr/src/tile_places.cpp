#include "inlay/opr/tile_places.h"

namespace inlay::opr {

Places Places::on(const KernelContext& context, size_t axis) {
  if (context.piece && context.piece->axis == axis) return {context.piece->inputs[0], context.piece->output};
  return {{0, context.input(0).layout().extent(axis)}, {0, context.output(0).layout().extent(axis)}};
}

WindowAxis window_in(const KernelContext& context, size_t axis, const WindowAxis& window, int64_t taps) {
  const auto [input, output] = Places::on(context, axis);
  WindowAxis shifted = window.resolved(input.whole, taps, output.whole);
  shifted.pad_begin += input.start - output.start * window.stride;
  shifted.pad_end += input.whole - input.start - context.input(0).layout().extent(axis);
  return shifted;
}

}  // namespace inlay::opr
