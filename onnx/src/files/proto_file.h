#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <memory>
#include <span>
#include <unordered_map>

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
  ConstantPtr constant(const proto::TensorProto& tensor);
  ConstantPtr constant(const proto::SparseTensorProto& tensor);

  std::vector<WeightFile> weight_files() const { return weight_folder_.files(); }

 private:
  struct Range {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  /// Fields shorter than `least_opened` bytes are left to protobuf.
  void parse(google::protobuf::Message& message, const std::byte* file, Range range, size_t depth,
             int least_opened);
  ConstantPtr external_constant(const proto::TensorProto& tensor, const TensorLayout& layout);

  std::shared_ptr<const File> file_;
  std::shared_ptr<const TensorFile> tensor_file_;
  WeightFolder weight_folder_;
  std::unordered_map<const google::protobuf::Message*, Range> data_left_in_file_;
};

}  // namespace inlay::onnx
