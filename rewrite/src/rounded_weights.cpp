#include "rounded_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "block_runs.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/error.h"
#include "inlay/core/for_each_piece.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/opr/elementwise_op.h"

namespace inlay::rewrite {
namespace {

/// Whether float16 serves for numbers up to this magnitude: none overflows, and only those that hardly count
/// beside the largest lose digits as denormals.
bool suits_float16(float largest) { return largest == 0 || (largest >= 0x1p-10F && largest <= 65504); }

class CastRecipe final : public PieceRecipe {
 public:
  CastRecipe(ConstantPtr source, DType dtype, const Backend& cpu) : source_(std::move(source)), cpu_(cpu) {
    opr::Formula formula;
    formula.cast(formula.input(0, source_->layout().dtype), dtype);
    op_ = std::make_shared<const opr::ElementwiseOp>(std::move(formula));
  }

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const HostTensorND piece = reader.read(source_, box);
    const VarType type{piece.dtype(), to_dims(piece.shape())};
    return evaluate(op_, {&type, 1}, {&piece, 1}, cpu_);
  }

  std::vector<ConstantPtr> sources() const override { return {source_}; }

 private:
  ConstantPtr source_;
  OperatorPtr op_;
  const Backend& cpu_;
};

ConstantPtr cast(const ConstantPtr& source, DType dtype, const Backend& cpu) {
  if (source->layout().dtype == dtype) return source;
  return make_piecewise(dtype, source->layout(), std::make_shared<const CastRecipe>(source, dtype, cpu));
}

/// Stands for weights whose file could not be read while planning, which needs none. Their range is unknown,
/// so they must not be rounded even if the file has come since.
class UnreadableRecipe final : public PieceRecipe {
 public:
  UnreadableRecipe(ConstantPtr weights, std::string reason)
      : weights_(std::move(weights)), reason_(std::move(reason)) {}

  HostTensorND read(PieceReader&, const Box&) const override { throw InvalidArgument(reason_); }
  std::vector<ConstantPtr> sources() const override { return {weights_}; }

 private:
  ConstantPtr weights_;
  std::string reason_;
};

HostTensorND contiguous(const HostTensorND& piece) {
  if (piece.layout().is_contiguous()) return piece;
  const HostTensorND dense(CompNode(), piece.shape(), piece.dtype());
  copy_elements(dense, piece);
  return dense;
}

std::span<float> floats_of(const HostTensorND& dense) {
  return {dense.ptr<float>(), dense.shape().total_nr_elems()};
}

/// For each of these blocks of float32 weights, the weight of the largest magnitude. NaN counts as the
/// largest, and of two opposite weights the negative one.
HostTensorND find_extremes(PieceReader& reader, const ConstantPtr& weights, const TensorShape& block,
                           const Box& blocks) {
  // With the sign as its lowest bit, a float's bits have that order.
  std::vector<uint32_t> keys(shape_of(blocks).total_nr_elems());
  const auto key_of = [](float weight) { return std::rotl(std::bit_cast<uint32_t>(weight), 1); };
  for_each_piece(elements_of(blocks, block, weights->layout()), PieceOrder::kAny, [&](const Box& box) {
    const HostTensorND piece = contiguous(reader.read(weights, box));
    const float* const values = piece.ptr<float>();
    for_each_block_run(box, block, blocks, [&](const BlockRun& run) {
      const std::span<const float> some(values + run.first_element, run.count);
      uint32_t* key = &keys[run.first_block];
      if (run.is_in_one_block) {
        uint32_t most = *key;
        for (const float weight : some) most = std::max(most, key_of(weight));
        *key = most;
      } else {
        for (size_t i = 0; i < some.size(); ++i) key[i] = std::max(key[i], key_of(some[i]));
      }
    });
  });
  const HostTensorND extremes(CompNode(), shape_of(blocks), dtype::Float32());
  std::ranges::transform(keys, extremes.ptr<float>(),
                         [](uint32_t key) { return std::bit_cast<float>(std::rotr(key, 1)); });
  return extremes;
}

/// Packing takes a denormal for 0, so a scale never is one.
float normal_or_zero(float scale) { return std::abs(scale) < std::numeric_limits<float>::min() ? 0 : scale; }

/// Turns float32 weights into integer codes and their scales.
struct Quantizer {
  ConstantPtr weights;
  Rounding rounding;
  /// The scales of int8, which are few and each depend on many weights. Those of int4 would be a large share
  /// of the encoded weights, so they are found again from their blocks.
  ConstantPtr held_scales;
  DType scale_dtype;

  /// As float32.
  HostTensorND scales(PieceReader& reader, const Box& blocks) const {
    if (held_scales) return contiguous(reader.read(held_scales, blocks));
    const HostTensorND found = find_extremes(reader, weights, rounding.block, blocks);
    for (float& scale : floats_of(found)) {
      scale = normal_or_zero(scale / -8);
      if (scale_dtype == dtype::Float16()) scale = static_cast<float>(static_cast<Half>(scale));
    }
    return found;
  }

  HostTensorND stored_scales(PieceReader& reader, const Box& blocks) const {
    const HostTensorND wide = scales(reader, blocks);
    if (scale_dtype == dtype::Float32()) return wide;
    const HostTensorND narrow(CompNode(), wide.shape(), scale_dtype);
    std::ranges::transform(floats_of(wide), reinterpret_cast<Half*>(narrow.raw_ptr()),
                           [](float scale) { return static_cast<Half>(scale); });
    return narrow;
  }

  HostTensorND codes(PieceReader& reader, const Box& box) const {
    const Box blocks = blocks_of(box, rounding.block);
    const HostTensorND block_scales = scales(reader, blocks);
    const HostTensorND piece = contiguous(reader.read(weights, box));
    const HostTensorND result(CompNode(), piece.shape(), dtype::Int8());
    const int32_t highest = (1 << (bits_of(rounding.codes) - 1)) - 1;
    const auto code_of = [highest](float weight, float scale) {
      // The sum has no bits for a fraction, so adding rounds to the nearest even, and in vector registers.
      constexpr float kRounder = 0x1.8p23F;
      const float divisor = scale == 0 ? std::numeric_limits<float>::infinity() : scale;
      const int32_t code =
          std::bit_cast<int32_t>(weight / divisor + kRounder) - std::bit_cast<int32_t>(kRounder);
      return static_cast<int8_t>(std::min(std::max(code, -highest - 1), highest));
    };
    const float* const all_values = piece.ptr<float>();
    const float* const all_scales = block_scales.ptr<float>();
    int8_t* const all_codes = result.ptr<int8_t>();
    for_each_block_run(box, rounding.block, blocks, [&](const BlockRun& run) {
      const float* const values = all_values + run.first_element;
      const float* const own_scales = all_scales + run.first_block;
      int8_t* const target = all_codes + run.first_element;
      if (run.is_in_one_block) {
        std::transform(values, values + run.count, target,
                       [code_of, scale = *own_scales](float weight) { return code_of(weight, scale); });
      } else {
        std::transform(values, values + run.count, own_scales, target, code_of);
      }
    });
    return result;
  }
};

/// The codes or the scales of a `Quantizer`.
class QuantizedRecipe final : public PieceRecipe {
 public:
  QuantizedRecipe(Quantizer quantizer, Encoding::Part part) : quantizer_(std::move(quantizer)), part_(part) {}

  // The quantizer takes no steps, so the positions between the wanted ones are computed too.
  HostTensorND read(PieceReader& reader, const Box& box) const override {
    Box cover = box;
    Box wanted = box;
    std::optional<size_t> stepped;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      cover[axis] = {box[axis].start, box[axis].last() - box[axis].start + 1};
      wanted[axis].start = 0;
      if (cover[axis].count > box[axis].count) stepped = axis;
    }
    if (stepped && std::cmp_greater(shape_of(cover).total_nr_elems(), kPieceElements))
      return read_halves(reader, box, *stepped);
    return view_of_box(
        part_ == Encoding::kCodes ? quantizer_.codes(reader, cover) : quantizer_.stored_scales(reader, cover),
        wanted);
  }

  std::vector<ConstantPtr> sources() const override {
    if (quantizer_.held_scales) return {quantizer_.weights, quantizer_.held_scales};
    return {quantizer_.weights};
  }

 private:
  HostTensorND read_halves(PieceReader& reader, Box box, size_t axis) const {
    const HostTensorND whole(CompNode(), shape_of(box),
                             part_ == Encoding::kCodes ? DType(dtype::Int8()) : quantizer_.scale_dtype);
    const auto [start, count, step] = box[axis];
    Box target = whole_box(whole.shape());
    for (const BoxAxis half : {BoxAxis{0, count / 2}, BoxAxis{count / 2, count - count / 2}}) {
      target[axis] = half;
      box[axis] = {start + half.start * step, half.count, step};
      copy_elements(view_of_box(whole, target), read(reader, box));
    }
    return whole;
  }

  Quantizer quantizer_;
  Encoding::Part part_;
};

TensorShape count_blocks(const TensorShape& shape, const TensorShape& block) {
  return shape_of(blocks_of(whole_box(shape), block));
}

/// `extremes` are those of the blocks for int8, and else that of all weights.
Encoding quantized(const ConstantPtr& weights, const Rounding& rounding, const HostTensorND& extremes) {
  Quantizer quantizer{weights, rounding, nullptr, dtype::Float32()};
  if (rounding.codes == CodeType::kInt8) {
    for (float& value : floats_of(extremes)) value = normal_or_zero(std::abs(value) / 127);
    quantizer.held_scales = std::make_shared<const Constant>(extremes);
  } else if (suits_float16(std::abs(*extremes.ptr<float>()) / 8)) {
    quantizer.scale_dtype = dtype::Float16();
  }
  const auto computed = [&](Encoding::Part part, DType dtype, const TensorShape& shape) {
    return make_piecewise(dtype, shape, std::make_shared<const QuantizedRecipe>(quantizer, part));
  };
  Encoding encoding;
  encoding[Encoding::kCodes] = Blocked::of(computed(Encoding::kCodes, dtype::Int8(), weights->layout()));
  encoding[Encoding::kCodes].type = rounding.codes;
  encoding[Encoding::kScales] = {quantizer.held_scales
                                     ? quantizer.held_scales
                                     : computed(Encoding::kScales, quantizer.scale_dtype,
                                                count_blocks(weights->layout(), rounding.block)),
                                 code_type_of(quantizer.scale_dtype), rounding.block};
  return encoding;
}

}  // namespace

ConstantPtr rounded(const ConstantPtr& weights, const Rounding& rounding, const Backend& cpu) {
  const TensorLayout& layout = weights->layout();
  const TensorShape block = rounding.codes == CodeType::kInt8 ? rounding.block : TensorShape(layout);
  const TensorShape counts = count_blocks(layout, block);
  ConstantPtr wide = cast(weights, dtype::Float32(), cpu);
  HostTensorND extremes;
  try {
    PieceReader reader;
    extremes = find_extremes(reader, wide, block, whole_box(counts));
  } catch (const InvalidArgument& error) {
    wide = make_piecewise(dtype::Float32(), layout,
                          std::make_shared<const UnreadableRecipe>(wide, error.what()));
    extremes = HostTensorND(CompNode(), counts, dtype::Float32());
    std::ranges::fill(floats_of(extremes), 0.F);
  }
  // Beyond this, a code times its scale might round to infinity.
  constexpr float kMostMagnitude = std::numeric_limits<float>::max() / 2;
  if (!std::ranges::all_of(floats_of(extremes),
                           [](float value) { return std::abs(value) <= kMostMagnitude; }))
    return weights;
  if (rounding.codes != CodeType::kFloat16)
    return decoded(quantized(wide, rounding, extremes), layout.dtype, layout);
  if (!suits_float16(std::abs(*extremes.ptr<float>()))) return weights;
  return decoded({{Blocked::of(cast(wide, dtype::Float16(), cpu))}}, layout.dtype, layout);
}

}  // namespace inlay::rewrite
