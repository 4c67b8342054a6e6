#include "lower/quantized/blocks.h"

#include <algorithm>

#include "inlay/core/constant_pieces.h"
#include "inlay/core/elements.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/io.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"

namespace inlay::onnx {
namespace {

using opr::Elemwise;
using opr::ImmutableTensor;

/// Null for an empty constant too, which has no encoding.
ConstantPtr constant_of(SymbolVar x) {
  const ConstantPtr& constant = x.type().constant;
  return constant && !constant->layout().is_empty() ? constant : nullptr;
}

Dims ones_but(size_t rank, size_t axis, int64_t extent) {
  Dims shape(rank, 1);
  shape[axis] = extent;
  return shape;
}

/// `extent` is a vector of one integer.
SymbolVar cut_to(SymbolVar x, size_t axis, SymbolVar extent) {
  if (extent.type().values == Dims{x.type().shape[axis]}) return x;
  return part_of(x, static_cast<int>(axis), constants(x, {0}), extent);
}

/// Each element by itself, with the bits that it has in the file.
Blocked elements_of(const ConstantPtr& constant) {
  const std::optional<Encoding> stated = stated_encoding(*constant);
  const bool is_bare = stated && stated->has_only_codes() && stated->is_compact();
  return is_bare ? (*stated)[Encoding::kCodes] : Blocked::of(constant);
}

Blocked blocked(const ConstantPtr& parameter, Blocks blocks, const TensorShape& shape) {
  Blocked part = elements_of(parameter);
  if (parameter->layout().ndim == 0) return broadcast(part, TensorShape(), shape);
  part.block[blocks.axis] = std::min(static_cast<size_t>(blocks.size), shape[blocks.axis]);
  return part;
}

bool can_be_encoded(SymbolVar part) {
  return constant_of(part) && code_type_of(part.dtype()) != CodeType::kNone;
}

ConstantPtr unpacked_constant(const ConstantPtr& bytes, int bits, size_t count) {
  TensorShape shape = bytes->layout();
  size_t& row = shape[shape.ndim - 1];
  row *= static_cast<size_t>(8 / bits);
  ConstantPtr whole =
      bits == 8 ? bytes : sub_byte_constant(bytes, bits == 4 ? CodeType::kUint4 : CodeType::kUint2, shape);
  if (row == count) return whole;
  row = count;
  AxisView view;
  for (size_t axis = 0; axis < shape.ndim; ++axis) view.axes.push_back({axis});
  return viewed(std::move(whole), view, shape);
}

}  // namespace

Dims Blocks::parameter_shape(Dims shape) const {
  shape[axis] = ceil_div(shape[axis], size);
  return shape;
}

SymbolVar repeated(SymbolVar parameter, Blocks blocks, SymbolVar tensor) {
  const size_t axis = blocks.axis;
  if (parameter.rank() == 0 || parameter.type().shape[axis] == 1) return parameter;
  Graph& graph = tensor.graph();
  const SymbolVar extent = opr::GetVarShape::make(tensor, static_cast<int>(axis));
  // A block may be far longer than the axis, and is then repeated only as far as the axis goes.
  const SymbolVar most = Elemwise::make({extent, opr::integers(graph, {1})}, Elemwise::Mode::MAX);
  const auto repeats_on = [&](size_t rank, size_t place) {
    return Elemwise::make({opr::integers(graph, ones_but(rank, place, blocks.size)), most},
                          Elemwise::Mode::MIN);
  };
  const SymbolVar apart = opr::Broadcast::make(opr::unsqueeze(parameter, opr::integers(graph, {axis + 1})),
                                               repeats_on(parameter.rank() + 1, axis + 1));
  return cut_to(apart.reshape(parameter.symshape() * repeats_on(parameter.rank(), axis)), axis, extent);
}

SymbolVar dequantized(SymbolVar codes, const Quantization& quantization, Blocks blocks, DType dtype) {
  const auto [scale, zero] = quantization;
  if (can_be_encoded(codes) && can_be_encoded(scale) && (!zero.node() || can_be_encoded(zero))) {
    const TensorShape shape = codes.shape();
    Encoding encoding{{elements_of(constant_of(codes))}};
    if (zero.node()) encoding[Encoding::kZeros] = blocked(constant_of(zero), blocks, shape);
    encoding[Encoding::kScales] = blocked(constant_of(scale), blocks, shape);
    return ImmutableTensor::make(codes.graph(), decoded(std::move(encoding), dtype, shape));
  }
  const SymbolVar zeros =
      zero.node() ? repeated(zero, blocks, codes) : scalar(codes.graph(), 0, dtype::Float32());
  return opr::TypeCvt::make(opr::dequantize(codes, repeated(scale, blocks, codes), zeros), dtype);
}

SymbolVar with_shape(SymbolVar x, const Dims& shape) {
  if (x.type().shape == shape) return x;
  const SymbolVar view = x.reshape(opr::integers(x.graph(), shape));
  return constant_of(x) ? ImmutableTensor::make(x.graph(), reshaped(constant_of(x), view.shape())) : view;
}

SymbolVar unpacked(SymbolVar bytes, int bits, const Dim& count) {
  Graph& graph = bytes.graph();
  if (const ConstantPtr constant = constant_of(bytes); constant && count.is_constant())
    return ImmutableTensor::make(graph,
                                 unpacked_constant(constant, bits, static_cast<size_t>(count.value())));
  const size_t last = bytes.rank() - 1;
  Integers places;
  for (int place = 0; place < 8; place += bits) places.push_back(place);
  const SymbolVar shifts =
      ImmutableTensor::make(graph, make_integer_tensor(places, {places.size()}, dtype::Uint8()));
  const SymbolVar shifted =
      Elemwise::make({opr::unsqueeze(bytes, opr::integers(graph, {last + 1})), shifts}, Elemwise::Mode::SHR);
  const SymbolVar codes =
      Elemwise::make({shifted, bytes.make_scalar_dt((1 << bits) - 1)}, Elemwise::Mode::AND);
  const SymbolVar shape =
      bytes.symshape() * opr::integers(graph, ones_but(last + 1, last, std::ssize(places)));
  return cut_to(codes.reshape(shape), last, opr::integers(graph, {count}));
}

}  // namespace inlay::onnx
