#pragma once

// What a back end's kernels for the built-in operators can do. Those operators state only mathematics; users'
// operators bring their own kernels, and so speak for themselves.

#include <optional>
#include <vector>

#include "inlay/core/kernel.h"
#include "inlay/core/packing.h"
#include "inlay/core/region.h"

namespace inlay {

class Abilities {
 public:
  /// For the planner's estimates of time, of which only the ratios matter.
  struct Costs {
    double flops_per_nanosecond;
    double moved_bytes_per_nanosecond;
    /// For the rows that a loop keeps from turn to turn, which stay in a cache.
    double halo_bytes_per_nanosecond;
    /// For what each tile reads whole, such as weights.
    double reread_bytes_per_nanosecond;
    /// Of one kernel, on one thread and on several.
    double call_nanoseconds;
    double threaded_call_nanoseconds;
  };

  virtual ~Abilities() = default;

  /// Otherwise the kernel gets, or writes, row-major tensors.
  virtual bool reads_any_strides(const Operator& op, size_t input) const = 0;
  virtual bool writes_any_strides(const Operator& op) const = 0;
  /// The order of activations around convolutions and pools.
  virtual AxisOrder image_order() const = 0;
  /// In order of preference.
  virtual std::vector<MayOverwrite> overwrites(const Operator& op, size_t input_count) const = 0;

  /// How the kernel wants this input if it is a constant; absent for as it is. It wants one input packed at
  /// most.
  virtual std::optional<Packing> packing(const KernelRequest& request, size_t input) const = 0;
  /// Whether the kernel can read this input in a packing that another has asked for.
  virtual bool reads_packed(const KernelRequest& request, size_t input, const Packing& packing) const = 0;

  /// Whether its kernels follow `KernelContext::piece`, so that a loop can be run with them.
  virtual bool runs_tiles() const = 0;
  virtual Costs costs() const = 0;
  /// The factor by which a method such as Winograd's shortens the time of a product's flops, for tiling.
  virtual double share_of_flops(const KernelRequest& request) const = 0;
};

/// The CPU's back end, which the layers below it know only by this interface.
class CpuBackend : public Backend, public Abilities {
 public:
  /// Those that a device has if it states none: the CPU's, but for packings and tiles.
  virtual const Abilities& default_abilities() const = 0;
};

/// An invalid comp node stands for the host.
const Abilities& abilities_of(CompNode comp_node, const CpuBackend& cpu);

// These ask the operator and, for a built-in one, the back end.
bool reads_any_strides(const Operator& op, size_t input, const Abilities& abilities);
bool writes_any_strides(const Operator& op, const Abilities& abilities);
Forwarding forwarding_of(const Operator& op, std::span<const VarType> inputs,
                         std::span<const VarType> outputs, const Abilities& abilities);

}  // namespace inlay
