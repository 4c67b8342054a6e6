#include "products/self_packing.h"

#include <boost/container/small_vector.hpp>

#include "inlay/core/load_weight.h"
#include "inlay/opr/formula.h"

namespace inlay::cpu {
namespace {

class SelfPackingKernel final : public Kernel {
 public:
  SelfPackingKernel(std::unique_ptr<Kernel> inner, size_t input, ConstantPtr constant, const Packing& packing)
      : inner_(std::move(inner)), input_(input), constant_(std::move(constant)), packing_(packing) {}

  Dim workspace_bytes() const override { return inner_->workspace_bytes(); }
  bool packs(size_t input) const override { return input == input_; }

  void prepare(WeightCache& cache) override {
    inner_->prepare(cache);
    PieceReader reader;
    packed_ = load_weight(constant_, &packing_, CompNode::default_cpu(), cache, reader);
  }

  void run(KernelContext& context) const override {
    // Room for a product's own inputs, an epilogue's and a prologue's.
    boost::container::small_vector<const DeviceTensorND*, 3 * opr::Formula::kMaxInputs> inputs(
        context.inputs.begin(), context.inputs.end());
    inputs[input_] = packed_.get();
    KernelContext with_weights = context;
    with_weights.inputs = {inputs.data(), inputs.size()};
    inner_->run(with_weights);
  }

 private:
  std::unique_ptr<Kernel> inner_;
  size_t input_;
  ConstantPtr constant_;
  Packing packing_;
  std::shared_ptr<const DeviceTensorND> packed_;
};

}  // namespace

std::unique_ptr<Kernel> make_self_packing(const KernelRequest& request, size_t input, const Packing& packing,
                                          const Backend& backend) {
  std::vector<const Packing*> packings(request.inputs.size());
  packings[input] = &packing;
  KernelRequest packed = request;
  packed.packings = packings;
  return std::make_unique<SelfPackingKernel>(backend.make_kernel(packed), input,
                                             request.inputs[input].constant, packing);
}

}  // namespace inlay::cpu
