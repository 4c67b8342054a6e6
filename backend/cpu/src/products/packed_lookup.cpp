// Rows of a packed table: one that keeps its encoding, or an embedding which is also the last layer's
// weights, and so is held once.

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/gather_ops.h"
#include "movement/element_runs.h"
#include "products/encoded_matrix.h"

namespace inlay::cpu {
namespace {

class PackedLookupKernel final : public Kernel {
 public:
  PackedLookupKernel(const Packing& packing, int threads) : packing_(packing), threads_(threads) {}

  void run(KernelContext& context) const override {
    const float* const table = context.input(0).ptr<float>();
    const DeviceTensorND& indices = context.input(1);
    const DeviceTensorND& output = context.output(0);
    const size_t last_axis = indices.shape().ndim;
    const int64_t rows = packing_.columns_first ? packing_.columns : packing_.channels;
    const int64_t length = output.shape().extent(last_axis);
    const ptrdiff_t stride = output.layout().stride[last_axis];
    const Walk lookups = Walk::over({&indices.layout(), &output.layout()}, 0, last_axis);
    parallel_for_each(threads_, lookups, 4 * length, [&](const Offsets& at) {
      const int64_t index = load_integer(indices.raw_ptr() + at[0], indices.dtype());
      if (index < -rows || index >= rows)
        fail("gather: index {} is outside axis 0, of extent {}", index, rows);
      const int64_t row = index < 0 ? index + rows : index;
      std::byte* const target = output.raw_ptr() + at[1];
      if (!packing_.is_encoded()) return copy_row(table, row, reinterpret_cast<float*>(target), stride);
      decode_row(context.input(0).raw_ptr(), row, {target, 0, byte_step(output.layout(), last_axis)},
                 output.dtype());
    });
  }

 private:
  void copy_row(const float* table, int64_t row, float* target, ptrdiff_t stride) const {
    if (packing_.columns_first) {
      const auto [first, step] = packing_.locate_column(row, packing_.channels);
      for (int64_t i = 0; i < packing_.channels; ++i) target[i * stride] = table[first + i * step];
      return;
    }
    for (int64_t column = 0; column < packing_.columns; column += packing_.panel_width) {
      const auto [first, step] = packing_.locate_column(column, packing_.channels);
      for (int64_t i = 0; i < std::min(packing_.panel_width, packing_.columns - column); ++i)
        target[(column + i) * stride] = table[first + row * step + i];
    }
  }

  void decode_row(const std::byte* table, int64_t row, const Plane& target, DType dtype) const {
    constexpr int64_t kAtOnce = 512;
    float values[kAtOnce];
    const int64_t length = packing_.columns_first ? packing_.channels : packing_.columns;
    const int64_t step = packing_.columns_first ? kAtOnce : std::min(packing_.panel_width, kAtOnce);
    for (int64_t first = 0; first < length; first += step) {
      const int64_t count = std::min(step, length - first);
      const int64_t column = packing_.columns_first ? row : first;
      const EncodedPanel panel = EncodedPanel::in(packing_, table, packing_.channels, column);
      if (packing_.columns_first) {
        panel.decode(column % packing_.panel_width, first, {values, static_cast<size_t>(count)});
      } else {
        for (int64_t i = 0; i < count; ++i) panel.decode(i, row, {values + i, 1});
      }
      store_run(target.from(0, first).data, target.column_stride, values, count, dtype);
    }
  }

  Packing packing_;
  int threads_;
};

}  // namespace

bool looks_up_packed(const KernelRequest& request, const Packing& packing) {
  const auto* gather = as<opr::GatherOp>(request.op);
  const Dims extents = packing.columns_first ? Dims{packing.columns, packing.channels}
                                             : Dims{packing.channels, packing.columns};
  const bool has_known_panels = !packing.is_encoded() || packing.panel_width <= kEncodedPanelWidth;
  return gather && has_known_panels && !packing.has_sums &&
         gather->picking().form == opr::Picking::Form::kSlices && gather->picking().first_axis == 0 &&
         packing.matrices == 1 && packing.tap_count() == 1 && request.inputs[0].shape == extents;
}

std::optional<Packing> table_packing(const KernelRequest& request) {
  const VarType& type = request.inputs[0];
  if (!as<opr::GatherOp>(request.op) || !type.constant || type.rank() != 2 ||
      !is_computed_in_float32(type.dtype) || !stated_encoding(*type.constant))
    return std::nullopt;
  const TensorShape shape = evaluate_shape(type.shape);
  // Each row by itself is the quicker to read, unless it then repeats scales that belong to the columns.
  const Packing by_row{.channels = shape.extent(1), .columns = shape.extent(0), .columns_first = true};
  const Packing in_panels{.channels = shape.extent(0),
                          .columns = shape.extent(1),
                          .panel_width = kEncodedPanelWidth,
                          .lanes = kEncodedLanes};
  std::optional<Packing> best;
  size_t least = type.constant->layout().total_nr_elems() * type.dtype.size();
  for (const Packing& order : {by_row, in_panels}) {
    const std::optional<Packing> encoded = with_encoding(order, type.constant);
    if (!encoded || encoded->layout().span().dist_byte() >= least || !looks_up_packed(request, *encoded))
      continue;
    best = encoded;
    least = encoded->layout().span().dist_byte() / 8 * 7;
  }
  return best;
}

std::unique_ptr<Kernel> make_packed_lookup_kernel(const KernelRequest& request) {
  const Packing* const packing = request.packings.empty() ? nullptr : request.packings[0];
  if (!packing || !looks_up_packed(request, *packing)) return nullptr;
  return std::make_unique<PackedLookupKernel>(*packing, request.threads);
}

}  // namespace inlay::cpu
