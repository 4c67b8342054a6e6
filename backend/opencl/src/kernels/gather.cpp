#include "inlay/opr/gather_ops.h"
#include "kernels/copy.h"
#include "kernels/families.h"
#include "kernels/packed.h"

namespace inlay::opencl {
namespace {

using opr::Picking;
using opr::ScatterMode;

constexpr size_t kData = 1;
constexpr size_t kIndices = 2;

/// What gathers and scatters share.
class PickingKernel : public ProgramKernel {
 protected:
  PickingKernel(Queue& queue, const Picking& picking, const KernelRequest& request)
      : ProgramKernel(queue),
        axes_(picking.axes(request.inputs[0], request.inputs[1])),
        first_axis_(picking.first_axis),
        depth_(picking.depth(request.inputs[1])),
        dtype_(request.inputs[0].dtype),
        index_dtype_(request.inputs[1].dtype) {}

  DType dtype() const { return dtype_; }
  bool runs_along_data(size_t axis) const { return axes_[axis].of_data.has_value(); }

  Source begin_source(DType elements) const {
    return Source(kIndices + 1)
        .define("DEPTH", static_cast<int64_t>(depth_))
        .define_tensor("picked", elements)
        .define_tensor("data", elements)
        .define_tensor("indices", index_dtype_);
  }

  Axes picked_axes(const TensorLayout& picked, const TensorLayout& data, const TensorLayout& indices) const {
    Axes axes = axes_of(picked);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const auto& [of_data, of_indices] = axes_[axis];
      axes[axis].steps[kData] = of_data ? stride_of(data, *of_data) : 0;
      axes[axis].steps[kIndices] = of_indices ? stride_of(indices, *of_indices) : 0;
    }
    return axes;
  }

  void pass_picking(Launch& call, const TensorLayout& data, const TensorLayout& indices) const {
    boost::container::static_vector<int64_t, 2 + 2 * TensorShape::MAX_NDIM> numbers{
        static_cast<int64_t>(first_axis_), depth_ > 1 ? stride_of(indices, indices.ndim - 1) : 0};
    for (size_t axis = first_axis_; axis < first_axis_ + depth_; ++axis)
      numbers.insert(numbers.end(), {data.extent(axis), stride_of(data, axis)});
    call.numbers({numbers.data(), numbers.size()});
  }

 private:
  std::vector<Picking::Axis> axes_;
  size_t first_axis_;
  size_t depth_;
  DType dtype_;
  DType index_dtype_;
};

class GatherKernel final : public PickingKernel {
 public:
  GatherKernel(Queue& queue, const Picking& picking, const KernelRequest& request)
      : PickingKernel(queue, picking, request) {
    if (const Packing* const packing = packing_of(request, 0)) packing_ = *packing;
  }

  void run(KernelContext& context) const override {
    const TensorLayout data = packing_ ? coordinates_in_table(*packing_) : context.input(0).layout();
    const TensorLayout& indices = context.input(1).layout();
    const Walk walk(in_order_of_slot_0(picked_axes(context.output(0).layout(), data, indices)));
    Launch call = launch("gather");
    pass_picking(call.tensor(context.output(0)).tensors(context.inputs).fault().walk(walk), data, indices);
    if (packing_) pass_packed(call, *packing_, packing_->columns);
    call.over_items(walk.count());
  }

 private:
  /// With strides of 1, the kernel's offsets are a row and a place in it.
  TensorLayout coordinates_in_table(const Packing& packing) const {
    const auto channels = static_cast<size_t>(packing.channels);
    const auto columns = static_cast<size_t>(packing.columns);
    return {packing.columns_first ? TensorShape{columns, channels} : TensorShape{channels, columns},
            {1, 1},
            dtype()};
  }

  Source source() const override {
    Source source = begin_source(packing_ ? dtype() : word_of(dtype()));
    if (packing_) add_packed_reader(source.define("ROWS_ARE_COLUMNS", packing_->columns_first), *packing_);
    return source.add(cl::gather);
  }

  std::optional<Packing> packing_;
};

class ScatterKernel final : public PickingKernel {
 public:
  ScatterKernel(Queue& queue, const opr::ScatterOp& op, const KernelRequest& request)
      : PickingKernel(queue, op.picking(), request), mode_(op.mode()) {}

  void prepare(WeightCache& cache) override {
    ProgramKernel::prepare(cache);
    copier_.emplace(queue());
  }

  void run(KernelContext& context) const override {
    const DeviceTensorND& output = context.output(0);
    const DeviceTensorND& indices = context.input(1);
    const DeviceTensorND& updates = context.input(2);
    copier_.value().copy(output, context.input(0));
    if (updates.empty()) return;
    const Axes axes = picked_axes(updates.layout(), output.layout(), indices.layout());
    Walk apart;
    Walk in_turn;
    for (size_t axis = 0; axis < axes.size(); ++axis)
      (runs_along_data(axis) ? apart : in_turn).add(axes[axis]);
    Launch call = launch("scatter");
    call.tensor(output).tensor(updates).tensor(indices).fault().walk(apart).walk(in_turn);
    pass_picking(call, output.layout(), indices.layout());
    call.over_items(apart.count());
  }

 private:
  std::string_view update() const {
    const bool is_float = dtype().is_float();
    switch (mode_) {
      case ScatterMode::kReplace: return "(b)";
      case ScatterMode::kAdd: return is_float ? "(a + b)" : "((ulong)a + (ulong)b)";
      case ScatterMode::kMultiply: return is_float ? "(a * b)" : "((ulong)a * (ulong)b)";
      case ScatterMode::kMax: return is_float ? "maximum(a, b)" : "max(a, b)";
      default: return is_float ? "minimum(a, b)" : "min(a, b)";
    }
  }

  Source source() const override {
    return begin_source(mode_ == ScatterMode::kReplace ? word_of(dtype()) : dtype())
        .define("UPDATE(a, b)", update())
        .add(cl::gather);
  }

  ScatterMode mode_;
  std::optional<Copier> copier_;
};

}  // namespace

bool looks_up_packed(const KernelRequest& request, const Packing& packing) {
  const auto* const gather = as<opr::GatherOp>(request.op);
  const Dims table = packing.columns_first ? Dims{packing.columns, packing.channels}
                                           : Dims{packing.channels, packing.columns};
  return gather && gather->picking().form == Picking::Form::kSlices && gather->picking().first_axis == 0 &&
         !packing.has_sums && packing.matrices == 1 && packing.tap_count() == 1 &&
         request.inputs[0].shape == table;
}

std::unique_ptr<Kernel> make_gather_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const gather = as<opr::GatherOp>(request.op);
  const auto* const scatter = as<opr::ScatterOp>(request.op);
  if (!gather && !scatter) return nullptr;
  const Picking& picking = gather ? gather->picking() : scatter->picking();
  if (picking.depth(request.inputs[1]) == 0) return nullptr;
  if (gather) return std::make_unique<GatherKernel>(queue, picking, request);
  if (request.inputs[0].dtype == dtype::Bool() && scatter->mode() == ScatterMode::kAdd) return nullptr;
  // Updates that may meet in one element are made in their order, by one item.
  const std::vector<Picking::Axis> axes = picking.axes(request.inputs[0], request.inputs[1]);
  Dim in_turn = 1;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!axes[axis].of_data) in_turn = in_turn * request.inputs[2].shape[axis];
  }
  if (!is_short_for_an_item(in_turn)) return nullptr;
  return std::make_unique<ScatterKernel>(queue, *scatter, request);
}

}  // namespace inlay::opencl
