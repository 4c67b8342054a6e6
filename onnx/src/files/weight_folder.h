#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "inlay/core/stored_constant.h"
#include "inlay/onnx/import.h"

namespace inlay::onnx {

/// The files beside a model that hold its external data.
class WeightFolder {
 public:
  explicit WeightFolder(const std::filesystem::path& model);

  /// A constant that reads the file `location` whenever it is loaded. That file need not exist until then,
  /// but is checked now if it does.
  ConstantPtr constant(const std::string& location, uint64_t offset, const TensorLayout& layout);

  /// Those that `constant` was asked for.
  std::vector<WeightFile> files() const;

 private:
  struct Entry {
    std::shared_ptr<const TensorFile> file;
    uint64_t needed_bytes = 0;
  };

  std::filesystem::path folder_;
  /// Where a file may lie once its symbolic links are followed.
  std::shared_ptr<const std::vector<std::filesystem::path>> allowed_folders_;
  std::map<std::filesystem::path, Entry> files_;
};

}  // namespace inlay::onnx
