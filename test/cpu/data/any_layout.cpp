#include "any_layout.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "inlay/core/elements.h"

namespace inlay::test {

std::vector<HostTensorND> outputs_in_any_layout(SymbolVar var) {
  const OperatorNodeBase& node = *var.node()->owner_opr();
  KernelCase kernel{node.op()};
  VarTypes types;
  for (const VarNode* input : node.input()) {
    types.push_back(input->type());
    kernel.inputs.push_back(input->type().constant->load());
  }
  if (!kernel.op->forwarding(types, {&var.type(), 1}).overwrites.empty()) kernel.overwritten = 0;
  const std::vector<Tensors> by_target = run_every_way(kernel);
  for (const Tensors& outputs : std::span(by_target).subspan(1)) {
    EXPECT_TRUE(agrees(outputs[0], by_target[0][0], tolerance_of(var.dtype())));
  }
  return by_target[0];
}

double tolerance_of(DType dtype) {
  if (!dtype.is_float()) return 0;
  return dtype.size() == 2 ? 2e-3 : dtype.size() == 4 ? 2e-6 : 1e-12;
}

HostTensorND tabulate(const TensorShape& shape, DType dtype,
                      const std::function<double(const Index&)>& value) {
  HostTensorND tensor(CompNode::default_cpu(), shape, dtype);
  size_t position = 0;
  for_each_index(shape_of(tensor), [&](const Index& index) {
    store_real(tensor.raw_ptr() + position++ * dtype.size(), dtype, value(index));
  });
  return tensor;
}

double element(const TensorND& tensor, const Index& index) {
  const ptrdiff_t position =
      std::inner_product(index.begin(), index.end(), tensor.layout().stride, ptrdiff_t{0});
  return load_real(tensor.raw_ptr() + position * static_cast<ptrdiff_t>(tensor.dtype().size()),
                   tensor.dtype());
}

HostTensorND numbered(const TensorShape& shape, DType dtype) {
  int next = 0;
  return tabulate(shape, dtype, [&](const Index&) { return dtype.size() < 4 ? next++ % 101 : next++; });
}

testing::AssertionResult agrees(const HostTensorND& actual, const TensorND& expected, double tolerance) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    return testing::AssertionFailure() << "it is " << actual.dtype().name() << actual.shape().to_string();
  }
  testing::AssertionResult result = testing::AssertionSuccess();
  for_each_index(shape_of(actual), [&](const Index& index) {
    const double got = element(actual, index);
    const double wanted = element(expected, index);
    const bool is_near =
        std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * std::max(1.0, std::abs(wanted));
    if (!result || is_near || got == wanted || (std::isnan(got) && std::isnan(wanted))) return;
    result = testing::AssertionFailure()
             << got << " is not " << wanted << " at " << testing::PrintToString(index);
  });
  return result;
}

}  // namespace inlay::test
