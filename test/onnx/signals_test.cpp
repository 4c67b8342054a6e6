#include <complex>
#include <numbers>

#include "onnx/session_node.h"

namespace inlay::test {
namespace {

using Spectrum = std::vector<std::complex<double>>;

/// By the definition. The signal is cut or padded to the length.
Spectrum transform(Spectrum signal, size_t length, bool inverse = false) {
  signal.resize(length);
  const auto points = static_cast<double>(length);
  Spectrum bins(length);
  for (size_t k = 0; k < length; ++k) {
    for (size_t n = 0; n < length; ++n) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(k * n % length) / points;
      bins[k] += signal[n] * (inverse ? std::polar(1 / points, angle) : std::polar(1.0, -angle));
    }
  }
  return bins;
}

Spectrum samples_of(const Operand& signal) {
  Spectrum samples;
  for (size_t i = 0; i < signal.values.size(); i += signal.shape.back())
    samples.emplace_back(signal.values[i], signal.shape.back() == 2 ? signal.values[i + 1] : 0);
  return samples;
}

void append(Reals& parts, const Spectrum& bins, size_t count) {
  for (size_t k = 0; k < count; ++k) parts.insert(parts.end(), {bins[k].real(), bins[k].imag()});
}

Operand integer(size_t value) { return {kInt64, {}, {static_cast<double>(value)}}; }

using Signals = SessionNodeTest;

TEST_F(Signals, DftTakesAnyLengthInBothDirections) {
  const Operand signal = random_operand(kDouble, {1, 40, 2}, -9, 9);
  // Every kind of pass, and large prime factors.
  for (const size_t length : {1, 2, 8, 30, 31, 37, 49, 148}) {
    for (const bool inverse : {false, true}) {
      Operand expected{kDouble, {1, length, 2}};
      append(expected.values, transform(samples_of(signal), length, inverse), length);
      expect_result("DFT", {signal, integer(length)}, int_attribute("inverse", inverse), expected, 1e-13);
    }
  }
}

TEST_F(Signals, AOnesidedInverseRestoresARealSignal) {
  for (const size_t length : {6, 7}) {
    const Operand signal = random_operand(kFloat, {length, 1}, -9, 9);
    Operand spectrum{kFloat, {length / 2 + 1, 2}};
    append(spectrum.values, transform(samples_of(signal), length), length / 2 + 1);
    const std::string onesided = int_attribute("onesided", 1);
    expect_result("DFT", {signal}, onesided, spectrum, 1e-6);
    expect_result("DFT", {spectrum, length == 6 ? Operand() : integer(length), integer(0)},
                  onesided + int_attribute("inverse", 1), signal, 1e-6);
  }
}

TEST_F(Signals, StftTransformsEachWindowedFrame) {
  for (const auto& [length, parts] : {std::pair<size_t, size_t>{20, 1}, {20, 2}, {150, 1}}) {
    const Operand signal = random_operand(kFloat, {1, length + 16, parts}, -9, 9);
    const Operand window = random_operand(kFloat, {length}, 0, 8, 0.125);
    const size_t bins = parts == 1 ? length / 2 + 1 : length;
    Operand expected{kFloat, {1, 4, bins, 2}};
    for (size_t frame = 0; frame < 4; ++frame) {
      Spectrum samples = samples_of(signal);
      for (size_t n = 0; n < length; ++n) samples[n] = samples[5 * frame + n] * window.values[n];
      append(expected.values, transform(samples, length), bins);
    }
    expect_result("STFT", {signal, integer(5), window}, int_attribute("onesided", parts == 1), expected,
                  1e-6);
  }
}

TEST_F(Signals, RealBinsHaveNoImaginaryPartAtAll) {
  for (const size_t length : {20, 148, 150}) {
    const Operand signal = random_operand(kFloat, {1, length + 9, 1}, -999, 999, 0.001);
    Session session = compile(graph_of("STFT", {signal, integer(1), {}, integer(length)}, "", 1));
    run_on(session, {{"x0", signal.tensor()}});
    const Reals parts = reals_of(session.output("y"));
    ASSERT_EQ(parts.size(), 10 * (length + 2));
    for (size_t first = 0; first < parts.size(); first += length + 2) {
      for (const double imaginary : {parts[first + 1], parts[first + length + 1]})
        EXPECT_TRUE(imaginary == 0 && !std::signbit(imaginary)) << imaginary << " at length " << length;
    }
  }
}

TEST_F(Signals, StftGivesTheSameBitsFromABoundedSavedPlan) {
  for (const size_t length : {20, 148}) {
    const std::string graph = graph_input("x", {"1", "samples", "1"}) + graph_output("y") +
                              initializer("step", integer(5)) + initializer("length", integer(length)) +
                              node("STFT", {"x", "step", "", "length"}, {"spectra"}) +
                              node("ReduceMax", {"spectra"}, {"y"});
    Session whole = compile(graph, {.threads = 1});
    Session lean = compile(graph, {.lean = true, .max_dims = {{"samples", 40000}}});
    // Short frames are tiled; their spectra would take 687 KiB.
    EXPECT_TRUE(length > 20 || lean.arena_bytes() < 512 << 10) << lean.arena_bytes();
    Session loaded = reloaded(lean, {.threads = 3});
    expect_same_bits(whole, loaded, {{"x", random_operand(kFloat, {1, 3011, 1}, -99, 99).tensor()}});
  }
}

TEST_F(Signals, WindowsArePeriodicOrSymmetric) {
  const std::string symmetric = int_attribute("periodic", 0);
  expect_result("HannWindow", {integer(4)}, "", {kFloat, {4}, {0, 0.5, 1, 0.5}}, 1e-6);
  expect_result("BlackmanWindow", {integer(5)}, symmetric, {kFloat, {5}, {0, 0.34, 1, 0.34, 0}}, 1e-6);
  expect_result("HammingWindow", {integer(1)}, symmetric, {kFloat, {1}, {1}}, 1e-6);
}

TEST_F(Signals, BadOperandsAreNamed) {
  const Operand real = random_operand(kFloat, {1, 8, 1}, 0, 1);
  expect_node_refused("DFT", {real, {}, integer(2)}, "", {"cannot be the last"});
  expect_node_refused("DFT", {real, integer(0)}, "", {"length"});
  expect_node_refused("DFT", {random_operand(kFloat, {1, 8, 3}, 0, 1)}, "", {"parts of a sample"});
  expect_node_refused("STFT", {random_operand(kFloat, {1, 8, 2}, 0, 1), integer(1)}, "", {"onesided"});
  expect_node_refused("STFT", {real, integer(0)}, "", {"frame step"});
  expect_node_refused("STFT", {real, integer(1), random_operand(kFloat, {4}, 0, 1), integer(5)}, "", {"(4)"});
}

}  // namespace
}  // namespace inlay::test
