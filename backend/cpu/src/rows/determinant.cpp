#include <algorithm>
#include <cmath>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/determinant_op.h"
#include "movement/element_runs.h"

namespace inlay::cpu {
namespace {

/// By Gaussian elimination with partial pivoting, which destroys the matrix.
double eliminate(double* matrix, int64_t size) {
  double determinant = 1;
  for (int64_t k = 0; k < size; ++k) {
    double* const top = matrix + k * size;
    double* const end = matrix + size * size;
    double* pivot = top;
    for (double* row = top + size; row != end; row += size) {
      if (std::abs(row[k]) > std::abs(pivot[k]) || std::isnan(row[k])) pivot = row;
    }
    if (pivot != top) {
      std::swap_ranges(top + k, top + size, pivot + k);
      determinant = -determinant;
    }
    determinant *= top[k];
    for (double* row = top + size; row != end && top[k] != 0; row += size) {
      const double factor = row[k] / top[k];
      for (int64_t column = k + 1; column < size; ++column) row[column] -= factor * top[column];
    }
  }
  return determinant;
}

class DeterminantKernel final : public Kernel {
 public:
  explicit DeterminantKernel(Dim size) : size_(std::move(size)) {}

  Dim workspace_bytes() const override { return size_ * size_ * sizeof(double); }

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    const size_t rows = output.layout.ndim;
    const int64_t size = input.layout.extent(rows);
    auto* const matrix = reinterpret_cast<double*>(context.workspace.data());
    Walk::over({&input.layout, &output.layout}, 0, rows).for_each([&](const Offsets& at) {
      for (int64_t row = 0; row < size; ++row) {
        load_run(matrix + row * size, input.data + at[0] + row * byte_step(input.layout, rows),
                 byte_step(input.layout, rows + 1), size, input.layout.dtype);
      }
      store_real(output.data + at[1], output.layout.dtype, eliminate(matrix, size));
    });
  }

 private:
  Dim size_;
};

}  // namespace

std::unique_ptr<Kernel> make_determinant_kernel(const KernelRequest& request) {
  if (!as<opr::DeterminantOp>(request.op)) return nullptr;
  return std::make_unique<DeterminantKernel>(request.inputs[0].shape.back());
}

}  // namespace inlay::cpu
