#pragma once

// The discrete Fourier transform of any length, in O(n log n) and in the caller's memory.

#include <complex>

#include "inlay/core/dim.h"

namespace inlay::cpu {

using Complex = std::complex<double>;

/// A length with small prime factors is transformed in a pass for each. Any other becomes a convolution with
/// a chirp, as Bluestein showed, whose length is a power of 2.
class Fft {
 public:
  /// In elements: what the constructor fills, and what `forward` works in. Bounds, if the length is a symbol.
  static Dim table_size(const Dim& length);
  static Dim buffer_size(const Dim& length);

  Fft(int64_t length, Complex* tables, Complex* buffer);
  int64_t buffer_size() const { return 2 * inner_; }

  /// The signal is at the start of `buffer`. Gives the spectrum's place, which is in it too.
  const Complex* forward(Complex* buffer) const;

 private:
  /// Of the inner length. Gives `values` or `spare`, whichever has the result.
  Complex* run_passes(Complex* values, Complex* spare) const;

  int64_t length_;
  int64_t inner_;
  /// The roots of unity of the inner length.
  Complex* roots_;
  /// These two serve only where the lengths differ.
  Complex* chirp_spectrum_ = nullptr;
  Complex* chirp_ = nullptr;
};

}  // namespace inlay::cpu
