// Views of constants, each of which turns a box of its own into a box of its source.

#include <algorithm>

#include "inlay/core/constant_pieces.h"
#include "inlay/core/elements.h"
#include "inlay/core/stored_constant.h"

namespace inlay {
namespace {

TensorLayout without_strides(const Box& box, DType dtype) {
  TensorLayout layout;
  layout.dtype = dtype;
  for (const BoxAxis& axis : box) layout[layout.ndim++] = static_cast<size_t>(axis.count);
  return layout;
}

class AxisViewRecipe final : public PieceRecipe {
 public:
  AxisViewRecipe(ConstantPtr source, AxisView view, const TensorShape& shape)
      : source_(std::move(source)), view_(std::move(view)), shape_(shape) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    Box wanted;
    for (const auto& [output_axis, start, step] : view_.axes) {
      const BoxAxis own = output_axis ? box[*output_axis] : BoxAxis();
      const int64_t first = start.value() + step.value() * (step.value() < 0 ? own.last() : own.start);
      const bool moves = own.count > 1 && step != 0;
      wanted.push_back(moves ? BoxAxis{first, own.count, std::abs(step.value()) * own.step} : BoxAxis{first});
    }
    const HostTensorND piece = reader.read(source_, wanted);
    TensorLayout layout = without_strides(box, piece.dtype());
    ptrdiff_t first = 0;
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      if (wanted[axis].count == 1) continue;
      const ptrdiff_t stride = piece.layout().stride[axis];
      const bool is_reversed = view_.axes[axis].step.value() < 0;
      if (is_reversed) first += (wanted[axis].count - 1) * stride;
      layout.stride[*view_.axes[axis].output_axis] = is_reversed ? -stride : stride;
    }
    return piece.sub(layout, first * static_cast<ptrdiff_t>(piece.dtype().size()));
  }

  std::vector<ConstantPtr> sources() const override { return {source_}; }

  std::optional<StoredTensor> stored_view() const override {
    std::optional<StoredTensor> stored = inlay::stored_view(*source_);
    if (!stored) return std::nullopt;
    TensorLayout layout = without_strides(whole_box(shape_), stored->layout.dtype);
    for (size_t axis = 0; axis < view_.axes.size(); ++axis) {
      const auto& [output_axis, start, step] = view_.axes[axis];
      if (step.value() < 0) return std::nullopt;
      const ptrdiff_t stride = stored->layout.stride[axis];
      stored->offset += static_cast<uint64_t>(start.value() * stride) * layout.dtype.size();
      if (output_axis && shape_[*output_axis] > 1) layout.stride[*output_axis] = stride * step.value();
    }
    stored->layout = layout;
    return stored;
  }

  std::optional<Encoding> encoding() const override {
    const bool repeats = shape_.total_nr_elems() > source_->layout().total_nr_elems();
    const std::optional<Encoding> whole = repeats ? encoding_of(source_) : stated_encoding(*source_);
    if (!whole) return std::nullopt;
    return whole->transformed([&](const Blocked& part) { return viewed(part, view_, shape_); });
  }

  ConstantPtr transposed_matrix() const override {
    const auto is_swapped = [&](size_t axis) {
      const auto& [output_axis, start, step] = view_.axes[axis];
      return output_axis == 1 - axis && start == 0 && step == 1 &&
             shape_[1 - axis] == source_->layout()[axis];
    };
    return shape_.ndim == 2 && view_.axes.size() == 2 && is_swapped(0) && is_swapped(1) ? source_ : nullptr;
  }

 private:
  ConstantPtr source_;
  AxisView view_;
  TensorShape shape_;
};

class ReshapeRecipe final : public PieceRecipe {
 public:
  ReshapeRecipe(ConstantPtr source, const TensorShape& shape)
      : source_(std::move(source)), own_(shape, source_->layout().dtype) {}

  // The axes of both shapes fall into groups with equal element counts. In each group the source's box is
  // the least run of elements that holds the wanted ones.
  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const TensorLayout& theirs = source_->layout();
    Box wanted = whole_box(theirs);
    struct Group {
      size_t begin, end, source_end;
      /// In elements of the group, from the run's start to the first wanted one.
      int64_t skipped;
    };
    std::vector<Group> groups;
    for (size_t axis = 0, source_axis = 0; axis < own_.ndim;) {
      if (own_[axis] == 1) {
        ++axis;
        continue;
      }
      Group group{axis};
      const size_t source_begin = source_axis;
      for (size_t count = own_[axis++], source_count = 1; count != source_count;)
        source_count < count ? source_count *= theirs[source_axis++] : count *= own_[axis++];
      group.end = axis;
      group.source_end = source_axis;
      int64_t first = 0;
      int64_t last = 0;
      for (size_t i = group.begin; i < group.end; ++i) {
        first = first * own_.extent(i) + box[i].start;
        last = last * own_.extent(i) + box[i].last();
      }
      group.skipped = narrow(wanted, source_begin, source_axis, first, last);
      groups.push_back(group);
    }

    // A narrow box of long rows would otherwise bring all those rows.
    if (shape_of(wanted).total_nr_elems() >
            2 * std::max<size_t>(shape_of(box).total_nr_elems(), kPieceElements) &&
        shape_of(box).total_nr_elems() > 1)
      return read_by_lines(reader, box);
    HostTensorND piece = reader.read(source_, wanted);
    if (!piece.layout().is_contiguous()) {
      const HostTensorND dense(CompNode(), piece.shape(), piece.dtype());
      copy_elements(dense, piece);
      piece = dense;
    }
    const TensorLayout dense(piece.shape(), piece.dtype());
    TensorLayout layout = without_strides(box, piece.dtype());
    ptrdiff_t first = 0;
    for (const Group& group : groups) {
      ptrdiff_t stride = dense.stride[group.source_end - 1];
      first += group.skipped * stride;
      for (size_t i = group.end; i-- > group.begin; stride *= own_.extent(i))
        layout.stride[i] = box[i].count > 1 ? stride * box[i].step : 0;
    }
    return piece.sub(layout, first * static_cast<ptrdiff_t>(piece.dtype().size()));
  }

  std::vector<ConstantPtr> sources() const override { return {source_}; }

  std::optional<StoredTensor> stored_view() const override {
    std::optional<StoredTensor> stored = inlay::stored_view(*source_);
    const std::optional<TensorLayout> layout = stored ? stored->layout.try_reshape(own_) : std::nullopt;
    return layout ? std::optional(StoredTensor{stored->file, stored->offset, *layout}) : std::nullopt;
  }

  std::optional<Encoding> encoding() const override {
    const std::optional<Encoding> whole = stated_encoding(*source_);
    if (!whole) return std::nullopt;
    return whole->transformed([&](const Blocked& part) { return reshaped(part, source_->layout(), own_); });
  }

 private:
  /// Reads each position of the box's outermost long axis by itself, or each half if that is the only one.
  HostTensorND read_by_lines(PieceReader& reader, Box box) const {
    const HostTensorND whole(CompNode(), shape_of(box), own_.dtype);
    const auto is_long = [](const BoxAxis& axis) { return axis.count > 1; };
    const auto axis = static_cast<size_t>(std::ranges::find_if(box, is_long) - box.begin());
    const BoxAxis all = box[axis];
    const int64_t at_once = std::ranges::count_if(box, is_long) > 1 ? 1 : (all.count + 1) / 2;
    Box part = whole_box(whole.shape());
    for (int64_t first = 0; first < all.count; first += at_once) {
      part[axis] = {first, std::min(at_once, all.count - first)};
      box[axis] = {all.start + first * all.step, part[axis].count, all.step};
      copy_elements(view_of_box(whole, part), read(reader, box));
    }
    return whole;
  }

  /// Narrows the axes [begin, end) to a run that holds their elements `first` to `last`, in row-major order.
  /// Gives the place of `first` in that run.
  int64_t narrow(Box& wanted, size_t begin, size_t end, int64_t first, int64_t last) const {
    const TensorLayout& theirs = source_->layout();
    for (size_t axis = begin; axis < end; ++axis) {
      const int64_t inner = theirs.stride[axis] / theirs.stride[end - 1];
      wanted[axis] = {first / inner, last / inner - first / inner + 1};
      first %= inner;
      last %= inner;
      if (wanted[axis].count > 1) break;
    }
    return first;
  }

  ConstantPtr source_;
  TensorLayout own_;
};

}  // namespace

ConstantPtr viewed(ConstantPtr source, const AxisView& view, const TensorShape& shape) {
  const DType dtype = source->layout().dtype;
  return make_piecewise(dtype, shape, std::make_shared<const AxisViewRecipe>(std::move(source), view, shape));
}

ConstantPtr reshaped(ConstantPtr source, const TensorShape& shape) {
  const TensorLayout layout(shape, source->layout().dtype);
  if (const StoredTensor* stored = StoredTensor::of(*source))
    return StoredTensor{stored->file, stored->offset, layout}.to_constant();
  return make_piecewise(layout.dtype, shape, std::make_shared<const ReshapeRecipe>(std::move(source), shape));
}

}  // namespace inlay
