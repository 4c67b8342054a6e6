#include "files/weight_folder.h"

#include <algorithm>

#include "error_context.h"
#include "files/file.h"
#include "files/raw_tensor.h"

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
  uint64_t& needed = needed_bytes_[path];
  needed = std::max(needed, end);
  within(describe(path), [&] {
    const fs::path real = confine(path, *allowed_folders_);
    if (std::error_code ignored; fs::exists(real, ignored)) File(real).expect_size(end);
  });
  // No file stays open, since some models have one for each of thousands of tensors.
  return std::make_shared<const Constant>(layout.dtype, layout, [=, folders = allowed_folders_] {
    return within(describe(path), [&] { return load_tensor(File(confine(path, *folders)), offset, layout); });
  });
}

std::vector<WeightFile> WeightFolder::files() const {
  std::vector<WeightFile> files;
  for (const auto& [path, bytes] : needed_bytes_) files.push_back({path, bytes});
  return files;
}

void Model::check_weight_files() const {
  for (const WeightFile& file : weight_files) {
    within(describe(file.path), [&] { File(file.path).expect_size(file.needed_bytes); });
  }
}

}  // namespace inlay::onnx
