#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "description.h"
#include "files/weight_folder.h"
#include "inlay/core/constant.h"
#include "inlay/core/stored_constant.h"

namespace inlay::onnx {

/// The schema's classes, whose own namespace ours hides.
namespace proto = ::onnx;

/// A protobuf file whose large tensors are left on disk until their data is needed.
class ProtoFile {
 public:
  /// Fills `message`, which must not change while this object is in use.
  ProtoFile(const std::filesystem::path& path, google::protobuf::Message& message);

  /// For one of the message's tensors. Throws `Unsupported` if inlay lacks its element type.
  TensorValue value(const proto::TensorProto& tensor);
  TensorValue value(const proto::SparseTensorProto& tensor);

  std::vector<WeightFile> weight_files() const { return weight_folder_.files(); }
  /// The most bytes of the file that were in memory at once, for protobuf to parse.
  size_t largest_read_bytes() const { return largest_read_bytes_; }

 private:
  struct Range {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  /// Fields shorter than `least_opened` bytes are left to protobuf.
  void parse(google::protobuf::Message& message, Range range, size_t depth, int least_opened);
  /// Whether the payload of the tensor's field was left in the file.
  bool leave_in_file(proto::TensorProto& tensor, int field, Range payload);
  std::optional<Range> left_in_file(const proto::TensorProto& tensor, int field) const;
  /// The tensor's data, taken as elements of this layout.
  ConstantPtr constant(const proto::TensorProto& tensor, const TensorLayout& layout);
  ConstantPtr constant_in_file(Range data, const TensorLayout& layout) const;
  template <class Real>
  ConstantPtr real_constant(Range first, const google::protobuf::RepeatedField<Real>& rest,
                            const TensorLayout& layout) const;
  ConstantPtr external_constant(const proto::TensorProto& tensor, const TensorLayout& layout);

  std::shared_ptr<const File> file_;
  std::shared_ptr<const TensorFile> tensor_file_;
  WeightFolder weight_folder_;
  size_t largest_read_bytes_ = 0;
  /// By tensor and field number. What the message holds in the same field came later in the file.
  std::map<std::pair<const proto::TensorProto*, int>, Range> data_left_in_file_;
};

}  // namespace inlay::onnx
