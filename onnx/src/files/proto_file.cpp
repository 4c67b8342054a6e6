// Parsing a file around its weights. proto_tensors.cpp has the rest of `ProtoFile`.

#include "files/proto_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <limits>

#include "inlay/core/fail.h"
#include "model_limits.h"

namespace inlay::onnx {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// Anything shorter is parsed whole by protobuf.
constexpr int kLargeFieldBytes = 1024;

[[noreturn]] void fail_damaged(uint64_t offset) {
  fail("it is damaged, cut off, or no ONNX file: the data from byte {} on cannot be parsed", offset);
}

CodedInputStream stream_over(const std::byte* bytes, uint64_t size) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes), static_cast<int>(size));
}

struct Field {
  int number = 0;
  /// Of a field that states its length, whose payload then ends where the stream stands.
  int payload_size = 0;
};

Field skip_field(CodedInputStream& stream, uint64_t stream_offset) {
  const uint64_t offset = stream_offset + static_cast<uint64_t>(stream.CurrentPosition());
  const uint32_t tag = stream.ReadTag();
  Field field{.number = WireFormatLite::GetTagFieldNumber(tag)};
  if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
    if (!WireFormatLite::SkipField(&stream, tag)) fail_damaged(offset);
    return field;
  }
  if (!stream.ReadVarintSizeAsInt(&field.payload_size)) fail_damaged(offset);
  if (!stream.Skip(field.payload_size)) {
    fail("it is cut off, or no ONNX file: the field at byte {} lacks the {} bytes that it announces", offset,
         field.payload_size);
  }
  return field;
}

Message* open_submessage(Message& message, int number) {
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByNumber(number);
  if (!field || field->type() != FieldDescriptor::TYPE_MESSAGE) return nullptr;
  return field->is_repeated() ? message.GetReflection()->AddMessage(&message, field)
                              : message.GetReflection()->MutableMessage(&message, field);
}

}  // namespace

ProtoFile::ProtoFile(const std::filesystem::path& path, Message& message)
    : file_(std::make_shared<const File>(path)),
      tensor_file_(std::make_shared<const TensorFile>(path.string(), [file = file_] { return file; })),
      weight_folder_(path) {
  file_->expect_content();
  const uint64_t size = file_->size();
  // The tensors must come from the version that is parsed.
  tensor_file_->expect_size(size);
  if (size > std::numeric_limits<int>::max())
    fail("it has {} bytes, and a protobuf file ends at 2 GiB", size);
  parse(message, file_->map(0, size).data.get(), {0, size}, 0, kLargeFieldBytes);
}

// A message may come in parts, with its fields in any order, so the tensor's type and shape are not known
// yet.
bool ProtoFile::leave_in_file(proto::TensorProto& tensor, int field, Range payload) {
  using proto::TensorProto;
  if (field == TensorProto::kRawDataFieldNumber) {
    // Of several strings the last one counts.
    tensor.clear_raw_data();
    data_left_in_file_[{&tensor, field}] = payload;
    return true;
  }
  // Packed floats and doubles have the same bytes as raw data. Parts of a list join, and only the first is
  // left.
  const bool starts_floats = field == TensorProto::kFloatDataFieldNumber && tensor.float_data().empty() &&
                             payload.size % sizeof(float) == 0;
  const bool starts_doubles = field == TensorProto::kDoubleDataFieldNumber && tensor.double_data().empty() &&
                              payload.size % sizeof(double) == 0;
  return (starts_floats || starts_doubles) &&
         data_left_in_file_.try_emplace({&tensor, field}, payload).second;
}

std::optional<ProtoFile::Range> ProtoFile::left_in_file(const proto::TensorProto& tensor, int field) const {
  const auto entry = data_left_in_file_.find({&tensor, field});
  return entry == data_left_in_file_.end() ? std::nullopt : std::optional(entry->second);
}

void ProtoFile::parse(Message& message, const std::byte* file, Range range, size_t depth, int least_opened) {
  if (depth > kMaxNesting) fail("its messages are nested deeper than the limit of {}", kMaxNesting);
  CodedInputStream stream = stream_over(file + range.offset, range.size);
  const auto position = [&] { return range.offset + static_cast<uint64_t>(stream.CurrentPosition()); };
  uint64_t parsed = range.offset;
  const auto parse_until = [&](uint64_t end) {
    CodedInputStream part = stream_over(file + parsed, end - parsed);
    part.SetRecursionLimit(static_cast<int>(kMaxNesting - depth));
    if (!message.MergeFromCodedStream(&part) || !part.ConsumedEntireMessage()) {
      // Protobuf tells neither where nor why. Opening every message here finds out both.
      const std::unique_ptr<Message> again(message.New());
      if (least_opened > 1) parse(*again, file, {parsed, end - parsed}, depth, 1);
      fail_damaged(parsed);
    }
    parsed = end;
  };
  const bool is_graph = dynamic_cast<const proto::GraphProto*>(&message) != nullptr;
  auto* const tensor = dynamic_cast<proto::TensorProto*>(&message);

  for (size_t nodes = 0; position() < range.offset + range.size;) {
    const uint64_t start = position();
    const Field field = skip_field(stream, range.offset);
    if (is_graph && field.number == proto::GraphProto::kNodeFieldNumber && ++nodes > kMaxNodes) {
      fail("it has more nodes than the limit of {}", kMaxNodes);
    }
    if (field.payload_size < least_opened) continue;
    parse_until(start);
    const auto size = static_cast<uint64_t>(field.payload_size);
    const Range payload{position() - size, size};
    if (tensor && leave_in_file(*tensor, field.number, payload)) {
      parsed = position();
    } else if (Message* inner = open_submessage(message, field.number)) {
      parse(*inner, file, payload, depth + 1, least_opened);
      parsed = position();
    }
  }
  parse_until(position());
}

}  // namespace inlay::onnx
