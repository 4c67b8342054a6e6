#include "inlay/core/constant_memory.h"

#include <algorithm>

#include "constant_access.h"
#include "inlay/core/constant_pieces.h"

namespace inlay {
namespace {

size_t bytes_of(const Constant& constant) { return constant.layout().span().dist_byte(); }

std::vector<ConstantPtr> sources_of(const Constant& constant) {
  if (const PieceRecipe* recipe = PieceRecipe::of(constant)) return recipe->sources();
  const auto* const derived = ConstantAccess::loader_as<DerivedLoader>(constant);
  return derived ? derived->sources : std::vector<ConstantPtr>();
}

/// Small constants are computed once and kept, and count as held.
bool is_small(const Constant& constant) { return bytes_of(constant) <= 1 << 10; }

}  // namespace

bool is_in_memory(const Constant& constant) { return ConstantAccess::loader_as<HeldTensor>(constant); }

bool is_read_in_pieces(const Constant& constant) {
  if (is_in_memory(constant) || StoredTensor::of(constant)) return true;
  return PieceRecipe::of(constant) &&
         std::ranges::all_of(sources_of(constant), [](const ConstantPtr& source) {
           return is_small(*source) || is_read_in_pieces(*source);
         });
}

size_t piece_reading_bytes(const Constant& constant) {
  if (is_in_memory(constant)) return 0;
  const size_t piece = std::min(bytes_of(constant), kPieceElements * constant.layout().dtype.size());
  // A strided read from a file is staged, and a recipe may read twice the piece or copy it.
  if (StoredTensor::of(constant)) return piece + piece / 4;
  if (!PieceRecipe::of(constant)) return bytes_of(constant) + loading_bytes(constant);
  // A recipe holds the pieces of at most three sources at once. Sources without pieces stay whole.
  constexpr size_t kMostPieces = 3;
  size_t wholes = 0;
  size_t pieces = 0;
  size_t largest = 0;
  for (const ConstantPtr& source : sources_of(constant)) {
    const size_t bytes = piece_reading_bytes(*source);
    (is_read_in_pieces(*source) ? pieces : wholes) += bytes;
    largest = std::max(largest, bytes);
  }
  return piece + wholes + std::min(pieces, kMostPieces * largest);
}

size_t loading_bytes(const Constant& constant) {
  if (is_in_memory(constant) || StoredTensor::of(constant)) return 0;
  if (PieceRecipe::of(constant)) return piece_reading_bytes(constant);
  // A kernel may pack one of its operands.
  size_t bytes = 0;
  size_t largest = 0;
  for (const ConstantPtr& source : sources_of(constant)) {
    bytes += (is_in_memory(*source) ? 0 : bytes_of(*source)) + loading_bytes(*source);
    largest = std::max(largest, bytes_of(*source));
  }
  return bytes + largest;
}

void HeldBytes::add(const Constant& constant) {
  // With the loader and the heap's own headers.
  constexpr size_t kDescriptionBytes = sizeof(Constant) + 2 * sizeof(HostTensorND);
  if (!seen_.insert(constant.id()).second) return;
  const bool holds = is_in_memory(constant) || (is_small(constant) && !StoredTensor::of(constant));
  total_ += kDescriptionBytes + (holds ? bytes_of(constant) : 0);
  for (const ConstantPtr& source : sources_of(constant)) add(*source);
}

}  // namespace inlay
