#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "inlay/core/constant.h"
#include "inlay/core/dim.h"

namespace inlay {

class OperatorNodeConfig;
class SymbolVar;

/// All that is known of a var before the run. The rank is always known; extents may not be.
struct VarType {
  /// Integer and bool tensors of up to this many elements carry their `values`.
  static constexpr size_t kMaxValues = 64;

  DType dtype;
  Dims shape;
  /// The elements in row-major order, where they follow from shapes and constants. Some may be unknown.
  std::optional<Dims> values;
  /// The data, where it is the same in every run.
  ConstantPtr constant;
  /// In bytes, where the var needs more than its comp node's alignment.
  size_t alignment = 1;

  size_t rank() const { return shape.size(); }
  bool has_known_shape() const;
  /// Whether the contents are known before the run, as `constant` or as `values` without an unknown.
  bool has_known_value() const;
  /// As in "float32 (batch, 3)".
  std::string to_string() const;
};

using VarTypes = std::vector<VarType>;

enum class VarFlag : uint32_t {
  /// The operator supplies the memory as it executes.
  NO_SYS_MEM_ALLOC = 1 << 0,
  /// The graph allocates the var, but never in the arena.
  NO_SYS_STATIC_MEM_ALLOC = 1 << 1,
  /// The memory is not freed, reused or overwritten after the last reader.
  NO_MEM_RECLAIM = 1 << 2,
  /// The value exists before the run and outlasts it.
  PERSISTENT_DEVICE_VALUE = 1 << 3,
  /// The latest compile's verdict that the var is dynamic although its shape is static.
  RT_FORCE_DYNAMIC_MEM_ALLOC = 1 << 4,
  DISALLOW_RT_FORCE_DYNAMIC_MEM_ALLOC = 1 << 5,
  /// Scratch that no other operator may read.
  VOLATILE_CONTENT = 1 << 6,
  /// The var may have no elements. Every var has this flag.
  ALLOW_EMPTY_SHAPE = 1 << 7,
};

constexpr VarFlag operator|(VarFlag a, VarFlag b) {
  return static_cast<VarFlag>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}
constexpr bool has_any(VarFlag flags, VarFlag wanted) {
  return (static_cast<uint32_t>(flags) & static_cast<uint32_t>(wanted)) != 0;
}

/// A condition on dims that could not be proved while compiling, and is checked before each run.
struct Requirement {
  enum class Relation { kEqual, kAtLeast, kBroadcastable };
  Relation relation;
  Dim left;
  Dim right;
  std::string what;
};

/// What `Operator::infer` works with. Errors thrown there get the operator and its input types added.
class InferContext {
 public:
  explicit InferContext(std::span<const VarType> inputs) : inputs_(inputs) {}

  std::span<const VarType> inputs() const { return inputs_; }
  const VarType& input(size_t index) const;

  /// Each throws if the condition is false for certain, and otherwise leaves it for the run to check.
  /// `what` names the two sides, as in "the inner extents".
  void require_equal(const Dim& left, const Dim& right, std::string_view what);
  void require_at_least(const Dim& value, const Dim& least, std::string_view what);
  /// The shape that NumPy's broadcasting gives.
  Dims broadcast(const Dims& a, const Dims& b);

  const std::vector<Requirement>& requirements() const { return requirements_; }

 private:
  void require(Requirement::Relation relation, const Dim& left, const Dim& right, std::string_view what);

  std::span<const VarType> inputs_;
  std::vector<Requirement> requirements_;
};

/// A view that picks elements by position: a slice, transpose, broadcast, diagonal, or all at once.
struct AxisView {
  /// The input's index on one axis is `start + step * output index on output_axis`, or just `start`.
  struct Axis {
    std::optional<size_t> output_axis;
    Dim start = 0;
    Dim step = 1;
  };
  /// One for each input axis. Output axes that none of them names repeat the data.
  std::vector<Axis> axes;
};
/// A view of the same elements, in row-major order, under the output's shape.
struct ReshapeView {};
/// A view of a contiguous input's bytes from `offset` on, as the output's dtype and shape.
struct BytesView {
  Dim offset;
};
using View = std::variant<AxisView, ReshapeView, BytesView>;

/// The kernel is also correct when `output` has the address and layout of `input`.
struct MayOverwrite {
  size_t output = 0;
  size_t input = 0;
  /// Whether it stays correct when another input is the very same elements, as in `x + x`.
  bool tolerates_same_input = false;
};

/// The ways in which an operator offers to share bytes. The planner decides.
struct Forwarding {
  /// The only output is this view of input 0. Such an operator needs no kernel: refused, it is a copy.
  std::optional<View> view;
  /// In order of preference.
  std::vector<MayOverwrite> overwrites;
  /// The only output is the inputs side by side along this axis, so their producers may write straight
  /// into it. The kernel must leave alone an input that already has the address of its part.
  std::optional<size_t> concat_axis;
};

/// The positions on one axis of an input that a position of the output needs. Position `p` needs those from
/// `(p * step + first) / divisor` to `(p * step + last) / divisor`, rounded down, as far as they exist.
/// A convolution with 3 taps, stride 2 and padding 1 has step 2, first -1 and last 1.
struct InputWindow {
  size_t axis = 0;
  int64_t step = 1;
  int64_t first = 0;
  int64_t last = 0;
  int64_t divisor = 1;
};

/// A way to compute an operator's only output piece by piece, which lets a plan hold less than whole tensors.
/// For each piece the kernel gets just the windows of its inputs, and `KernelContext::piece`.
struct Split {
  /// How the results of pieces make the output of a reduction. It must be float32.
  /// For `kMoments` its last axis has a mean, what rounding took from that mean, and a population variance.
  enum class Combine { kSum, kMean, kMax, kMin, kProduct, kMoments };

  /// The output's axis that is cut; or the way in which a whole output from each piece of the inputs is
  /// combined. Then all windows are plain, with only an axis, and the first gives the positions.
  std::variant<size_t, Combine> along;
  /// By input. Each piece gets the whole of those that are absent or left out at the end.
  std::vector<std::optional<InputWindow>> windows;

  // This class is also `opr::Split`, since two classes of one name would be ambiguous in code that uses both
  // namespaces. inlay/opr/split.h describes these members, which have no bearing on the ones above.
  struct Options;
  static std::vector<SymbolVar> make(SymbolVar input, const Options& options);
  static std::vector<SymbolVar> make(SymbolVar input, const Options& options,
                                     const OperatorNodeConfig& config);
};

enum class InputUse {
  /// The data, in the operator's own device's memory.
  kDeviceValue,
  /// A shape, size, axis or offset. It reaches `infer` and the kernel's maker in the input's `VarType`,
  /// not the running kernel. If only the run can tell it, both are called again then.
  kHostValue,
  /// Only the shape; the running kernel does not get this input either.
  kShape,
};

struct OperatorTraits {
  /// Equal inputs give equal outputs and there is no side effect, so constants may be folded through it.
  bool pure = false;
  /// Inputs may live on other comp nodes than the outputs do.
  bool crosses_comp_nodes = false;
  /// The outputs describe shapes, and so belong on the host.
  bool outputs_on_host = false;
  /// The kernel may keep its input and output tensors after it returns.
  bool retains_arguments = false;
};

/// An immutable value that states facts about a computation. It never sees an address or an offset.
/// To write your own, derive from `CustomOperator`.
class Operator {
 public:
  virtual ~Operator() = default;

  virtual std::string_view name() const = 0;
  /// The output types. Extents that depend on data are `Dim::unknown()`.
  virtual VarTypes infer(InferContext& context) const = 0;

  /// The parameters as text. Operators of one class with equal text are interchangeable; without
  /// text, an operator equals only itself.
  virtual std::optional<std::string> parameters() const { return std::nullopt; }
  virtual OperatorTraits traits() const { return {}; }
  virtual InputUse input_use(size_t /*input*/) const { return InputUse::kDeviceValue; }
  /// Whether the kernel takes this input with any strides; otherwise it gets it contiguous.
  virtual bool accepts_strides(size_t /*input*/) const { return false; }
  virtual VarFlag output_flags(size_t /*output*/) const { return {}; }
  virtual Forwarding forwarding(std::span<const VarType> /*inputs*/,
                                std::span<const VarType> /*outputs*/) const {
    return {};
  }
  /// Only a pure operator is asked. Those that offer a view need not answer.
  virtual std::vector<Split> splits(std::span<const VarType> /*inputs*/,
                                    std::span<const VarType> /*outputs*/) const {
    return {};
  }
};

using OperatorPtr = std::shared_ptr<const Operator>;

}  // namespace inlay
