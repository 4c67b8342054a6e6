#include <fmt/format.h>

#include "inlay/exec/plan.h"

namespace inlay::exec {
namespace {

std::string describe_part(const Transfer& transfer) {
  const WeightSlice& slice = transfer.slice;
  switch (transfer.access) {
    case Access::kWhole: break;
    case Access::kSlice:
      return fmt::format("matrices [{}, {}), columns [{}, {})", slice.first_matrix,
                         slice.first_matrix + slice.matrices, slice.first_column,
                         slice.first_column + slice.columns);
    case Access::kTile:
      return fmt::format("rows [{}, {}) of axis {}", transfer.rows.begin, transfer.rows.end, transfer.axis);
    case Access::kLookup: return "looked up by row";
    case Access::kOnDemand: return "read for each tile";
  }
  return "whole";
}

}  // namespace

std::string transfers_text(const Plan& plan) {
  const Residency& residency = plan.residency;
  std::string text;
  if (residency.process.window_bytes > 0)
    text = fmt::format("window: {} bytes\n", residency.process.window_bytes);
  for (size_t index = 0; index < residency.transfers.size(); ++index) {
    const Transfer& transfer = residency.transfers[index];
    text += fmt::format("transfer {} for step {}: weight {}, {}", index, transfer.step,
                        plan.weight_of(transfer), describe_part(transfer));
    if (transfer.bytes > 0)
      text += fmt::format(", {} bytes at {}, during transfers [{}, {})", transfer.bytes, transfer.offset,
                          transfer.start, transfer.end);
    text += '\n';
  }
  return text;
}

}  // namespace inlay::exec
