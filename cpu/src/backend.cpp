#include "inlay/cpu/backend.h"

#include "families.h"

namespace inlay::cpu {
namespace {

constexpr std::unique_ptr<Kernel> (*kMakers[])(const KernelRequest&) = {
    // Arithmetic.
    make_attention_kernel,
    make_conv_kernel,
    make_elementwise_kernel,
    make_matmul_kernel,
    make_pool_kernel,
    make_utility_kernel,
    // Moving and selecting data.
    make_copy_kernel,
    make_pad_kernel,
    make_gather_kernel,
    make_normalization_kernel,
    make_positions_kernel,
    make_ranking_kernel,
    make_reduce_kernel,
    make_resize_kernel,
};

class CpuBackend final : public Backend {
 public:
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request) const override {
    for (const auto make : kMakers) {
      if (std::unique_ptr<Kernel> kernel = make(request)) return kernel;
    }
    return nullptr;
  }
};

}  // namespace

const Backend& backend() {
  static const CpuBackend kBackend;
  return kBackend;
}

}  // namespace inlay::cpu
