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
      for (int64_t i = 0; i < std::ssize(members); ++i) taps_[members[i]] = {earlier, std::ssize(members), i};
      earlier += std::ssize(members);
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

  /// The place of a column's element for channel 0, and the distance to the next channel's.
  std::pair<int64_t, int64_t> locate(int64_t matrix, int64_t tap, int64_t column) const {
    const auto [earlier_taps, class_size, number] = taps_[tap];
    const int64_t tap_size = packing_.channels * packing_.padded(packing_.columns);
    const auto [in_matrix, row_stride] = packing_.locate_column(column, class_size * packing_.channels);
    return {(earlier_taps * packing_.matrices + matrix * class_size) * tap_size + in_matrix +
                number * packing_.channels * row_stride,
            row_stride};
  }

 private:
  struct Tap {
    int64_t in_earlier_classes;
    int64_t class_size;
    int64_t number_in_class;
  };

  Packing packing_;
  std::vector<Tap> taps_;
};

}  // namespace inlay
