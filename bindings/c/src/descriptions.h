#pragma once

// The structs that the caller reads, each with the memory that it points into. So none can be copied or
// moved.

#include <array>
#include <string>
#include <vector>

#include "inlay/exec/session.h"
#include "inlay/inlay_c.h"

namespace inlay::c_api {

class PortDescription {
 public:
  /// `session` has the values and bounds of the port's dims.
  PortDescription(const Session::Port& port, const Session& session);
  PortDescription(const PortDescription&) = delete;
  PortDescription& operator=(const PortDescription&) = delete;

  const inlay_port* get() const { return &port_; }

 private:
  std::string name_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> max_shape_;
  std::vector<std::string> dim_names_;
  std::vector<const char*> dim_name_pointers_;
  inlay_port port_;
};

class TensorDescription {
 public:
  TensorDescription() = default;
  TensorDescription(const TensorDescription&) = delete;
  TensorDescription& operator=(const TensorDescription&) = delete;

  /// `layout` must be contiguous.
  const inlay_tensor* describe(const TensorLayout& layout, const void* data);

 private:
  std::array<int64_t, TensorShape::MAX_NDIM> shape_ = {};
  inlay_tensor tensor_ = {};
};

}  // namespace inlay::c_api
