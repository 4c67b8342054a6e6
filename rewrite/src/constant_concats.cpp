#include "constant_concats.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "encoded_folds.h"
#include "inlay/core/elements.h"
#include "piecewise_folds.h"

namespace inlay::rewrite {
namespace {

TensorShape joint_shape(const std::vector<ConstantPtr>& inputs, size_t axis) {
  TensorShape shape = inputs[0]->layout();
  for (size_t i = 1; i < inputs.size(); ++i) shape[axis] += inputs[i]->layout()[axis];
  return shape;
}

/// The values of a part of a tensor of this shape, repeated for smaller blocks that divide the part's own.
ConstantPtr values_by_block(const Blocked& part, const TensorShape& shape, const TensorShape& block) {
  ConstantPtr values = part.values;
  AxisView whole;
  for (size_t axis = 0; axis < shape.ndim; ++axis) whole.axes.push_back({axis});
  size_t outer = 1;
  for (size_t axis = 0; axis < shape.ndim; outer *= values->layout()[axis++]) {
    TensorShape extents = values->layout();
    const size_t count = (shape[axis] + block[axis] - 1) / block[axis];
    if (count == extents[axis]) continue;
    const size_t repeats = part.is_uniform(axis) ? count : part.block[axis] / block[axis];
    const size_t rows = outer * extents[axis];
    const size_t inner = extents.total_nr_elems() / rows;
    extents[axis] *= repeats;
    values = reshaped(viewed(reshaped(values, {rows, inner}), AxisView{{{0}, {2}}}, {rows, repeats, inner}),
                      extents);
    extents[axis] = count;
    values = viewed(values, whole, extents);
  }
  return values;
}

class ConcatRecipe final : public PieceRecipe {
 public:
  ConcatRecipe(std::vector<ConstantPtr> inputs, size_t axis, const Backend& cpu)
      : inputs_(std::move(inputs)), axis_(axis), cpu_(cpu) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const HostTensorND piece(CompNode(), shape_of(box), inputs_[0]->layout().dtype);
    const auto [start, count, step] = box[axis_];
    Box source = box;
    Box target = whole_box(piece.shape());
    int64_t done = 0;
    int64_t first_row = 0;
    for (const ConstantPtr& input : inputs_) {
      const int64_t end_row = first_row + input->layout().extent(axis_);
      const int64_t end = end_row <= start ? 0 : std::min(count, (end_row - start + step - 1) / step);
      if (end > done) {
        source[axis_] = {start + done * step - first_row, end - done, step};
        target[axis_] = {done, end - done};
        reader.read_into(view_of_box(piece, target), input, source);
        done = end;
      }
      first_row = end_row;
    }
    return piece;
  }

  std::vector<ConstantPtr> sources() const override { return inputs_; }

  std::optional<Encoding> encoding() const override {
    std::call_once(has_looked_, [&] { encoding_ = join_encodings(); });
    return encoding_ ? std::optional(*encoding_) : std::nullopt;
  }

 private:
  std::unique_ptr<const Encoding> join_encodings() const {
    if (std::ranges::none_of(inputs_, is_encoded)) return nullptr;
    std::vector<Encoding> encodings;
    const auto dtype_of_codes = [](const Encoding& x) { return x[Encoding::kCodes].values->layout().dtype; };
    for (const ConstantPtr& input : inputs_) {
      std::optional<Encoding> own = encoding_of(input);
      if (!own || !own->is_compact()) return nullptr;
      encodings.push_back(*std::move(own));
      if (dtype_of_codes(encodings.back()) != dtype_of_codes(encodings[0])) return nullptr;
    }
    auto joint = std::make_unique<Encoding>();
    for (uint8_t part = 0; part < Encoding::kParts; ++part)
      joint->parts[part] = join_part(encodings, Encoding::Part{part});
    return joint;
  }

  /// The largest block that lies within one input, and within one of that input's blocks.
  TensorShape common_block(const std::vector<Encoding>& encodings, Encoding::Part part) const {
    TensorShape block = joint_shape(inputs_, axis_);
    for (size_t axis = 0; axis < block.ndim; ++axis) {
      size_t common = 0;
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const Blocked& own = encodings[i][part];
        if (own.values && !own.is_uniform(axis)) common = std::gcd(common, own.block[axis]);
        if (axis == axis_ && i + 1 < inputs_.size()) common = std::gcd(common, inputs_[i]->layout()[axis]);
      }
      if (common != 0) block[axis] = common;
    }
    return block;
  }

  Blocked join_part(const std::vector<Encoding>& encodings, Encoding::Part part) const {
    CodeType type = CodeType::kNone;
    DType dtype;
    for (const Encoding& encoding : encodings) {
      if (!encoding.has(part)) continue;
      const Blocked& own = encoding[part];
      const bool differs = type != CodeType::kNone && own.values->layout().dtype != dtype;
      dtype = differs ? dtype::Float32() : own.values->layout().dtype;
      type = differs ? CodeType::kFloat32 : bits_of(own.type) > bits_of(type) ? own.type : type;
    }
    if (type == CodeType::kNone) return {};
    const TensorShape block = common_block(encodings, part);
    const double neutral = part == Encoding::kScales ? 1 : 0;
    const Blocked absent =
        Blocked::of(std::make_shared<const Constant>(make_real_tensor({&neutral, 1}, {}, dtype)));
    std::vector<ConstantPtr> values;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TensorShape shape = inputs_[i]->layout();
      Blocked own = encodings[i].has(part) ? encodings[i][part] : broadcast(absent, {}, shape);
      if (own.values->layout().dtype != dtype) {
        opr::Formula cast;
        cast.cast(cast.input(0, own.values->layout().dtype), dtype);
        own.values = folded(std::move(cast), {own.values}, cpu_);
      }
      values.push_back(values_by_block(own, shape, block));
    }
    return {concatenated(std::move(values), axis_, cpu_), type, block};
  }

  std::vector<ConstantPtr> inputs_;
  size_t axis_;
  const Backend& cpu_;
  mutable std::once_flag has_looked_;
  mutable std::unique_ptr<const Encoding> encoding_;
};

}  // namespace

ConstantPtr concatenated(std::vector<ConstantPtr> inputs, size_t axis, const Backend& cpu) {
  std::erase_if(inputs, [](const ConstantPtr& input) { return input->layout().is_empty(); });
  const DType dtype = inputs[0]->layout().dtype;
  const TensorShape shape = joint_shape(inputs, axis);
  return make_piecewise(dtype, shape, std::make_shared<const ConcatRecipe>(std::move(inputs), axis, cpu));
}

}  // namespace inlay::rewrite
