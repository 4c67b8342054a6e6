// From the forms that a tensor may have in a protobuf file to a constant.

#include <charconv>
#include <cstring>

#include "element_types.h"
#include "files/proto_file.h"
#include "inlay/core/constant_memory.h"
#include "inlay/core/constant_pieces.h"
#include "inlay/core/elements.h"
#include "inlay/core/error_context.h"
#include "inlay/onnx/stored_data_set.h"
#include "inlay/tensor_io/raw_tensor.h"

namespace inlay::onnx {
namespace {

void expect_data(uint64_t given, uint64_t needed, const char* unit, const TensorLayout& layout) {
  if (given == needed) return;
  fail("it has too {} data: {} {}, where {} {} takes {}", given < needed ? "little" : "much", given, unit,
       layout.dtype.name(), layout.to_string(), needed);
}

/// Each element is the low bytes of one of `values`.
template <class Values>
HostTensorND from_values(const Values& values, const TensorLayout& layout) {
  expect_data(static_cast<uint64_t>(values.size()), layout.total_nr_elems(), "values", layout);
  TensorStorage storage = TensorStorage::allocate(CompNode::default_cpu(), byte_count(layout));
  std::byte* element = storage.data.get();
  for (const auto value : values) {
    std::memcpy(element, &value, std::min(sizeof(value), layout.dtype.size()));
    element += layout.dtype.size();
  }
  return tensor_over(std::move(storage), layout);
}

HostTensorND from_bytes(const std::string& bytes, const TensorLayout& layout) {
  expect_data(bytes.size(), byte_count(layout), "bytes", layout);
  TensorStorage storage = TensorStorage::allocate(CompNode::default_cpu(), bytes.size());
  bytes.copy(reinterpret_cast<char*>(storage.data.get()), bytes.size());
  return tensor_over(std::move(storage), layout);
}

HostTensorND from_message(const proto::TensorProto& tensor, const TensorLayout& layout) {
  if (!tensor.raw_data().empty()) return from_bytes(tensor.raw_data(), layout);
  switch (layout.dtype.enumv()) {
    case DTypeEnum::Float32: return from_values(tensor.float_data(), layout);
    case DTypeEnum::Float64: return from_values(tensor.double_data(), layout);
    case DTypeEnum::Int64: return from_values(tensor.int64_data(), layout);
    case DTypeEnum::Uint32:
    case DTypeEnum::Uint64: return from_values(tensor.uint64_data(), layout);
    default: return from_values(tensor.int32_data(), layout);
  }
}

uint64_t byte_number(const proto::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) {
    fail("its external data's {} is '{}', which is no number of bytes", entry.key(), text);
  }
  return static_cast<uint64_t>(number);
}

/// `indices` holds, for each value, its place in row-major order or its coordinates.
HostTensorND densify(const HostTensorND& values, const HostTensorND& indices, const TensorLayout& layout) {
  HostTensorND dense(CompNode(), layout);
  std::fill_n(dense.raw_ptr(), byte_count(layout), std::byte());
  const TensorShape extents =
      indices.shape().ndim == 1 ? TensorShape{layout.total_nr_elems()} : TensorShape(layout);
  const std::byte* entry = indices.raw_ptr();
  const size_t width = layout.dtype.size();
  for (size_t i = 0; i < values.shape(0); ++i) {
    size_t place = 0;
    for (size_t axis = 0; axis < extents.ndim; ++axis, entry += indices.dtype().size()) {
      const int64_t index = load_integer(entry, indices.dtype());
      if (index < 0 || index >= extents.extent(axis)) {
        fail("the index {} is outside a sparse tensor of shape {}", index, layout.to_string());
      }
      place = place * extents[axis] + static_cast<size_t>(index);
    }
    std::memcpy(dense.raw_ptr() + place * width, values.raw_ptr() + i * width, width);
  }
  return dense;
}

}  // namespace

ConstantPtr ProtoFile::constant_in_file(Range data, const TensorLayout& layout) const {
  expect_data(data.size, byte_count(layout), "bytes", layout);
  return StoredTensor{tensor_file_, data.offset, layout}.to_constant();
}

template <class Real>
ConstantPtr ProtoFile::real_constant(Range first, const google::protobuf::RepeatedField<Real>& rest,
                                     const TensorLayout& layout) const {
  if (rest.empty()) return constant_in_file(first, layout);
  std::string bytes = file_->read_text(first.offset, first.size);
  bytes.append(reinterpret_cast<const char*>(rest.data()), static_cast<size_t>(rest.size()) * sizeof(Real));
  return std::make_shared<const Constant>(from_bytes(bytes, layout));
}

TensorValue ProtoFile::value(const proto::TensorProto& tensor) {
  const std::optional<ElementType> type = type_from_code(tensor.data_type());
  if (!type) throw Unsupported(describe_lacking_type(tensor.data_type()));
  if (tensor.has_segment()) throw Unsupported("tensors stored in segments");
  const TensorLayout layout =
      checked_layout({tensor.dims().data(), static_cast<size_t>(tensor.dims_size())}, type->dtype);
  if (!type->is_sub_byte() || layout.is_empty()) return {constant(tensor, layout), type->sub_byte};
  // Raw data and the list of integers both hold packed bytes.
  const auto in_byte = static_cast<size_t>(8 / bits_of(type->sub_byte));
  const TensorLayout packed({(layout.total_nr_elems() + in_byte - 1) / in_byte}, dtype::Uint8());
  const ConstantPtr bytes = within(fmt::format("packed {} {}", type->name(), layout.to_string()),
                                   [&] { return constant(tensor, packed); });
  return {sub_byte_constant(bytes, type->sub_byte, layout), type->sub_byte};
}

ConstantPtr ProtoFile::constant(const proto::TensorProto& tensor, const TensorLayout& layout) {
  using proto::TensorProto;
  if (tensor.data_location() == TensorProto::EXTERNAL) return external_constant(tensor, layout);
  const std::optional<Range> raw = left_in_file(tensor, TensorProto::kRawDataFieldNumber);
  if (raw && !tensor.has_raw_data()) return constant_in_file(*raw, layout);
  if (tensor.raw_data().empty()) {
    const std::optional<Range> floats = left_in_file(tensor, TensorProto::kFloatDataFieldNumber);
    const std::optional<Range> doubles = left_in_file(tensor, TensorProto::kDoubleDataFieldNumber);
    if (floats && layout.dtype == dtype::Float32())
      return real_constant(*floats, tensor.float_data(), layout);
    if (doubles && layout.dtype == dtype::Float64())
      return real_constant(*doubles, tensor.double_data(), layout);
  }
  return std::make_shared<const Constant>(from_message(tensor, layout));
}

ConstantPtr ProtoFile::external_constant(const proto::TensorProto& tensor, const TensorLayout& layout) {
  std::string location;
  uint64_t offset = 0;
  for (const proto::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_number(entry);
    // A length of 0 stands for none.
    if (entry.key() == "length" && byte_number(entry) != 0) {
      expect_data(byte_number(entry), byte_count(layout), "bytes", layout);
    }
  }
  return weight_folder_.constant(location, offset, layout);
}

TensorValue ProtoFile::value(const proto::SparseTensorProto& tensor) {
  const TensorValue given = value(tensor.values());
  const ConstantPtr values = given.constant;
  // Without values there is no need for indices.
  const ConstantPtr indices =
      tensor.indices().has_data_type()
          ? value(tensor.indices()).constant
          : std::make_shared<const Constant>(make_integer_tensor({}, {0}, dtype::Int64()));
  const TensorLayout layout =
      checked_layout({tensor.dims().data(), static_cast<size_t>(tensor.dims_size())}, values->layout().dtype);
  const size_t count = values->layout().total_nr_elems();
  const TensorLayout& places = indices->layout();
  if (values->layout().ndim != 1 || !places.dtype.is_integer() ||
      (places != TensorShape{count} && places != TensorShape{count, layout.ndim})) {
    fail("the {} indices {} do not fit the values {} of a sparse tensor", places.dtype.name(),
         places.to_string(), values->layout().to_string());
  }
  const auto compute = [=] { return densify(values->load(), indices->load(), layout); };
  return {std::make_shared<const Constant>(layout.dtype, layout, DerivedLoader{{values, indices}, compute}),
          given.sub_byte};
}

HostTensorND own_copy(const ConstantPtr& constant) {
  const HostTensorND copy(CompNode(), constant->layout());
  if (!copy.empty()) PieceReader().read_into(copy, constant, whole_box(copy.shape()));
  return copy;
}

NamedTensor read_tensor_proto(const std::filesystem::path& path) {
  NamedConstant tensor = open_tensor_proto(path);
  return {std::move(tensor.name), own_copy(tensor.value)};
}

NamedConstant open_tensor_proto(const std::filesystem::path& path) {
  return within(path.string(), [&] {
    proto::TensorProto tensor;
    ProtoFile file(path, tensor);
    try {
      ConstantPtr value = file.value(tensor).constant;
      if (const StoredTensor* stored = StoredTensor::of(*value))
        stored->file->expect_size(stored->offset + byte_count(stored->layout));
      return NamedConstant{tensor.name(), std::move(value)};
    } catch (const Unsupported& lacking) {
      fail<Unsupported>("inlay lacks {}", lacking.what());
    }
  });
}

}  // namespace inlay::onnx
