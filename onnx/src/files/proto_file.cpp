// Parsing a file around its weights. proto_tensors.cpp has the rest of `ProtoFile`.

#include "files/proto_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <array>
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

/// A range of a file, of which skipped bytes are never read. A mapping would not do: touching one field's
/// header makes up to 2 MiB of the weights around it resident.
class RangeReader final : public google::protobuf::io::CopyingInputStream {
 public:
  RangeReader(const File& file, uint64_t offset, uint64_t size)
      : file_(file), offset_(offset), end_(offset + size) {}

  int Read(void* buffer, int size) override {
    const uint64_t start = offset_;
    const int count = Skip(size);
    file_.read_into(buffer, start, static_cast<size_t>(count));
    return count;
  }

  int Skip(int count) override {
    const uint64_t skipped = std::min(static_cast<uint64_t>(count), end_ - offset_);
    offset_ += skipped;
    return static_cast<int>(skipped);
  }

 private:
  const File& file_;
  uint64_t offset_;
  uint64_t end_;
};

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

/// Makes room for a packed list of integers. Growing it instead would leave each smaller array in the arena.
void reserve_integers(proto::TensorProto& tensor, int field, RangeReader payload) {
  const auto reserve = [&](auto& list) {
    int count = list.size();
    std::array<uint8_t, 16 << 10> block{};
    // Only the last byte of an integer lacks the high bit.
    while (const int size = payload.Read(block.data(), static_cast<int>(block.size())))
      count += static_cast<int>(
          std::count_if(block.begin(), block.begin() + size, [](uint8_t byte) { return byte < 0x80; }));
    list.Reserve(count);
  };
  if (field == proto::TensorProto::kInt32DataFieldNumber) reserve(*tensor.mutable_int32_data());
  if (field == proto::TensorProto::kInt64DataFieldNumber) reserve(*tensor.mutable_int64_data());
  if (field == proto::TensorProto::kUint64DataFieldNumber) reserve(*tensor.mutable_uint64_data());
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
  parse(message, {0, size}, 0, kLargeFieldBytes);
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

void ProtoFile::parse(Message& message, Range range, size_t depth, int least_opened) {
  if (depth > kMaxNesting) fail("its messages are nested deeper than the limit of {}", kMaxNesting);
  RangeReader reader(*file_, range.offset, range.size);
  google::protobuf::io::CopyingInputStreamAdaptor blocks(&reader, kLargeFieldBytes);
  CodedInputStream stream(&blocks);
  const auto position = [&] { return range.offset + static_cast<uint64_t>(stream.CurrentPosition()); };
  uint64_t parsed = range.offset;
  const auto parse_until = [&](uint64_t end) {
    if (end == parsed) return;
    const std::string bytes = file_->read_text(parsed, end - parsed);
    largest_read_bytes_ = std::max(largest_read_bytes_, bytes.size());
    CodedInputStream part(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
    part.SetRecursionLimit(static_cast<int>(kMaxNesting - depth));
    if (!message.MergeFromCodedStream(&part) || !part.ConsumedEntireMessage()) {
      // Protobuf tells neither where nor why. Opening every message here finds out both.
      const std::unique_ptr<Message> again(message.New());
      if (least_opened > 1) parse(*again, {parsed, end - parsed}, depth, 1);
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
      parse(*inner, payload, depth + 1, least_opened);
      parsed = position();
    } else if (tensor) {
      reserve_integers(*tensor, field.number, RangeReader(*file_, payload.offset, payload.size));
    }
  }
  parse_until(position());
}

}  // namespace inlay::onnx
