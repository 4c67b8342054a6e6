#pragma once

#include <span>
#include <string>
#include <string_view>

#include "inlay/core/dtype.h"
#include "launch/walk.h"

namespace inlay::opencl {

/// The texts of the .cl files.
namespace cl {
#include "cl_texts.inc"
}

/// The type of OpenCL C in which a kernel holds elements of this dtype: halves are floats.
std::string_view value_type(DType dtype);
/// Of an integer dtype or bool, and the finite ones of a float, as literals.
std::string lowest_value(DType dtype);
std::string highest_value(DType dtype);

/// A program's text. It holds dtypes and formulas but no extent or stride, so it serves all sizes.
class Source {
 public:
  /// Begins with common.cl, for walks of this size.
  explicit Source(size_t slots, size_t axes = kMostAxes);

  size_t slots() const { return slots_; }
  size_t axes() const { return axes_; }
  const std::string& text() const { return text_; }

  Source& add(std::string_view text);
  Source& define(std::string_view name, std::string_view value);
  Source& define(std::string_view name, int64_t value);
  /// For "input": `input_type`, `load_input` and `store_input`.
  Source& define_tensor(std::string_view name, DType dtype);
  /// For "OPERANDS": that macro declares the tensors OPERANDS0, OPERANDS1, ... as further parameters, and
  /// PASS_OPERANDS hands them on.
  Source& define_list(std::string_view name, size_t count);

 private:
  size_t slots_;
  size_t axes_;
  std::string text_;
};

/// Reads the tensor of such a list at an offset.
std::string load_from_list(std::string_view list, size_t index, DType dtype, std::string_view offset);

}  // namespace inlay::opencl
