#include "tiling/window_operators.h"

#include <algorithm>
#include <cstring>

#include "inlay/core/error.h"
#include "inlay/core/kernel.h"

namespace inlay::test {
namespace {

class BlurRows final : public CustomOperator {
 public:
  explicit BlurRows(bool declares_windows) : declares_windows_(declares_windows) {}

  std::string_view name() const override { return "blur_rows"; }
  OperatorTraits traits() const override { return {.pure = true}; }
  VarTypes infer(InferContext& context) const override {
    return {{dtype::Float32(), context.input(0).shape}};
  }
  Dim workspace_bytes(std::span<const VarType> inputs) const override {
    return inputs[0].shape[2] * inputs[0].shape[3] * sizeof(float);
  }
  std::vector<Split> splits(std::span<const VarType>, std::span<const VarType>) const override {
    if (!declares_windows_) return {};
    return {{size_t{2}, {InputWindow{.axis = 2, .first = -2, .last = 1}}}};
  }

  void execute(KernelContext& context) const override {
    const TensorShape& in = context.input(0).shape();
    const int64_t first_in = context.piece ? context.piece->inputs[0].start : 0;
    const int64_t first_out = context.piece ? context.piece->output.start : 0;
    const int64_t height = context.piece ? context.piece->output.whole : in.extent(2);
    const int64_t width = in.extent(3);
    const size_t plane_size = in[2] * in[3];
    if (context.workspace.size() < plane_size * sizeof(float)) throw InternalError("too little workspace");
    auto* const plane = reinterpret_cast<float*>(context.workspace.data());
    float* out = context.output(0).ptr<float>();
    for (size_t index = 0; index < in[0] * in[1]; ++index) {
      std::memcpy(plane, context.input(0).ptr<float>() + index * plane_size, plane_size * sizeof(float));
      for (int64_t row = first_out; row < first_out + context.output(0).shape().extent(2); ++row) {
        for (int64_t column = 0; column < width; ++column) {
          const auto at = [&](int64_t y) {
            return y < 0 || y >= height ? 0 : plane[(y - first_in) * width + column];
          };
          *out++ = at(row - 2) + static_cast<float>(row) / static_cast<float>(height) * at(row) - at(row + 1);
        }
      }
    }
  }

 private:
  bool declares_windows_;
};

class RowEnergy final : public CustomOperator {
 public:
  std::string_view name() const override { return "row_energy"; }
  OperatorTraits traits() const override { return {.pure = true}; }
  VarTypes infer(InferContext& context) const override {
    Dims shape = context.input(0).shape;
    shape[2] = 1;
    return {{dtype::Float32(), shape}};
  }
  std::vector<Split> splits(std::span<const VarType>, std::span<const VarType>) const override {
    return {{Split::Combine::kSum, {InputWindow{2}}}};
  }

  void execute(KernelContext& context) const override {
    const TensorShape& in = context.input(0).shape();
    const float* x = context.input(0).ptr<float>();
    for (size_t plane = 0; plane < in[0] * in[1]; ++plane) {
      float* const sums = context.output(0).ptr<float>() + plane * in[3];
      std::fill_n(sums, in[3], 0.0F);
      for (size_t i = 0; i < in[2] * in[3]; ++i, ++x) sums[i % in[3]] += *x * *x;
    }
  }
};

}  // namespace

SymbolVar blur_rows(SymbolVar x, bool declares_windows) {
  return inlay::apply(std::make_shared<const BlurRows>(declares_windows), {x})[0];
}

SymbolVar row_energy(SymbolVar x) { return inlay::apply(std::make_shared<const RowEnergy>(), {x})[0]; }

}  // namespace inlay::test
