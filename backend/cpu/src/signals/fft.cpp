#include "signals/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace inlay::cpu {
namespace {

constexpr int64_t kLargestRadix = 31;
/// No memory holds a longer transform, so its size need only be large.
constexpr int64_t kLongest = int64_t{1} << 56;

/// 0 if the length has no small factor.
int64_t next_radix(int64_t length) {
  if (length % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

int64_t inner_length(int64_t length) {
  for (int64_t rest = length; rest > 1 && length < kLongest; rest /= next_radix(rest)) {
    if (next_radix(rest) == 0)
      return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  }
  return length;
}

Dim inner_bound(const Dim& length) {
  return length.is_constant() ? inner_length(length.value()) : 4 * length;
}

/// Without the standard product's care for infinities, which costs a call.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// exp(-2 pi i * numerator / denominator), exactly on the axes. The fraction is in [0, 1).
Complex root_of_unity(int64_t numerator, int64_t denominator) {
  constexpr Complex kAxes[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  const double rest = static_cast<double>(4 * numerator % denominator) / static_cast<double>(denominator);
  return times(kAxes[4 * numerator / denominator], std::polar(1.0, -std::numbers::pi / 2 * rest));
}

/// One of Stockham's passes, which need no reordering. It splits each of `stride` interleaved transforms of
/// `radix * count` points into `radix` of `count` points.
struct Pass {
  const Complex* from;
  Complex* to;
  const Complex* roots;
  int64_t radix;
  int64_t count;
  int64_t stride;

  /// `butterfly(first input, distance between inputs, store)` calls `store(k, bin k)` for each k.
  template <class Butterfly>
  void run(const Butterfly& butterfly) const {
    for (int64_t point = 0; point < count; ++point) {
      for (int64_t offset = 0; offset < stride; ++offset) {
        Complex* const target = to + radix * point * stride + offset;
        butterfly(from + point * stride + offset, count * stride, [&](int64_t bin, Complex value) {
          target[bin * stride] = bin == 0 ? value : times(value, roots[bin * point * stride]);
        });
      }
    }
  }
};

void run_pass(const Pass pass) {
  if (pass.radix == 2) {
    return pass.run([](const Complex* x, int64_t distance, const auto& store) {
      store(0, x[0] + x[distance]);
      store(1, x[0] - x[distance]);
    });
  }
  if (pass.radix == 4) {
    return pass.run([](const Complex* x, int64_t distance, const auto& store) {
      const Complex even_sum = x[0] + x[2 * distance];
      const Complex even_difference = x[0] - x[2 * distance];
      const Complex odd_sum = x[distance] + x[3 * distance];
      const Complex odd_difference = x[distance] - x[3 * distance];
      const Complex turned{odd_difference.imag(), -odd_difference.real()};
      store(0, even_sum + odd_sum);
      store(1, even_difference + turned);
      store(2, even_sum - odd_sum);
      store(3, even_difference - turned);
    });
  }
  // An odd radix. Inputs at opposite angles share their cosine and sine, and so do such bins.
  pass.run([&](const Complex* x, int64_t distance, const auto& store) {
    const int64_t radix = pass.radix;
    Complex total = x[0];
    for (int64_t i = 1; i < radix; ++i) total += x[i * distance];
    store(0, total);
    for (int64_t bin = 1; 2 * bin < radix; ++bin) {
      Complex cosines = x[0];
      Complex sines = 0;
      for (int64_t i = 1, angle = bin; 2 * i < radix; ++i, angle += angle + bin < radix ? bin : bin - radix) {
        const Complex root = pass.roots[angle * distance];
        cosines += (x[i * distance] + x[(radix - i) * distance]) * root.real();
        sines += (x[i * distance] - x[(radix - i) * distance]) * root.imag();
      }
      const Complex turned{-sines.imag(), sines.real()};
      store(bin, cosines + turned);
      store(radix - bin, cosines - turned);
    }
  });
}

}  // namespace

Dim Fft::table_size(const Dim& length) {
  const Dim inner = inner_bound(length);
  return inner == length ? length : 2 * inner + length;
}

Dim Fft::buffer_size(const Dim& length) { return 2 * inner_bound(length); }

Fft::Fft(int64_t length, Complex* tables, Complex* buffer)
    : length_(length), inner_(inner_length(length)), roots_(tables) {
  for (int64_t i = 0; i < inner_; ++i) roots_[i] = root_of_unity(i, inner_);
  if (inner_ == length_) return;
  chirp_spectrum_ = tables + inner_;
  chirp_ = tables + 2 * inner_;
  std::fill_n(buffer, inner_, Complex());
  for (int64_t i = 0, square = 0; i < length_; square = (square + 2 * i + 1) % (2 * length_), ++i) {
    chirp_[i] = root_of_unity(square, 2 * length_);
    buffer[i] = buffer[(inner_ - i) % inner_] = std::conj(chirp_[i]) / static_cast<double>(inner_);
  }
  std::copy_n(run_passes(buffer, buffer + inner_), inner_, chirp_spectrum_);
}

Complex* Fft::run_passes(Complex* values, Complex* spare) const {
  for (int64_t count = inner_, stride = 1; count > 1; std::swap(values, spare)) {
    const int64_t radix = next_radix(count);
    count /= radix;
    run_pass({values, spare, roots_, radix, count, stride});
    stride *= radix;
  }
  return values;
}

const Complex* Fft::forward(Complex* buffer) const {
  Complex* const spare = buffer + inner_;
  if (inner_ == length_) return run_passes(buffer, spare);
  for (int64_t i = 0; i < inner_; ++i) buffer[i] = i < length_ ? times(buffer[i], chirp_[i]) : Complex();
  const Complex* const spectrum = run_passes(buffer, spare);
  // Between two conjugations a forward transform is an inverse one.
  for (int64_t i = 0; i < inner_; ++i) buffer[i] = std::conj(times(spectrum[i], chirp_spectrum_[i]));
  const Complex* const convolved = run_passes(buffer, spare);
  for (int64_t i = 0; i < length_; ++i) buffer[i] = times(std::conj(convolved[i]), chirp_[i]);
  return buffer;
}

}  // namespace inlay::cpu
