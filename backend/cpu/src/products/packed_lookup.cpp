// Rows of a table that a product has had packed, so that an embedding which is also the last layer's weights
// is held once.

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/gather_ops.h"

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
      copy_row(table, index < 0 ? index + rows : index, reinterpret_cast<float*>(output.raw_ptr() + at[1]),
               stride);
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

  Packing packing_;
  int threads_;
};

}  // namespace

bool looks_up_packed(const KernelRequest& request, const Packing& packing) {
  const auto* gather = as<opr::GatherOp>(request.op);
  const Dims extents = packing.columns_first ? Dims{packing.columns, packing.channels}
                                             : Dims{packing.channels, packing.columns};
  return gather && gather->picking().form == opr::Picking::Form::kSlices &&
         gather->picking().first_axis == 0 && packing.matrices == 1 && packing.tap_count() == 1 &&
         request.inputs[0].shape == extents;
}

std::unique_ptr<Kernel> make_packed_lookup_kernel(const KernelRequest& request) {
  const Packing* const packing = request.packings.empty() ? nullptr : request.packings[0];
  if (!packing || !looks_up_packed(request, *packing)) return nullptr;
  return std::make_unique<PackedLookupKernel>(*packing, request.threads);
}

}  // namespace inlay::cpu
