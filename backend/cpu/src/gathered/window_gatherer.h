#pragma once

#include "products/product.h"

namespace inlay::cpu::gathered {

/// Finds the rectangles of the input that make up a block of a product's windows.
class WindowGatherer {
 public:
  /// Inputs that lie evenly, and their place in the block.
  struct Rectangle {
    /// Its data is null for padding.
    Plane source;
    Interval rows;
    Interval depths;
  };

  WindowGatherer(const Product& product, int64_t instance);

  /// Whether the input is a matrix with a row for each window.
  static bool is_matrix(const Product& product);
  Plane as_matrix() const { return {input_, slides_.back().stride * width_, channel_stride_ * width_}; }

  /// Calls `visit(rectangle)` for rectangles that cover the block once. Their places count from its corner.
  template <class Visit>
  void for_each(Interval rows, Interval depths, const Visit& visit) const {
    walk(
        rows, depths,
        [](const void* erased, const Rectangle& found) { (*static_cast<const Visit*>(erased))(found); },
        &visit);
  }

 private:
  using Callback = void (*)(const void* visit, const Rectangle& rectangle);

  void walk(Interval rows, Interval depths, Callback callback, const void* visit) const;
  template <class Emit>
  void walk_line(std::byte* line, Interval positions, Interval depths, const Emit& emit) const;

  Slides slides_;
  ptrdiff_t width_;
  std::byte* input_;
  int64_t channels_;
  ptrdiff_t channel_stride_;
  /// The positions on the last slide at which a row of taps is one run of the input.
  Interval whole_runs_;
};

}  // namespace inlay::cpu::gathered
