#include "inlay/rewrite/constant_parts.h"

#include "inlay/core/dim.h"
#include "inlay/core/elements.h"

namespace inlay::rewrite {

int64_t Positions::count() const {
  int64_t total = 1;
  for (const Loop& loop : loops) total *= loop.count;
  return total;
}

ConstantPtr part_of(const ConstantPtr& whole, size_t axis, const Positions& positions, WeightCache& cache) {
  Dims key{whole->id(), axis, positions.first};
  for (const auto [count, step] : positions.loops) key.insert(key.end(), {count, step});
  return cache.get<Constant>("part " + to_string(key), [&] {
    const TensorLayout& layout = whole->layout();
    const auto inner =
        static_cast<ptrdiff_t>(TensorShape(layout.extents().subspan(axis + 1)).total_nr_elems());
    TensorLayout window({}, layout.dtype);
    const auto add_axis = [&](int64_t extent, ptrdiff_t stride) {
      if (extent == 1) return;
      window[window.ndim] = static_cast<size_t>(extent);
      window.stride[window.ndim++] = stride;
    };
    for (size_t outer = 0; outer < axis; ++outer) add_axis(layout.extent(outer), layout.stride[outer]);
    for (const auto [count, step] : positions.loops) add_axis(count, step * inner);
    add_axis(inner, 1);
    const ptrdiff_t offset = positions.first * inner * static_cast<ptrdiff_t>(layout.dtype.size());

    TensorShape shape = layout;
    shape[axis] = static_cast<size_t>(positions.count());
    return std::make_shared<const Constant>(layout.dtype, shape, [whole, window, offset, shape] {
      HostTensorND part(CompNode(), shape, window.dtype);
      copy_elements(part, whole->load().sub(window, offset));
      return part;
    });
  });
}

}  // namespace inlay::rewrite
