#pragma once

#include "inlay/core/packing.h"

namespace inlay {

/// The tensor with one axis each for its matrices, channels, columns and taps, and where the packed weights
/// have their elements.
class PackedOrder {
 public:
  static constexpr size_t kMatrixAxis = 0;
  static constexpr size_t kTapAxis = 3;

  explicit PackedOrder(const Packing& packing) : packing_(packing), taps_(packing.tap_count()) {
    int64_t earlier = 0;
    for (const std::vector<int64_t>& members : packing.tap_classes()) {
      const int64_t rows = std::ssize(members) * packing.channels;
      for (int64_t i = 0; i < std::ssize(members); ++i)
        taps_[members[i]] = {earlier, rows, i * packing.channels};
      earlier += packing.column_words(rows);
    }
  }

  size_t column_axis() const { return packing_.columns_first ? 1 : 2; }
  size_t channel_axis() const { return packing_.columns_first ? 2 : 1; }

  TensorShape shape() const {
    TensorShape shape{static_cast<size_t>(packing_.matrices), 0, 0, taps_.size()};
    shape[column_axis()] = static_cast<size_t>(packing_.columns);
    shape[channel_axis()] = static_cast<size_t>(packing_.channels);
    return shape;
  }

  /// The panel that has a tap of a column.
  struct Panel {
    int64_t first_word;
    int64_t width;
    int64_t rows;
    /// The row of the tap's channel 0.
    int64_t tap_row;
  };

  Panel panel_of(int64_t matrix, int64_t tap, int64_t column) const {
    const auto [earlier_words, rows, tap_row] = taps_[tap];
    const int64_t words = packing_.column_words(rows);
    const auto [in_matrix, width] = packing_.locate_column(column - column % packing_.panel_width, words);
    return {
        (earlier_words * packing_.matrices + matrix * words) * packing_.padded(packing_.columns) + in_matrix,
        width, rows, tap_row};
  }

  /// In plain float32, the place of a column's element for channel 0, and the distance to the next channel's.
  std::pair<int64_t, int64_t> locate(int64_t matrix, int64_t tap, int64_t column) const {
    const Panel panel = panel_of(matrix, tap, column);
    return {panel.first_word + panel.tap_row * panel.width + column % packing_.panel_width, panel.width};
  }

 private:
  struct Tap {
    /// Of one column, in the classes before the tap's.
    int64_t earlier_words;
    int64_t class_rows;
    int64_t tap_row;
  };

  Packing packing_;
  std::vector<Tap> taps_;
};

}  // namespace inlay
