#pragma once

#include <algorithm>
#include <functional>

#include "inlay/core/constant_pieces.h"

namespace inlay {

enum class PieceOrder {
  /// The pieces are about square, which suits a source in either orientation.
  kAny,
  kRowMajor,
};

/// Halves a box until its pieces have at most `kPieceElements`.
inline void for_each_piece(Box box, PieceOrder order, const std::function<void(const Box&)>& visit) {
  int64_t elements = 1;
  for (const BoxAxis& axis : box) elements *= axis.count;
  if (elements <= kPieceElements) return visit(box);
  BoxAxis& halved = order == PieceOrder::kAny
                        ? *std::ranges::max_element(box, {}, &BoxAxis::count)
                        : *std::ranges::find_if(box, [](const BoxAxis& axis) { return axis.count > 1; });
  const BoxAxis whole = halved;
  halved.count = whole.count / 2;
  for_each_piece(box, order, visit);
  halved = {whole.start + halved.count, whole.count - halved.count};
  for_each_piece(box, order, visit);
}

}  // namespace inlay
