#pragma once

// The host's side of packed.cl.

#include "inlay/core/packing.h"
#include "launch/launch.h"

namespace inlay::opencl {

/// Neighbouring work-items read neighbouring columns of a panel.
inline constexpr int64_t kPanelWidth = 32;

/// The columns of such a panel can share their scales.
inline Packing in_encoded_panels(Packing order) {
  order.panel_width = kPanelWidth;
  order.lanes = kPanelWidth / 2;
  return order;
}

/// Null if this input of the request comes as it is.
inline const Packing* packing_of(const KernelRequest& request, size_t input) {
  return request.packings.empty() ? nullptr : request.packings[input];
}

void add_packed_reader(Source& source, const Packing& packing);
/// A `Packed`, for a weight or a slice with so many columns.
void pass_packed(Launch& launch, const Packing& packing, int64_t columns);

}  // namespace inlay::opencl
