#pragma once

// Reads parts of a plan's weights from their sources, in the form in which kernels take them.

#include <map>
#include <memory>
#include <vector>

#include "inlay/exec/plan.h"

namespace inlay::exec {

/// The part of a plain weight that a transfer brings.
Box box_of(const Transfer& transfer, const Weight& weight);

/// Any thread may use it.
class WeightReader {
 public:
  explicit WeightReader(const Plan& plan);

  bool needs_staging() const { return needs_staging_; }
  /// Whether threads may share the work of reading its slices without allocating.
  bool is_read_directly(WeightId weight) const;

  /// `staging` has `SlicePacker::kStagingBytes` if the reader needs any.
  void read_slice(WeightId weight, const WeightSlice& slice, std::byte* target,
                  std::span<float> staging) const;
  /// Of a plain weight. The result is contiguous.
  void read_box(WeightId weight, const Box& box, std::byte* target) const;
  /// Does the work of a gather along `axis` of the table, whose tensor the context lacks.
  void look_up(ValueId table, size_t axis, const KernelContext& context) const;

 private:
  const Plan& plan_;
  /// By weight, for those that are packed as they stream.
  std::vector<std::unique_ptr<const SlicePacker>> packers_;
  /// By value, the tables that are looked up.
  std::map<ValueId, ConstantPtr> tables_;
  bool needs_staging_ = false;
};

}  // namespace inlay::exec
