// Kernels that join the elements of each row.

#include "inlay/core/inference.h"
#include "inlay/opr/ranking_ops.h"
#include "inlay/opr/reduce_op.h"
#include "kernels/families.h"
#include "kernels/rows.h"

namespace inlay::opencl {
namespace {

using Mode = opr::Reduce::Mode;

/// Gives one result for each row.
class ReducingKernel final : public ProgramKernel {
 public:
  struct Form {
    const char* name;
    AxisSet in_row;
    bool keeps_axes;
    /// Planning asks for far more kernels than it runs, so their texts wait.
    std::function<Source()> source;
  };

  ReducingKernel(Queue& queue, Form form) : ProgramKernel(queue), form_(std::move(form)) {}

  void run(KernelContext& context) const override {
    const Rows rows =
        Rows::reduced(context.input(0).layout(), context.output(0).layout(), form_.in_row, form_.keeps_axes);
    Launch call = launch(form_.name);
    rows.pass(call, context).over_groups(rows.all.count());
  }

 private:
  Source source() const override { return form_.source(); }

  Form form_;
};

class ExtremesKernel final : public ProgramKernel {
 public:
  using ProgramKernel::ProgramKernel;

  void run(KernelContext& context) const override {
    const TensorLayout& result = context.output(0).layout();
    Launch call = launch("extremes");
    Rows::reduced(context.input(0).layout(), result, axes_from(0), false)
        .pass(call, context)
        .number(result.stride[0])
        .over_groups(1);
  }

 private:
  Source source() const override { return row_source(dtype::Float32(), dtype::Float32()).add(cl::extremes); }
};

class RunningTotalsKernel final : public ProgramKernel {
 public:
  RunningTotalsKernel(Queue& queue, const opr::CumsumOp& op, const KernelRequest& request)
      : ProgramKernel(queue),
        param_(op.param()),
        multiplies_(op.multiplies()),
        axis_(axes_operand(request.inputs[1], request.inputs[0].rank()).value().front()),
        dtype_(request.inputs[0].dtype) {}

  void run(KernelContext& context) const override {
    Axes axes = axes_of(context.output(0).layout());
    put_strides(axes, kRowInput, context.input(0).layout());
    const Rows rows(axes, AxisSet().set(axis_));
    Launch call = launch("running_totals");
    rows.pass(call, context).over_items(rows.all.count());
  }

 private:
  Source source() const override {
    return row_source(dtype_, dtype_)
        .define("TOTAL", dtype_.is_float() ? "float" : "ulong")
        .define("IS_FLOAT", dtype_.is_float())
        .define("MULTIPLIES", multiplies_)
        .define("REVERSES", param_.reverse)
        .define("IS_EXCLUSIVE", param_.exclusive)
        .add(cl::running_totals);
  }

  opr::Cumsum::Param param_;
  bool multiplies_;
  size_t axis_;
  DType dtype_;
};

Source reduce_source(Mode mode, DType input, DType result) {
  const bool is_float = result.is_float();
  const bool sums = mode == Mode::SUM || mode == Mode::MEAN;
  Source source = row_source(input, result);
  // Integers are summed and multiplied without a sign, so that they wrap.
  source.define("TOTAL", is_float || (!sums && mode != Mode::PRODUCT) ? value_type(result) : "ulong");
  if (mode == Mode::MAX) {
    source.define("JOIN", is_float ? "maximum" : "max")
        .define("NEUTRAL", is_float ? "-INFINITY" : lowest_value(result));
  } else if (mode == Mode::MIN) {
    source.define("JOIN", is_float ? "minimum" : "min")
        .define("NEUTRAL", is_float ? "INFINITY" : highest_value(result));
  } else {
    source.define("JOIN(a, b)", sums ? "((a) + (b))" : "((a) * (b))").define("NEUTRAL", sums ? 0 : 1);
  }
  return source.define("SUMS_FLOATS", is_float && sums)
      .define("FINISH(total, count)", mode != Mode::MEAN     ? "total"
                                      : is_float             ? "total / count"
                                      : result.is_unsigned() ? "total / max(count, 1)"
                                                             : "(long)total / max(count, 1)")
      .add(cl::reduce);
}

std::optional<ReducingKernel::Form> form_of(const opr::ReduceOp& op, const KernelRequest& request) {
  const Mode mode = op.param().mode;
  const DType input = request.inputs[0].dtype;
  const DType result = request.outputs[0].dtype;
  if (result == dtype::Bool() && (mode == Mode::SUM || mode == Mode::MEAN)) return std::nullopt;
  const std::optional<std::vector<size_t>> axes = axes_operand(request.inputs[1], request.inputs[0].rank());
  // Axes that are not numbers leave the result's shape known only if none stays.
  AxisSet in_row = axes ? AxisSet() : axes_from(0);
  for (const size_t axis : axes.value_or(std::vector<size_t>())) in_row.set(axis);
  return {{"reduce", in_row, op.param().keep_dims, [=] { return reduce_source(mode, input, result); }}};
}

ReducingKernel::Form form_of(const opr::ArgBestOp::Param& param, DType input) {
  return {"arg_best", AxisSet().set(param.axis), true, [=]() -> Source {
            return row_source(input, dtype::Int64())
                .define("LARGEST", param.largest)
                .define("LAST_OF_EQUALS", param.last_of_equals)
                .add(cl::arg_best);
          }};
}

}  // namespace

std::unique_ptr<Kernel> make_reduce_kernel(Queue& queue, const KernelRequest& request) {
  if (const auto* op = as<opr::CumsumOp>(request.op)) {
    const VarType& input = request.inputs[0];
    if (!is_short_for_an_item(input.shape[axes_operand(request.inputs[1], input.rank()).value().front()]))
      return nullptr;
    return std::make_unique<RunningTotalsKernel>(queue, *op, request);
  }
  if (as<opr::ExtremesOp>(request.op)) return std::make_unique<ExtremesKernel>(queue);
  std::optional<ReducingKernel::Form> form;
  if (const auto* op = as<opr::ReduceOp>(request.op)) form = form_of(*op, request);
  if (const auto* op = as<opr::ArgBestOp>(request.op)) form = form_of(op->param(), request.inputs[0].dtype);
  return form ? std::make_unique<ReducingKernel>(queue, *std::move(form)) : nullptr;
}

}  // namespace inlay::opencl
