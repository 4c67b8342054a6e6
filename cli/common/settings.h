#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace inlay::cli {

/// Text that the user asked for: the help or the version.
struct ShowText {
  std::string text;
};

using DimSettings = std::map<std::string, int64_t>;

/// What applies to an ONNX file and to a saved plan alike.
struct SessionSettings {
  std::string model;
  DimSettings dims;
  std::optional<size_t> memory;
  std::optional<size_t> device_memory;
  int threads = 0;
  bool flush_denormals = false;
  bool json = false;
};

/// What `inlay run` and `inlay-run` do with a session.
struct RunSettings {
  std::vector<std::string> inputs;  ///< Each is NAME=FILE.
  std::optional<std::string> save;
  int repeat = 1;
  /// Where one is absent, it follows from an output's dtype.
  std::optional<double> tolerance;
  std::optional<double> absolute_tolerance;
};

}  // namespace inlay::cli
