#include "gathered/tiles.h"

namespace inlay::cpu::gathered {

Tiles::Tiles(const Piece& piece, const EncodedMatrix* matrix, int64_t all_columns)
    : inputs(piece.inputs),
      rows(piece.rows.size()),
      depth(piece.depths.size()),
      columns(divide_up(piece.columns.size(), kEncodedLanes) * kEncodedLanes),
      sums(piece.sums),
      adds(piece.depths.begin > 0) {
  upcoming.fill(reinterpret_cast<intptr_t>(sums.data));
  if (!matrix) return;
  upcoming_bytes = depth * kEncodedPanelWidth * bits_of(matrix->part(Encoding::kCodes).type) / 8;
  const ptrdiff_t panel_bytes = matrix->panel_words() * ptrdiff_t{kWordBytes};
  upcoming[0] = piece.next_column < all_columns
                    ? reinterpret_cast<intptr_t>(matrix->code_at(piece.next_depth, piece.next_column))
                    : reinterpret_cast<intptr_t>(matrix->end());
  upcoming[1] = upcoming[0] + panel_bytes;
}

void Tiles::read_codes(const Piece& piece, const EncodedMatrix& matrix) {
  const int64_t in_word = is_integer(matrix.part(Encoding::kCodes).type) ? 1 : 2;
  weights = {matrix.code_at(piece.depths.begin, piece.columns.begin),
             matrix.column(piece.columns.begin).width, matrix.panel_words() * in_word};
  sign_bits = matrix.sign_bits();
}

}  // namespace inlay::cpu::gathered
