// Kernels whose results are positions: ranges, and where a tensor is not zero.

#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/range_op.h"
#include "movement/element_runs.h"

namespace inlay::cpu {
namespace {

// Calls `fill(elements, the first one's number)` for stretches of the output that this call has.
template <class T, class Fill>
void generate(const KernelContext& context, const Fill& fill) {
  const DeviceTensorND& vector = context.output(0);
  const int64_t first = context.piece ? context.piece->output.start : 0;
  const ptrdiff_t step = byte_step(vector.layout(), 0);
  constexpr int64_t kAtOnce = 256;
  for (int64_t done = 0, length = vector.shape().extent(0); done < length; done += kAtOnce) {
    T elements[kAtOnce];
    const int64_t count = std::min(kAtOnce, length - done);
    fill(std::span(elements).first(count), first + done);
    store_run(vector.raw_ptr() + done * step, step, elements, count, vector.dtype());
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
    generate<uint64_t>(context, [=](std::span<uint64_t> elements, int64_t first) {
      uint64_t next = start + static_cast<uint64_t>(first) * step;
      for (uint64_t& element : elements) element = std::exchange(next, next + step);
    });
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
    generate<double>(context, [&](std::span<double> elements, int64_t i) {
      for (double& element : elements) element = start_ + static_cast<double>(i++) * step_;
    });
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
      for_each_nonzero(input, [&](const Index&, std::span<const int64_t> found) { count += found.size(); });
      context.shape_alloc(0, {shape.ndim, count});
    }
    const DeviceTensorND& output = context.output(0);
    const ptrdiff_t* const stride = output.layout().stride;
    auto* const positions = output.ptr<int64_t>();
    int64_t column = 0;
    for_each_nonzero(input, [&](const Index& index, std::span<const int64_t> found) {
      for (size_t axis = 0; axis < shape.ndim && !found.empty(); ++axis) {
        const bool is_last = axis + 1 == shape.ndim;
        store_positions(positions + static_cast<ptrdiff_t>(axis) * stride[0] + column * stride[1], stride[1],
                        is_last ? found : std::span(&index[axis], 1), std::ssize(found));
      }
      column += std::ssize(found);
    });
    if (is_padded) *context.output(1).ptr<int64_t>() = column;
  }

 private:
  using Index = std::array<int64_t, TensorShape::MAX_NDIM>;

  /// `values` has `count` positions, or one for all.
  static void store_positions(int64_t* target, ptrdiff_t stride, std::span<const int64_t> values,
                              int64_t count) {
    constexpr ptrdiff_t kBytes = sizeof(int64_t);
    copy_run(reinterpret_cast<std::byte*>(target), stride * kBytes, std::as_bytes(values).data(),
             values.size() == 1 ? 0 : kBytes, count, kBytes);
  }

  // Calls `body(index on the other axes, positions on the last)` for stretches in row-major order.
  template <class Body>
  static void for_each_nonzero(const DeviceTensorND& input, const Body& body) {
    constexpr int64_t kAtOnce = 256;
    const TensorLayout& layout = input.layout();
    if (layout.is_empty()) return;
    const size_t outer = layout.ndim == 0 ? 0 : layout.ndim - 1;
    const int64_t length = layout.ndim == 0 ? 1 : layout.extent(outer);
    const ptrdiff_t step = layout.ndim == 0 ? 0 : byte_step(layout, outer);
    const DType dtype = layout.dtype;
    const bool is_byte = dtype.size() == 1;
    Index index{};
    Walk::over({&layout}, 0, outer).for_each([&](const Offsets& at) {
      for (int64_t first = 0; first < length; first += kAtOnce) {
        int64_t found[kAtOnce];
        size_t count = 0;
        // Without a branch on the value, which no CPU could predict.
        for (int64_t i = first; i < std::min(first + kAtOnce, length); ++i) {
          const std::byte* const element = input.raw_ptr() + at[0] + i * step;
          found[count] = i;
          count += (is_byte ? *element != std::byte{0} : load_real(element, dtype) != 0) ? 1 : 0;
        }
        body(index, std::span<const int64_t>(found, count));
      }
      for (size_t axis = outer; axis-- > 0 && ++index[axis] == layout.extent(axis);) index[axis] = 0;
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
