// Kernels whose results are positions: ranges, and where a tensor is not zero.

#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/range_op.h"
#include "movement/element_runs.h"

namespace inlay::cpu {
namespace {

// Writes `value(i)`, a `T`, to each element `i` of the output that this call has.
template <class T, class Value>
void generate(const KernelContext& context, const Value& value) {
  const DeviceTensorND& vector = context.output(0);
  const int64_t first = context.piece ? context.piece->output.start : 0;
  const ptrdiff_t step = byte_step(vector.layout(), 0);
  for (int64_t i = 0; i < vector.shape().extent(0); ++i) {
    const T element = value(first + i);
    store_run(vector.raw_ptr() + i * step, 0, &element, 1, vector.dtype());
  }
}

class IntegerRangeKernel final : public Kernel {
 public:
  IntegerRangeKernel(const VarType& start, const VarType& step)
      : start_(start.values.value().front()), step_(step.values.value().front()) {}

  void run(KernelContext& context) const override {
    // Every element fits an int64, but its distance from the start may not.
    const auto start = static_cast<uint64_t>(start_.evaluate(context.dims));
    const auto step = static_cast<uint64_t>(step_.evaluate(context.dims));
    generate<int64_t>(
        context, [&](int64_t i) { return static_cast<int64_t>(start + static_cast<uint64_t>(i) * step); });
  }

 private:
  Dim start_;
  Dim step_;
};

class RealRangeKernel final : public Kernel {
 public:
  RealRangeKernel(const VarType& start, const VarType& step)
      : start_(value_of(start)), step_(value_of(step)) {}

  void run(KernelContext& context) const override {
    generate<double>(context, [&](int64_t i) { return start_ + static_cast<double>(i) * step_; });
  }

 private:
  static double value_of(const VarType& operand) {
    return load_real(operand.constant->load().raw_ptr(), operand.dtype);
  }

  double start_;
  double step_;
};

class NonZeroKernel final : public Kernel {
 public:
  void run(KernelContext& context) const override {
    const DeviceTensorND& input = context.input(0);
    const TensorShape& shape = input.shape();
    const bool is_padded = context.outputs.size() > 1;
    if (!is_padded) {
      size_t count = 0;
      for_each_nonzero(input, [&](const Index&) { ++count; });
      context.shape_alloc(0, {shape.ndim, count});
    }
    const DeviceTensorND& output = context.output(0);
    const ptrdiff_t* const stride = output.layout().stride;
    auto* const positions = output.ptr<int64_t>();
    int64_t column = 0;
    for_each_nonzero(input, [&](const Index& index) {
      for (size_t axis = 0; axis < shape.ndim; ++axis)
        positions[static_cast<ptrdiff_t>(axis) * stride[0] + column * stride[1]] = index[axis];
      ++column;
    });
    if (is_padded) *context.output(1).ptr<int64_t>() = column;
  }

 private:
  using Index = std::array<int64_t, TensorShape::MAX_NDIM>;

  // Calls `body` with their indices in row-major order.
  template <class Body>
  static void for_each_nonzero(const DeviceTensorND& input, const Body& body) {
    const TensorLayout& layout = input.layout();
    Index index{};
    Walk::over({&layout}, 0, layout.ndim).for_each([&](const Offsets& at) {
      const std::byte* const element = input.raw_ptr() + at[0];
      if (layout.dtype.size() == 1 ? *element != std::byte{0} : load_real(element, layout.dtype) != 0)
        body(index);
      for (size_t axis = layout.ndim; axis-- > 0 && ++index[axis] == layout.extent(axis);) index[axis] = 0;
    });
  }
};

}  // namespace

std::unique_ptr<Kernel> make_positions_kernel(const KernelRequest& request) {
  if (as<opr::NonZeroOp>(request.op) || as<opr::PaddedNonZeroOp>(request.op))
    return std::make_unique<NonZeroKernel>();
  if (!as<opr::RangeOp>(request.op)) return nullptr;
  if (request.outputs[0].dtype.is_float())
    return std::make_unique<RealRangeKernel>(request.inputs[0], request.inputs[2]);
  return std::make_unique<IntegerRangeKernel>(request.inputs[0], request.inputs[2]);
}

}  // namespace inlay::cpu
