// Fourier transforms, and the windows and filter banks that go with them.

#include <numbers>

#include "inlay/core/fail.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/elemwise_functions.h"
#include "inlay/opr/fourier_ops.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/make.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"
#include "lower/compose.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using Mode = opr::Elemwise::Mode;

SymbolVar as_float64(SymbolVar x) { return opr::TypeCvt::make(x, dtype::Float64()); }

/// An input of one integer, as an int64 vector.
SymbolVar count_input(NodeView& node, size_t index, std::string_view what) {
  const SymbolVar count = node.input(index);
  if (!count.dtype().is_integer() || count.rank() > 1)
    fail("its {} must be one integer, not {}", what, count.type().to_string());
  return as_int64(count).reshape({1});
}

/// `0, ..., count - 1` as float64. The broadcast refuses a negative count.
SymbolVar ramp(SymbolVar count) { return as_float64(count_up(count).broadcast(count)); }

SymbolVar in_output_type(NodeView& node, SymbolVar result) {
  return opr::TypeCvt::make(result, node.get<DType>("output_datatype", dtype::Float32()), node.config());
}

Results dft(NodeView& node) {
  SymbolVar axis =
      node.opset() < 20 ? node.vector_of({node.get<int64_t>("axis", 1)}) : node.optional_input(2);
  if (!axis.node()) axis = node.vector_of({-2});
  SymbolVarArray inputs{node.input(0), axis};
  if (node.has_input(1)) inputs.push_back(node.input(1));
  return opr::make_var<opr::DftOp>(
      inputs, node.config(), opr::DftOp::Param{node.get("inverse", false), node.get("onesided", false)});
}

Results stft(NodeView& node) {
  node.expect_same_dtype({0, 2});
  SymbolVar signal = node.input(0);
  // PyTorch's exporter leaves out the last axis of a real signal.
  if (signal.rank() == 2) signal = opr::Dimshuffle::make(signal, {0, 1, -1});
  if (signal.rank() != 3) fail("its signal must have rank 2 or 3, but is {}", signal.type().to_string());
  SymbolVar window = node.optional_input(2);
  if (window.node() && window.rank() != 1)
    fail("its window must be a vector, not {}", window.type().to_string());
  if (node.has_input(3)) {
    const SymbolVar length = count_input(node, 3, "frame_length");
    // The reshape makes a window of another length an error.
    window = window.node() ? window.reshape(length) : signal.make_scalar_dt(1).broadcast(length);
  } else if (!window.node()) {
    window = signal.make_scalar_dt(1).broadcast(opr::GetVarShape::make(signal, 1));
  }
  return opr::stft(signal, window, node.input(1), node.get("onesided", true), node.config());
}

/// `a0 - a1 cos(x) + a2 cos(2 x)` over one turn.
SymbolVar cosine_window(NodeView& node, double a0, double a1, double a2) {
  const SymbolVar size = count_input(node, 0, "size");
  const SymbolVar period = as_float64(node.get("periodic", true) ? size : size - 1);
  // A symmetric window of one element has no period, and is its own centre.
  const SymbolVar turns = opr::where(opr::Elemwise::make({period, period.make_scalar_dt(0)}, Mode::EQ),
                                     period.make_scalar_dt(0.5), ramp(size) / period);
  const SymbolVar angle = turns * (2 * std::numbers::pi);
  const SymbolVar window = a0 - a1 * opr::cos(angle);
  return in_output_type(node, a2 == 0 ? window : window + a2 * opr::cos(2 * angle));
}

Results blackman_window(NodeView& node) { return cosine_window(node, 0.42, 0.5, 0.08); }
Results hamming_window(NodeView& node) { return cosine_window(node, 25.0 / 46, 21.0 / 46, 0); }
Results hann_window(NodeView& node) { return cosine_window(node, 0.5, 0.5, 0); }

Results mel_weight_matrix(NodeView& node) {
  constexpr double kCornerHertz = 700;
  const SymbolVar bands = count_input(node, 0, "num_mel_bins");
  const SymbolVar length = count_input(node, 1, "dft_length");
  const SymbolVar rate = as_float64(count_input(node, 2, "sample_rate"));
  // Mels but for their constant factor, which cancels.
  const auto mels = [&](size_t input) {
    return opr::Elemwise::make({as_float64(node.input(input)).reshape({1}) / kCornerHertz}, Mode::LOG1P);
  };
  const SymbolVar lowest = mels(3);
  const SymbolVar spacing = (mels(4) - lowest) / as_float64(bands + 2);
  // For each band, the bin of its triangle's first, second or third corner.
  const auto corners = [&](int corner) {
    const SymbolVar hertz =
        kCornerHertz * opr::Elemwise::make({lowest + (ramp(bands) + corner) * spacing}, Mode::EXPM1);
    return opr::Elemwise::make({as_float64(length + 1) * hertz / rate}, Mode::FLOOR);
  };
  const SymbolVar left = corners(0);
  const SymbolVar peak = corners(1);
  const SymbolVar right = corners(2);
  const SymbolVar bin = opr::Dimshuffle::make(ramp(opr::floor_div(length, node.vector_of({2})) + 1), {0, -1});
  const SymbolVar slopes = opr::where(opr::Elemwise::make({bin, peak}, Mode::LT),
                                      (bin - left) / (peak - left), (right - bin) / (right - peak));
  return in_output_type(
      node, opr::where(opr::Elemwise::make({bin, peak}, Mode::EQ), bin.make_scalar_dt(1), opr::relu(slopes)));
}

constexpr Lowering kLowerings[] = {
    {"BlackmanWindow", 17, blackman_window},    {"DFT", 17, dft},
    {"HammingWindow", 17, hamming_window},      {"HannWindow", 17, hann_window},
    {"MelWeightMatrix", 17, mel_weight_matrix}, {"STFT", 17, stft},
};

}  // namespace

std::span<const Lowering> signal_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
