#include "files/weight_folder.h"

#include <algorithm>

#include "inlay/core/error_context.h"
#include "inlay/core/file.h"
#include "inlay/tensor_io/raw_tensor.h"

namespace inlay::onnx {
namespace {

namespace fs = std::filesystem;

fs::path follow_links(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(path, error);
  if (error) fail("it cannot be read: {}", error.message());
  return real;
}

// A model that is itself a link may have its weights beside its target. In a Hugging Face cache, each file
// under REPOSITORY/snapshots is a link into REPOSITORY/blobs.
std::vector<fs::path> folders_open_to(const fs::path& model) {
  const fs::path folder = follow_links(model.parent_path());
  std::vector<fs::path> folders = {folder, follow_links(model).parent_path()};
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (above.filename() == "snapshots") folders.push_back(above.parent_path() / "blobs");
  }
  return folders;
}

fs::path confine(const fs::path& file, const std::vector<fs::path>& folders) {
  fs::path real = follow_links(file);
  const auto holds_it = [&](const fs::path& folder) {
    return std::mismatch(folder.begin(), folder.end(), real.begin(), real.end()).first == folder.end();
  };
  if (std::ranges::none_of(folders, holds_it)) fail("it is a link that leads outside the model's folder");
  return real;
}

fs::path relative_location(const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos)
    fail("its external data has no valid location");
  fs::path path = fs::path(location).lexically_normal();
  if (path.is_absolute() || *path.begin() == "..") {
    fail("its external data '{}' lies outside the model's folder", location);
  }
  return path;
}

std::string describe(const fs::path& file) { return "the weight file " + file.string(); }

}  // namespace

WeightFolder::WeightFolder(const fs::path& model)
    : folder_(fs::absolute(model).parent_path()),
      allowed_folders_(std::make_shared<std::vector<fs::path>>(folders_open_to(fs::absolute(model)))) {}

ConstantPtr WeightFolder::constant(const std::string& location, uint64_t offset, const TensorLayout& layout) {
  const fs::path path = folder_ / relative_location(location);
  const uint64_t end = offset + byte_count(layout);
  Entry& entry = files_[path];
  entry.needed_bytes = std::max(entry.needed_bytes, end);
  if (!entry.file) {
    // Some models have a file for each of thousands of tensors, and a process may open only so many.
    constexpr size_t kMostOpenFiles = 64;
    const auto open = [path, folders = allowed_folders_] {
      return std::make_shared<const File>(confine(path, *folders));
    };
    entry.file = std::make_shared<const TensorFile>(describe(path), open, files_.size() <= kMostOpenFiles);
  }
  const fs::path real = within(describe(path), [&] { return confine(path, *allowed_folders_); });
  if (std::error_code ignored; fs::exists(real, ignored)) entry.file->expect_size(end);
  return StoredTensor{entry.file, offset, layout}.to_constant();
}

std::vector<WeightFile> WeightFolder::files() const {
  std::vector<WeightFile> files;
  for (const auto& [path, entry] : files_) files.push_back({path, entry.needed_bytes});
  return files;
}

void Model::check_weight_files() const {
  for (const WeightFile& file : weight_files) {
    within(describe(file.path), [&] { File(file.path).expect_size(file.needed_bytes); });
  }
}

}  // namespace inlay::onnx
