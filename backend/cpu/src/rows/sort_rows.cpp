#include <algorithm>
#include <bit>
#include <cmath>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/elements.h"
#include "inlay/opr/unique_op.h"

namespace inlay::cpu {
namespace {

/// A number that is ordered as the element is.
uint64_t sort_key(const std::byte* element, DType dtype) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if (!dtype.is_float())
    return static_cast<uint64_t>(load_integer(element, dtype)) ^ (dtype.is_unsigned() ? 0 : kSign);
  const double value = load_real(element, dtype);
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value);
  if ((bits & ~kSign) == 0) return kSign;
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

class SortRowsKernel final : public Kernel {
 public:
  explicit SortRowsKernel(Dim rows) : rows_(std::move(rows)) {}

  Dim workspace_bytes() const override { return rows_ * sizeof(Row); }

  void run(KernelContext& context) const override {
    const TensorLayout& matrix = context.input(0).layout();
    const auto key = [&, data = context.input(0).raw_ptr()](int64_t row, int64_t column) {
      return sort_key(data + row * byte_step(matrix, 0) + column * byte_step(matrix, 1), matrix.dtype);
    };
    const auto compare = [&](const Row& a, const Row& b) {
      std::strong_ordering order = a.first_key <=> b.first_key;
      for (int64_t column = 1; std::is_eq(order) && column < matrix.extent(1); ++column)
        order = key(a.index, column) <=> key(b.index, column);
      return order;
    };
    const int64_t count = matrix.extent(0);
    auto* const rows = reinterpret_cast<Row*>(context.workspace.data());
    for (int64_t i = 0; i < count; ++i) rows[i] = {matrix.extent(1) > 0 ? key(i, 0) : 0, i};
    std::sort(rows, rows + count, [&](const Row& a, const Row& b) {
      const std::strong_ordering order = compare(a, b);
      return std::is_eq(order) ? a.index < b.index : std::is_lt(order);
    });

    auto* const ascending = context.output(0).ptr<int64_t>();
    auto* const first_equal = context.output(1).ptr<int64_t>();
    for (int64_t i = 0, first = 0; i < count; ++i) {
      if (std::is_neq(compare(rows[first], rows[i]))) first = i;
      ascending[i * context.output(0).layout().stride[0]] = rows[i].index;
      first_equal[rows[i].index * context.output(1).layout().stride[0]] = rows[first].index;
    }
  }

 private:
  struct Row {
    uint64_t first_key;
    int64_t index;
  };

  Dim rows_;
};

}  // namespace

std::unique_ptr<Kernel> make_sort_rows_kernel(const KernelRequest& request) {
  return as<opr::SortRowsOp>(request.op) ? std::make_unique<SortRowsKernel>(request.inputs[0].shape[0])
                                         : nullptr;
}

}  // namespace inlay::cpu
