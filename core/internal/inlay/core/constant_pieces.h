#pragma once

// Constants that can be read a box of elements at a time. A transposed, sliced or converted weight then never
// exists whole, and of a large computed constant only the part that is used is computed.

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "inlay/core/encoding.h"
#include "inlay/core/operator.h"
#include "inlay/core/stored_constant.h"

namespace inlay {

/// Evenly spaced positions on one axis. The step is positive.
struct BoxAxis {
  int64_t start = 0;
  int64_t count = 1;
  int64_t step = 1;

  int64_t last() const { return start + (count - 1) * step; }
};

/// Some of a tensor's elements, and at least one.
using Box = std::vector<BoxAxis>;

/// About the most elements that anybody should ask for at once.
inline constexpr int64_t kPieceElements = 256 << 10;

Box whole_box(const TensorShape& shape);
/// The box's elements, as a view.
HostTensorND view_of_box(const HostTensorND& whole, const Box& box);
TensorShape shape_of(const Box& box);

/// Reads boxes of any constants. One that cannot be read in pieces is loaded whole, and held for later reads.
class PieceReader {
 public:
  /// The result may have any strides, and must not be written.
  HostTensorND read(const ConstantPtr& constant, const Box& box);
  /// Reads the box into `target`, which has its shape, a piece at a time.
  void read_into(const HostTensorND& target, const ConstantPtr& constant, const Box& box);
  /// Lets go of the whole constants that no read has needed since the last call.
  void release_unused();

 private:
  struct Held {
    HostTensorND whole;
    bool is_in_use = true;
  };

  std::map<uint64_t, Held> held_;
};

/// How a constant's boxes are made from those of others.
class PieceRecipe {
 public:
  virtual ~PieceRecipe() = default;
  virtual HostTensorND read(PieceReader& reader, const Box& box) const = 0;
  virtual std::vector<ConstantPtr> sources() const = 0;
  /// As the function of this name.
  virtual std::optional<StoredTensor> stored_view() const { return std::nullopt; }
  /// The matrix of which the constant is just the transpose, if there is one.
  virtual ConstantPtr transposed_matrix() const { return nullptr; }

  /// As `stated_encoding`.
  virtual std::optional<Encoding> encoding() const { return std::nullopt; }

  /// Null for a constant without such a recipe.
  static const PieceRecipe* of(const Constant& constant);
};

ConstantPtr make_piecewise(DType dtype, const TensorShape& shape, std::shared_ptr<const PieceRecipe> recipe);

/// The view's expressions must be constants, and no two axes of the source may share one of the result.
ConstantPtr viewed(ConstantPtr source, const AxisView& view, const TensorShape& shape);
ConstantPtr reshaped(ConstantPtr source, const TensorShape& shape);

}  // namespace inlay
