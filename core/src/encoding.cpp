#include "inlay/core/encoding.h"

#include <algorithm>

#include "blocked_piece.h"
#include "inlay/core/elements.h"

namespace inlay {
namespace {

class DecodedRecipe final : public PieceRecipe {
 public:
  DecodedRecipe(Encoding encoding, DType dtype) : encoding_(std::move(encoding)), dtype_(dtype) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const ConstantPtr& codes = encoding_[Encoding::kCodes].values;
    if (encoding_.has_only_codes() && codes->layout().dtype == dtype_) return reader.read(codes, box);
    const HostTensorND piece(CompNode(), shape_of(box), dtype::Float32());
    float* const values = piece.ptr<float>();
    std::fill_n(values, piece.shape().total_nr_elems(), 0.F);
    join(values, reader, Encoding::kCodes, box, [](float, float code) { return code; });
    join(values, reader, Encoding::kZeros, box, std::minus());
    join(values, reader, Encoding::kScales, box, std::multiplies());
    join(values, reader, Encoding::kOffsets, box, std::plus());
    if (dtype_ == dtype::Float32()) return piece;
    const HostTensorND narrow(CompNode(), piece.shape(), dtype_);
    for (size_t i = 0, count = piece.shape().total_nr_elems(); i < count; ++i)
      store_real(narrow.raw_ptr() + i * dtype_.size(), dtype_, values[i]);
    return narrow;
  }

  std::vector<ConstantPtr> sources() const override {
    std::vector<ConstantPtr> all;
    for (const Blocked& part : encoding_.parts) {
      if (part.values) all.push_back(part.values);
    }
    return all;
  }

  std::optional<Encoding> encoding() const override { return encoding_; }

 private:
  template <class Join>
  void join(float* values, PieceReader& reader, Encoding::Part part, const Box& box, Join combine) const {
    if (!encoding_.has(part)) return;
    const BlockedPiece piece(reader, encoding_[part], box);
    visit_dtype(piece.dtype(), [&]<class T>() {
      if constexpr (sizeof(T) <= sizeof(float)) {
        piece.for_each<T>([&](T number) {
          *values = combine(*values, static_cast<float>(number));
          ++values;
        });
      }
    });
  }

  Encoding encoding_;
  DType dtype_;
};

/// A vector of integers of less than 8 bits.
class SubByteRecipe final : public PieceRecipe {
 public:
  SubByteRecipe(ConstantPtr bytes, CodeType type) : bytes_(std::move(bytes)), type_(type) {}

  static DType dtype_for(CodeType type) { return is_unsigned(type) ? DTypeEnum::Uint8 : DTypeEnum::Int8; }

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const int64_t in_byte = 8 / bits_of(type_);
    const int64_t first = box[0].start / in_byte;
    const int64_t count = box[0].last() / in_byte - first + 1;
    const HostTensorND bytes(CompNode(), {static_cast<size_t>(count)}, bytes_->layout().dtype);
    reader.read_into(bytes, bytes_, {{first, count}});
    const HostTensorND codes(CompNode(), {static_cast<size_t>(count * in_byte)}, dtype_for(type_));
    (in_byte == 2 ? spread<4> : spread<2>)(reinterpret_cast<const uint8_t*>(bytes.raw_ptr()), count,
                                           !is_unsigned(type_), reinterpret_cast<uint8_t*>(codes.raw_ptr()));
    return view_of_box(codes, {{box[0].start - first * in_byte, box[0].count, box[0].step}});
  }

  std::vector<ConstantPtr> sources() const override { return {bytes_}; }

 private:
  template <int kBits>
  static void spread(const uint8_t* bytes, int64_t count, bool is_signed, uint8_t* codes) {
    const int sign = is_signed ? 1 << (kBits - 1) : 0;
    for (const uint8_t byte : std::span(bytes, static_cast<size_t>(count))) {
      for (int shift = 0; shift < 8; shift += kBits)
        *codes++ = static_cast<uint8_t>(((byte >> shift & ((1 << kBits) - 1)) ^ sign) - sign);
    }
  }

  ConstantPtr bytes_;
  CodeType type_;
};

}  // namespace

std::string_view name_of(CodeType type) {
  static constexpr std::string_view kNames[] = {"none",  "float32", "float16", "bfloat16", "int8",
                                                "uint8", "int4",    "uint4",   "int2",     "uint2"};
  return kNames[static_cast<size_t>(type)];
}

CodeType code_type_of(DType dtype) {
  switch (dtype.enumv()) {
    case DTypeEnum::Float32: return CodeType::kFloat32;
    case DTypeEnum::Float16: return CodeType::kFloat16;
    case DTypeEnum::BFloat16: return CodeType::kBFloat16;
    case DTypeEnum::Int8: return CodeType::kInt8;
    case DTypeEnum::Uint8: return CodeType::kUint8;
    default: return CodeType::kNone;
  }
}

Blocked Blocked::of(ConstantPtr constant) {
  Blocked plain{nullptr, code_type_of(constant->layout().dtype), constant->layout()};
  for (size_t axis = 0; axis < plain.block.ndim; ++axis) plain.block[axis] = 1;
  plain.values = std::move(constant);
  return plain;
}

bool Encoding::is_compact() const {
  return bits_of(parts[kCodes].type) < 32 && parts[kCodes].block.total_nr_elems() == 1;
}

std::optional<Encoding> Encoding::transformed(
    const std::function<std::optional<Blocked>(const Blocked&)>& transform) const {
  Encoding result = *this;
  for (Blocked& part : result.parts) {
    std::optional<Blocked> changed = part.values ? transform(part) : part;
    if (!changed) return std::nullopt;
    part = *std::move(changed);
  }
  return result;
}

std::optional<Encoding> stated_encoding(const Constant& constant) {
  const PieceRecipe* const recipe = PieceRecipe::of(constant);
  return recipe && !constant.layout().is_empty() ? recipe->encoding() : std::nullopt;
}

std::optional<Encoding> encoding_of(const ConstantPtr& constant) {
  if (std::optional<Encoding> stated = stated_encoding(*constant)) return stated;
  if (code_type_of(constant->layout().dtype) == CodeType::kNone || constant->layout().is_empty())
    return std::nullopt;
  return Encoding{{Blocked::of(constant)}};
}

ConstantPtr decoded(Encoding encoding, DType dtype, const TensorShape& shape) {
  return make_piecewise(dtype, shape, std::make_shared<const DecodedRecipe>(std::move(encoding), dtype));
}

ConstantPtr sub_byte_constant(ConstantPtr bytes, CodeType type, const TensorShape& shape) {
  const DType dtype = SubByteRecipe::dtype_for(type);
  const TensorShape flat_bytes{bytes->layout().total_nr_elems()};
  const TensorShape flat{shape.total_nr_elems()};
  const auto recipe = std::make_shared<const SubByteRecipe>(reshaped(std::move(bytes), flat_bytes), type);
  Blocked codes = Blocked::of(reshaped(make_piecewise(dtype, flat, recipe), shape));
  codes.type = type;
  return decoded({{std::move(codes)}}, dtype, shape);
}

}  // namespace inlay
