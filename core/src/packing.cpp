#include "inlay/core/packing.h"

#include <algorithm>

#include "checked_math.h"
#include "inlay/core/elements.h"

namespace inlay {
namespace {

/// Whether the parts are some that a weight of this dtype can have.
bool has_sound_parts(const Packing& packing, DType dtype) {
  const PackedPart& codes = packing.parts[Encoding::kCodes];
  const auto is_absent = [](const PackedPart& part) { return part == PackedPart(); };
  const bool has_only_codes = std::ranges::all_of(std::span(packing.parts).subspan(1), is_absent);
  if (!packing.is_encoded())
    return is_absent(codes) && has_only_codes && !packing.has_sums && dtype == dtype::Float32();
  if (codes != PackedPart{codes.type} || codes.type == CodeType::kFloat32) return false;
  if (packing.has_sums) return codes.type == CodeType::kInt8 && has_only_codes && is_8_bit_integer(dtype);
  return is_computed_in_float32(dtype) &&
         std::ranges::all_of(packing.parts, [](const PackedPart& part) { return part.block >= 1; });
}

}  // namespace

std::vector<std::vector<int64_t>> Packing::tap_classes() const {
  std::vector<std::vector<int64_t>> classes{{0}};
  for (size_t axis = 0; axis < kTapAxes; ++axis) {
    std::vector<std::vector<int64_t>> finer;
    for (const std::vector<int64_t>& outer : classes) {
      for (int64_t lowest = 0; lowest < std::min(periods[axis], taps[axis]); ++lowest) {
        std::vector<int64_t>& members = finer.emplace_back();
        for (const int64_t number : outer) {
          for (int64_t tap = lowest; tap < taps[axis]; tap += periods[axis])
            members.push_back(number * taps[axis] + tap);
        }
      }
    }
    classes = std::move(finer);
  }
  if (reverses_taps) std::ranges::for_each(classes, std::ranges::reverse);
  return classes;
}

int64_t Packing::words_before(Encoding::Part part, int64_t rows) const {
  const auto divide_up = [](int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; };
  int64_t words = 0;
  for (const PackedPart& earlier : std::span(parts).first(part)) {
    if (!earlier) continue;
    const int64_t own = (divide_up(rows, earlier.block) * bits_of(earlier.type) + 31) / 32;
    // Each column makes room for some of the words that all share.
    words += earlier.is_shared ? divide_up(own, lanes) : own;
  }
  return words;
}

int64_t Packing::column_words() const {
  if (!is_encoded() || periods == Packing().periods) return column_words(tap_count() * channels);
  int64_t words = 0;
  for (const std::vector<int64_t>& members : tap_classes())
    words += column_words(std::ssize(members) * channels);
  return words;
}

Packing Packing::of_slice(const WeightSlice& slice) const {
  Packing part = *this;
  part.matrices = slice.matrices;
  part.columns = slice.columns;
  return part;
}

void for_each_run(const Packing& packing, const WeightSlice& slice,
                  const std::function<void(int64_t first, int64_t count)>& visit) {
  const int64_t width = packing.padded(packing.columns);
  int64_t class_start = 0;
  const auto visit_class = [&](int64_t taps) {
    const int64_t words = packing.column_words(taps * packing.channels);
    visit(class_start + (slice.first_matrix * width + slice.first_column) * words,
          slice.matrices * packing.padded(slice.columns) * words);
    class_start += packing.matrices * width * words;
  };
  if (packing.periods == Packing().periods) return visit_class(packing.tap_count());
  for (const std::vector<int64_t>& members : packing.tap_classes()) visit_class(std::ssize(members));
}

void Packing::check(const TensorShape& shape, DType dtype) const {
  int64_t count = 1;
  for (const int64_t extent : {matrices, channels, columns, taps[0], taps[1], taps[2]})
    count = checked_mul(count, std::max<int64_t>(extent, 0));
  constexpr int64_t kMostLanes = 1024;
  const auto is_period = [](int64_t period) { return period >= 1 && period <= INT32_MAX; };
  if (count == 0 || count > INT64_MAX / kMostLanes / 64 ||
      static_cast<size_t>(count) != shape.total_nr_elems() || !std::ranges::all_of(periods, is_period) ||
      lanes < 1 || lanes > kMostLanes || panel_width < 1 || panel_width % lanes != 0 ||
      !has_sound_parts(*this, dtype)) {
    fail("the packing {} does not fit {} {}", to_string(), dtype.name(), shape.to_string());
  }
}

std::string Packing::to_string() const {
  const auto list = [](const std::array<int64_t, kTapAxes>& numbers) {
    return inlay::to_string(Dims(numbers.begin(), numbers.end()));
  };
  std::string text = fmt::format(columns_first ? fmt::runtime("{0} x {2} columns x {1} channels")
                                               : fmt::runtime("{0} x {1} channels x {2} columns"),
                                 matrices, channels, columns);
  if (taps != Packing().taps) text += fmt::format(" x {} taps", list(taps));
  if (periods != Packing().periods) text += " by " + list(periods);
  text += fmt::format("{} in panels of {}/{}", reverses_taps ? " reversed" : "", panel_width, lanes);
  constexpr std::array kNames{"codes", "zero points", "scales", "offsets"};
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i])
      text +=
          fmt::format(", {} {}{}", name_of(parts[i].type), parts[i].is_shared ? "shared " : "", kNames[i]);
    if (parts[i].block > 1) text += fmt::format(" by {} rows", parts[i].block);
  }
  return has_sums ? text + ", sums" : text;
}

}  // namespace inlay
