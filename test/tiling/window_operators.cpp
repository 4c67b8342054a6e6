#include "tiling/window_operators.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "inlay/core/error.h"
#include "inlay/core/kernel.h"

namespace inlay::test {
namespace {

class BlurRows final : public CustomOperator {
 public:
  explicit BlurRows(bool declares_windows) : declares_windows_(declares_windows) {}

  std::string_view name() const override { return "blur_rows"; }
  std::optional<std::string> parameters() const override { return declares_windows_ ? "windows" : ""; }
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
  std::optional<std::string> parameters() const override { return ""; }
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

class SumWindows final : public CustomOperator {
 public:
  SumWindows(std::vector<WindowRead> reads, Dim extent)
      : reads_(std::move(reads)), extent_(std::move(extent)), axis_(reads_[0].window.axis) {}

  std::string_view name() const override { return "sum_windows"; }
  OperatorTraits traits() const override { return {.pure = true}; }
  VarTypes infer(InferContext& context) const override {
    Dims shape = context.input(0).shape;
    shape[axis_] = extent_;
    return {{dtype::Float32(), shape}};
  }
  std::vector<Split> splits(std::span<const VarType>, std::span<const VarType>) const override {
    Split split{axis_};
    for (const WindowRead& read : reads_)
      split.windows.push_back(read.is_declared ? std::optional(read.window) : std::nullopt);
    return {split};
  }

  void execute(KernelContext& context) const override {
    const TensorShape& shape = context.output(0).shape();
    const auto inner = static_cast<int64_t>(TensorShape(shape.extents().subspan(axis_ + 1)).total_nr_elems());
    const int64_t rows = shape.extent(axis_);
    float* const out = context.output(0).ptr<float>();
    for (int64_t line = 0; line * inner < static_cast<int64_t>(shape.total_nr_elems()); ++line) {
      const int64_t row = line % rows + (context.piece ? context.piece->output.start : 0);
      const std::span sums(out + line * inner, static_cast<size_t>(inner));
      std::ranges::fill(sums, static_cast<float>(row % 3));
      for (size_t input = 0; input < reads_.size(); ++input)
        add_window(context, input, line / rows, row, sums);
    }
  }

 private:
  void add_window(const KernelContext& context, size_t input, int64_t outer, int64_t row,
                  std::span<float> sums) const {
    const InputWindow& window = reads_[input].window;
    const int64_t held = context.input(input).shape().extent(axis_);
    const auto [start, whole] =
        context.piece && reads_[input].is_declared ? context.piece->inputs[input] : Piece::Place{0, held};
    const auto position = [&](int64_t offset) {
      return std::llround(
          std::floor(static_cast<double>(row * window.step + offset) / static_cast<double>(window.divisor)));
    };
    for (int64_t at = std::max(position(window.first), 0LL); at <= position(window.last) && at < whole;
         ++at) {
      if (at < start || at >= start + held) throw InternalError("a piece lacks a row of its window");
      const float* x = context.input(input).ptr<float>() + (outer * held + at - start) * std::ssize(sums);
      for (float& sum : sums) sum += *x++ * static_cast<float>(1 + at % 2);
    }
  }

  std::vector<WindowRead> reads_;
  Dim extent_;
  size_t axis_;
};

}  // namespace

SymbolVar sum_windows(const std::vector<WindowRead>& reads, const Dim& extent) {
  SymbolVarArray inputs;
  for (const WindowRead& read : reads) inputs.push_back(read.input);
  return inlay::apply(std::make_shared<const SumWindows>(reads, extent), inputs)[0];
}

SymbolVar blur_rows(SymbolVar x, bool declares_windows) {
  return inlay::apply(std::make_shared<const BlurRows>(declares_windows), {x})[0];
}

SymbolVar row_energy(SymbolVar x) { return inlay::apply(std::make_shared<const RowEnergy>(), {x})[0]; }

}  // namespace inlay::test
