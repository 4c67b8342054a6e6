#include "inlay/rewrite/constant_parts.h"

#include "inlay/core/constant_pieces.h"
#include "inlay/core/dim.h"
#include "inlay/core/elements.h"

namespace inlay::rewrite {

namespace {

/// For positions that no single step walks through.
class PickedRecipe final : public PieceRecipe {
 public:
  PickedRecipe(ConstantPtr whole, size_t axis, Positions positions)
      : whole_(std::move(whole)), axis_(axis), positions_(std::move(positions)) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const TensorShape shape = shape_of(box);
    const HostTensorND piece(CompNode(), shape, whole_->layout().dtype);
    const BoxAxis& picked = box[axis_];
    const auto position = [&](int64_t i) { return positions_.at(picked.start + i * picked.step); };
    Box from = box;
    Box to = whole_box(shape);
    for (int64_t first = 0, end = 1; first < picked.count; first = end++) {
      while (end < picked.count && position(end) == position(end - 1) + 1) ++end;
      from[axis_] = {position(first), end - first};
      to[axis_] = {first, end - first};
      copy_elements(view_of_box(piece, to), reader.read(whole_, from));
    }
    return piece;
  }

  std::vector<ConstantPtr> sources() const override { return {whole_}; }

  std::optional<Encoding> encoding() const override {
    const std::optional<Encoding> whole = stated_encoding(*whole_);
    if (!whole) return std::nullopt;
    return whole->transformed([&](Blocked part) -> std::optional<Blocked> {
      if (part.is_uniform(axis_)) {
        part.block[axis_] = static_cast<size_t>(positions_.count());
        return part;
      }
      if (part.block[axis_] > 1) return std::nullopt;
      part.values = picked(part.values, axis_, positions_);
      return part;
    });
  }

  static ConstantPtr picked(const ConstantPtr& whole, size_t axis, const Positions& positions) {
    TensorShape shape = whole->layout();
    shape[axis] = static_cast<size_t>(positions.count());
    return make_piecewise(whole->layout().dtype, shape,
                          std::make_shared<const PickedRecipe>(whole, axis, positions));
  }

 private:
  ConstantPtr whole_;
  size_t axis_;
  Positions positions_;
};

}  // namespace

int64_t Positions::at(int64_t number) const {
  int64_t position = first;
  for (auto loop = loops.rbegin(); loop != loops.rend(); number /= loop++->count)
    position += number % loop->count * loop->step;
  return position;
}

int64_t Positions::count() const {
  int64_t total = 1;
  for (const Loop& loop : loops) total *= loop.count;
  return total;
}

ConstantPtr part_of(const ConstantPtr& whole, size_t axis, const Positions& positions, WeightCache& cache) {
  Dims key{whole->id(), axis, positions.first};
  for (const auto [count, step] : positions.loops) key.insert(key.end(), {count, step});
  return cache.get<Constant>("part " + to_string(key), [&] {
    if (positions.loops.size() != 1) return PickedRecipe::picked(whole, axis, positions);
    TensorShape shape = whole->layout();
    shape[axis] = static_cast<size_t>(positions.count());
    AxisView view;
    for (size_t each = 0; each < shape.ndim; ++each) view.axes.push_back({each});
    view.axes[axis] = {axis, positions.first, positions.loops[0].step};
    return viewed(whole, view, shape);
  });
}

}  // namespace inlay::rewrite
