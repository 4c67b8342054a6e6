// The kernel of both Fourier operators. It computes in float64, whatever the dtype.

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/elements.h"
#include "inlay/opr/fourier_ops.h"
#include "signals/fft.h"

namespace inlay::cpu {
namespace {

/// Each needs a buffer, and scratch may not depend on the machine.
constexpr int64_t kMostWorkers = 4;

/// One transform's samples or bins in a tensor.
struct Line {
  Line(const DeviceTensorND& tensor, size_t axis)
      : first(tensor.raw_ptr()),
        dtype(tensor.dtype()),
        count(tensor.shape().extent(axis)),
        step(byte_step(tensor.layout(), axis)),
        part_step(byte_step(tensor.layout(), tensor.shape().ndim - 1)),
        is_real(tensor.shape().ndim == 1 || tensor.shape()[tensor.shape().ndim - 1] == 1) {}

  Line moved(ptrdiff_t bytes) const {
    Line line = *this;
    line.first += bytes;
    return line;
  }

  double load_part(const std::byte* part) const {
    return dtype == dtype::Float32() ? *reinterpret_cast<const float*>(part) : load_real(part, dtype);
  }
  void store_part(std::byte* part, double value) const {
    if (dtype != dtype::Float32()) return store_real(part, dtype, value);
    *reinterpret_cast<float*>(part) = static_cast<float>(value);
  }

  Complex load(int64_t index) const {
    return {load_part(first + index * step), is_real ? 0 : load_part(first + index * step + part_step)};
  }
  void store(int64_t index, Complex value) const {
    store_part(first + index * step, value.real());
    if (!is_real) store_part(first + index * step + part_step, value.imag());
  }

  std::byte* first;
  DType dtype;
  int64_t count;
  ptrdiff_t step;
  ptrdiff_t part_step;
  bool is_real;
};

class FourierKernel : public Kernel {
 public:
  FourierKernel(const Dim& length, const Dim& transforms, const opr::DftOp::Param& param, int threads)
      : length_(length),
        tables_(Fft::table_size(length)),
        workspace_bytes_((tables_ + min(transforms, kMostWorkers) * Fft::buffer_size(length)) *
                         sizeof(Complex)),
        param_(param),
        threads_(threads) {}

  Dim workspace_bytes() const final { return workspace_bytes_; }

 protected:
  /// `walk` steps through the signals and their results.
  void transform_all(const KernelContext& context, const Walk& walk, const Line& signals, const Line* window,
                     const Line& results) const {
    constexpr int64_t kLeastWorkerSamples = 2048;
    const int64_t length = length_.evaluate(context.dims);
    auto* const tables = reinterpret_cast<Complex*>(context.workspace.data());
    Complex* const buffers = tables + tables_.evaluate(context.dims);
    const Fft fft(length, tables, buffers);
    const int64_t workers = std::clamp<int64_t>(walk.count() * length / kLeastWorkerSamples, 1,
                                                std::min({walk.count(), kMostWorkers, int64_t{threads_}}));
    parallel_for(threads_, workers, [&](int64_t worker) {
      Complex* const buffer = buffers + worker * fft.buffer_size();
      const Interval own = even_part(walk.count(), workers, worker);
      walk.for_each(own.begin, own.end, [&](const Offsets& at) {
        load(signals.moved(at[0]), window, length, buffer);
        store(fft.forward(buffer), length, signals.is_real, results.moved(at[1]));
      });
    });
  }

 private:
  void load(const Line signal, const Line* window, int64_t length, Complex* buffer) const {
    const bool is_half_spectrum = param_.inverse && param_.onesided;
    const int64_t given = std::min(signal.count, is_half_spectrum ? length / 2 + 1 : length);
    for (int64_t i = 0; i < given; ++i) buffer[i] = signal.load(i);
    for (int64_t i = 0; window && i < given; ++i) buffer[i] *= window->load(i).real();
    std::fill(buffer + given, buffer + length, Complex());
    for (int64_t i = 1; is_half_spectrum && 2 * i < length; ++i) buffer[length - i] = std::conj(buffer[i]);
  }

  void store(const Complex* spectrum, int64_t length, bool has_real_signal, const Line result) const {
    const double scale = param_.inverse ? 1 / static_cast<double>(length) : 1;
    for (int64_t bin = 0; bin < result.count; ++bin) {
      // The inverse transform is the forward one, read backwards.
      Complex value = spectrum[param_.inverse && bin > 0 ? length - bin : bin] * scale;
      // Rounding must not turn a phase of pi into one of -pi.
      if (has_real_signal && (bin == 0 || 2 * bin == length)) value.imag(0);
      result.store(bin, value);
    }
  }

  Dim length_;
  Dim tables_;
  Dim workspace_bytes_;
  opr::DftOp::Param param_;
  int threads_;
};

Dim transform_count(Dims shape, size_t axis) {
  shape[axis] = shape.back() = 1;
  return product(shape);
}

class DftKernel final : public FourierKernel {
 public:
  DftKernel(const opr::DftOp& op, const KernelRequest& request, size_t axis)
      : FourierKernel(op.length(request.inputs), transform_count(request.outputs[0].shape, axis), op.param(),
                      request.threads),
        axis_(axis) {}

  void run(KernelContext& context) const override {
    const DeviceTensorND& input = context.input(0);
    const DeviceTensorND& output = context.output(0);
    Walk walk;
    for (size_t axis = 0; axis + 1 < output.shape().ndim; ++axis) {
      if (axis != axis_)
        walk.add({output.shape().extent(axis),
                  {byte_step(input.layout(), axis), byte_step(output.layout(), axis)}});
    }
    transform_all(context, walk, Line(input, axis_), nullptr, Line(output, axis_));
  }

 private:
  size_t axis_;
};

class StftKernel final : public FourierKernel {
 public:
  explicit StftKernel(const KernelRequest& request)
      : FourierKernel(request.inputs[1].shape[0], transform_count(request.outputs[0].shape, 2), {},
                      request.threads),
        step_(opr::StftOp::step(request.inputs)) {}

  void run(KernelContext& context) const override {
    const TensorLayout& input = context.input(0).layout();
    const TensorLayout& output = context.output(0).layout();
    // A step beyond the signal is never taken, and might overflow.
    const int64_t step = std::min(step_.evaluate(context.dims), input.extent(1));
    Walk walk;
    walk.add({output.extent(0), {byte_step(input, 0), byte_step(output, 0)}});
    walk.add({output.extent(1), {step * byte_step(input, 1), byte_step(output, 1)}});
    const Line window(context.input(1), 0);
    transform_all(context, walk, Line(context.input(0), 1), &window, Line(context.output(0), 2));
  }

 private:
  Dim step_;
};

}  // namespace

std::unique_ptr<Kernel> make_fourier_kernel(const KernelRequest& request) {
  if (as<opr::StftOp>(request.op)) return std::make_unique<StftKernel>(request);
  const auto* const op = as<opr::DftOp>(request.op);
  return op ? std::make_unique<DftKernel>(*op, request, opr::DftOp::axis(request.inputs).value()) : nullptr;
}

}  // namespace inlay::cpu
