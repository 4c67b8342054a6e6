#include "kernels/packed.h"

#include <fmt/format.h>

namespace inlay::opencl {

void add_packed_reader(Source& source, const Packing& packing) {
  constexpr std::array kOperations{"=", "-=", "*=", "+="};
  const int64_t rows = packing.tap_count() * packing.channels;
  std::string decoding;
  for (size_t i = 0; i < Encoding::kParts; ++i) {
    const PackedPart part =
        i == Encoding::kCodes && !packing.is_encoded() ? PackedPart{CodeType::kFloat32} : packing.parts[i];
    if (!part) continue;
    const std::string place =
        fmt::format("column.panel + 4l * packed->starts[{}] * column.width, {}, {}", i,
                    part.block > 1 && part.block >= rows ? "0" : fmt::format("(uint)row / {}", part.block),
                    part.is_shared ? "0, 1" : "column.number, column.width");
    decoding += is_integer(part.type) ? fmt::format(" weight {} integer_part({}, {}, {});", kOperations[i],
                                                    place, bits_of(part.type), !is_unsigned(part.type))
                                      : fmt::format(" weight {} FLOAT_PART(load_{}, {});", kOperations[i],
                                                    name_of(part.type), place);
  }
  source.define("PANEL_WIDTH", packing.panel_width)
      .define("LANES", packing.lanes)
      .define("DECODE", decoding)
      .add(cl::packed);
}

void pass_packed(Launch& launch, const Packing& packing, int64_t columns) {
  const int64_t rows = packing.tap_count() * packing.channels;
  std::array<int64_t, 2 + Encoding::kParts> numbers{columns, packing.column_words(rows)};
  for (uint8_t i = 0; i < Encoding::kParts; ++i)
    numbers[2 + i] = packing.words_before(Encoding::Part{i}, rows);
  launch.numbers(numbers);
}

}  // namespace inlay::opencl
