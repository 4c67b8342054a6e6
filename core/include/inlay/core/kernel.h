#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "inlay/core/operator.h"

namespace inlay {

struct Packing;
struct WeightSlice;
class WeightFeed;

/// Where the tensors of a call lie in the whole ones, when the call computes a piece of a `Split`.
struct Piece {
  /// On the axis that is cut, the tensor's first position and the whole tensor's extent.
  struct Place {
    int64_t start = 0;
    int64_t whole = 0;
  };

  /// The output's axis that is cut. Absent for a piece of a reduction.
  std::optional<size_t> axis;
  Place output;
  /// By input; zeros for those that are whole.
  std::span<const Place> inputs;
};

/// The arguments of one call of a kernel. Tensors have this run's shapes, and are aligned only to
/// their elements. A kernel is not called when it has outputs and all of them are empty.
struct KernelContext {
  std::span<const DeviceTensorND* const> inputs;
  std::span<DeviceTensorND* const> outputs;
  /// As much as the kernel declared, uninitialised.
  std::span<std::byte> workspace;
  const DimValues& dims;
  CompNode comp_node;
  /// Null unless the tensors are pieces.
  const Piece* piece = nullptr;
  /// These two serve streamed weights, and only inlay's own kernels get them.
  const WeightSlice* weight_slice = nullptr;
  WeightFeed* weight_feed = nullptr;

  const DeviceTensorND& input(size_t index) const { return *inputs[index]; }
  const DeviceTensorND& output(size_t index) const { return *outputs[index]; }

  /// For an output that is `NO_SYS_MEM_ALLOC` or whose shape depends on data: give it new memory, or
  /// make it the caller's `tensor`, which nothing will write.
  const DeviceTensorND& shape_alloc(size_t index, const TensorShape& shape);
  void reset_dev_tensor_from_tensor(size_t index, const DeviceTensorND& tensor);
};

/// Things made from constants, such as packed weights, shared by all of a graph's executables.
/// An entry lasts as long as somebody holds it.
class WeightCache {
 public:
  /// The entry under `key`, made by `make` if there is none. Keys should hold `Constant::id()`.
  template <class T>
  std::shared_ptr<const T> get(const std::string& key,
                               const std::function<std::shared_ptr<const T>()>& make) {
    return std::static_pointer_cast<const T>(get_untyped(key, make));
  }

 private:
  std::shared_ptr<const void> get_untyped(const std::string& key,
                                          const std::function<std::shared_ptr<const void>()>& make);

  std::recursive_mutex mutex_;
  std::map<std::string, std::weak_ptr<const void>> entries_;
  size_t next_sweep_ = 0;
};

/// Code for one step of a plan. Making one must be cheap and read no weights.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Scratch, planned like a var that lives for this step. It must not depend on the machine.
  virtual Dim workspace_bytes() const { return 0; }
  /// Whether `prepare` takes its own copy of this constant input, which `run` then does not get.
  virtual bool packs(size_t /*input*/) const { return false; }
  /// Called once before the first run.
  virtual void prepare(WeightCache& /*cache*/) {}
  /// May be called from several threads at once. Must not allocate, and its results must not depend
  /// on the tensors' strides or addresses or on the thread count.
  virtual void run(KernelContext& context) const = 0;
};

/// Valid only during the call that gets it.
struct KernelRequest {
  OperatorPtr op;
  std::span<const VarType> inputs;
  std::span<const VarType> outputs;
  /// How many threads the kernel may use.
  int threads = 1;
  /// Empty, or by input: the order in which the kernel gets that weight, or null for as it is. Only a device
  /// that states its abilities is ever given one.
  std::span<const Packing* const> packings;
};

/// A set of kernels.
class Backend {
 public:
  virtual ~Backend() = default;
  /// Null if there is no kernel for this operator on these types.
  virtual std::unique_ptr<Kernel> make_kernel(const KernelRequest& request) const = 0;
};

/// Base of users' own operators, which bring their kernel along. It runs on the host, unless a
/// device offers a kernel of its own for the operator.
class CustomOperator : public Operator {
 public:
  /// Outputs are contiguous. May be called from several threads at once.
  virtual void execute(KernelContext& context) const = 0;
  virtual Dim workspace_bytes(std::span<const VarType> /*inputs*/) const { return 0; }
};

}  // namespace inlay
