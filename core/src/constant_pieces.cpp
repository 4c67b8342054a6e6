#include "inlay/core/constant_pieces.h"

#include <algorithm>

#include "constant_access.h"
#include "inlay/core/elements.h"
#include "inlay/core/for_each_piece.h"
#include "inlay/core/stored_constant.h"

namespace inlay {
namespace {

struct PiecewiseLoader {
  HostTensorND operator()() const {
    const HostTensorND whole(CompNode(), layout);
    if (whole.empty()) return whole;
    PieceReader reader;
    for_each_piece(whole_box(layout), PieceOrder::kAny, [&](const Box& box) {
      copy_elements(view_of_box(whole, box), recipe->read(reader, box));
    });
    return whole;
  }

  TensorLayout layout;
  std::shared_ptr<const PieceRecipe> recipe;
};

/// The layout of the box's elements, and the bytes from the whole's first element to the box's.
std::pair<TensorLayout, ptrdiff_t> locate(TensorLayout layout, const Box& box) {
  ptrdiff_t first = 0;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    first += box[axis].start * layout.stride[axis];
    layout[axis] = static_cast<size_t>(box[axis].count);
    if (box[axis].count > 1) layout.stride[axis] *= box[axis].step;
  }
  return {layout, first * static_cast<ptrdiff_t>(layout.dtype.size())};
}

}  // namespace

Box whole_box(const TensorShape& shape) {
  Box box;
  for (size_t axis = 0; axis < shape.ndim; ++axis) box.push_back({0, shape.extent(axis)});
  return box;
}

HostTensorND view_of_box(const HostTensorND& whole, const Box& box) {
  const auto [layout, offset] = locate(whole.layout(), box);
  return whole.sub(layout, offset);
}

TensorShape shape_of(const Box& box) {
  TensorShape shape;
  for (const BoxAxis& axis : box) shape[shape.ndim++] = static_cast<size_t>(axis.count);
  return shape;
}

void PieceReader::read_into(const HostTensorND& target, const ConstantPtr& constant, const Box& box) {
  // A bool is the one type that not every byte is valid for.
  const StoredTensor* const stored = target.dtype() == dtype::Bool() ? nullptr : StoredTensor::of(*constant);
  if (stored && target.layout().is_contiguous()) {
    const auto [layout, offset] = locate(stored->layout, box);
    if (layout.is_contiguous()) {
      return stored->file->read_runs(target.raw_ptr(), stored->offset + static_cast<uint64_t>(offset),
                                     layout.span().dist_byte());
    }
  }
  for_each_piece(whole_box(target.shape()), PieceOrder::kAny, [&](const Box& part) {
    Box wanted = box;
    for (size_t axis = 0; axis < box.size(); ++axis)
      wanted[axis] = {box[axis].start + part[axis].start * box[axis].step, part[axis].count, box[axis].step};
    copy_elements(view_of_box(target, part), read(constant, wanted));
  });
}

HostTensorND PieceReader::read(const ConstantPtr& constant, const Box& box) {
  if (const PieceRecipe* recipe = PieceRecipe::of(*constant)) return recipe->read(*this, box);
  if (const StoredTensor* stored = StoredTensor::of(*constant)) {
    const auto [layout, offset] = locate(stored->layout, box);
    return stored->file->gather(stored->offset + static_cast<uint64_t>(offset), layout);
  }
  auto held = held_.find(constant->id());
  if (held == held_.end()) held = held_.emplace(constant->id(), Held{constant->load()}).first;
  held->second.is_in_use = true;
  return view_of_box(held->second.whole, box);
}

void PieceReader::release_unused() {
  std::erase_if(held_, [](const auto& entry) { return !entry.second.is_in_use; });
  for (auto& [id, held] : held_) held.is_in_use = false;
}

const PieceRecipe* PieceRecipe::of(const Constant& constant) {
  const auto* const loader = ConstantAccess::loader_as<PiecewiseLoader>(constant);
  return loader ? loader->recipe.get() : nullptr;
}

ConstantPtr make_piecewise(DType dtype, const TensorShape& shape, std::shared_ptr<const PieceRecipe> recipe) {
  return std::make_shared<const Constant>(dtype, shape, PiecewiseLoader{{shape, dtype}, std::move(recipe)});
}

}  // namespace inlay
