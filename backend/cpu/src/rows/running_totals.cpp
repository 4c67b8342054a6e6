// Running sums and products. Floats are accumulated as doubles.

#include <cstdlib>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/inference.h"
#include "inlay/opr/reduce_op.h"
#include "movement/element_runs.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

constexpr size_t kInput = 0;
constexpr size_t kOutput = 1;
constexpr int64_t kTile = 256;
constexpr int64_t kLeastLinesAtOnce = 4;

// `T` is double, or uint64_t for all integers, which wrap alike.
template <class T>
class CumsumKernel final : public Kernel {
 public:
  CumsumKernel(const opr::CumsumOp& op, size_t axis, const KernelRequest& request)
      : param_(op.param()),
        multiplies_(op.multiplies()),
        axis_(axis),
        dtype_(request.inputs[0].dtype),
        threads_(request.threads) {}

  void run(KernelContext& context) const override {
    const TensorView input = in_order(context.input(0));
    const TensorView output = in_order(context.output(0));
    const Loop along{input.layout.extent(axis_),
                     {byte_step(input.layout, axis_), byte_step(output.layout, axis_)}};
    Walk lines = Walk::around({&input.layout, &output.layout}, axis_).in_memory_order(kInput);
    const Loop finest = lines.innermost();
    const bool lie_side_by_side =
        finest.extent >= kLeastLinesAtOnce && std::abs(finest.step[kInput]) < std::abs(along.step[kInput]);
    const Loop across = lie_side_by_side ? lines.take_innermost() : Loop();
    parallel_tiles(threads_, lines, across, kTile, 4 * along.extent, [&](const Offsets& at, int64_t width) {
      std::byte* const target = output.data + at[kOutput];
      const std::byte* const source = input.data + at[kInput];
      width == 1 ? run_line(target, source, along) : run_lines(target, source, along, {width, across.step});
    });
  }

 private:
  TensorView in_order(const TensorView& view) const {
    const int64_t length = view.layout.extent(axis_);
    return param_.reverse ? view.along(axis_, length - 1, length, -1) : view;
  }

  void run_line(std::byte* target, const std::byte* source, const Loop& along) const {
    T total = multiplies_ ? 1 : 0;
    T values[kTile];
    for (int64_t start = 0; start < along.extent; start += kTile) {
      const int64_t count = std::min(kTile, along.extent - start);
      load_run(values, source + start * along.step[kInput], along.step[kInput], count, dtype_);
      for (T& value : std::span(values, static_cast<size_t>(count))) {
        const T before = total;
        total = multiplies_ ? total * value : total + value;
        value = param_.exclusive ? before : total;
      }
      store_run(target + start * along.step[kOutput], along.step[kOutput], values, count, dtype_);
    }
  }

  void run_lines(std::byte* target, const std::byte* source, const Loop& along, const Loop& across) const {
    T totals[kTile];
    T values[kTile];
    std::fill_n(totals, across.extent, multiplies_ ? 1 : 0);
    const bool sums_arrays = !multiplies_ && !param_.exclusive &&
                             is_array_of<float>(dtype_, across.step[kInput]) &&
                             across.step[kOutput] == kFloatBytes;
    for (int64_t i = 0; i < along.extent; ++i) {
      if constexpr (std::is_same_v<T, double>) {
        if (sums_arrays) {
          add_to_running_sums(totals, reinterpret_cast<const float*>(source + i * along.step[kInput]),
                              reinterpret_cast<float*>(target + i * along.step[kOutput]), across.extent);
          continue;
        }
      }
      const auto store = [&] {
        store_run(target + i * along.step[kOutput], across.step[kOutput], totals, across.extent, dtype_);
      };
      load_run(values, source + i * along.step[kInput], across.step[kInput], across.extent, dtype_);
      if (param_.exclusive) store();
      fold_into(totals, values, across.extent, multiplies_ ? Fold::kProduct : Fold::kSum);
      if (!param_.exclusive) store();
    }
  }

  opr::Cumsum::Param param_;
  bool multiplies_;
  size_t axis_;
  DType dtype_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_running_totals_kernel(const KernelRequest& request) {
  const auto* cumsum = as<opr::CumsumOp>(request.op);
  if (!cumsum) return nullptr;
  const size_t axis = axes_operand(request.inputs[1], request.inputs[0].rank()).value().front();
  if (request.inputs[0].dtype.is_float())
    return std::make_unique<CumsumKernel<double>>(*cumsum, axis, request);
  return std::make_unique<CumsumKernel<uint64_t>>(*cumsum, axis, request);
}

}  // namespace inlay::cpu
