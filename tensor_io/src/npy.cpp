// NumPy's format: a magic string, a version, the header's length, a Python dict as the header, the data.

#include "inlay/tensor_io/npy.h"

#include <algorithm>
#include <cstring>
#include <ostream>

#include "inlay/core/atomic_file.h"
#include "inlay/core/elements.h"
#include "inlay/core/error_context.h"
#include "inlay/core/file.h"
#include "inlay/tensor_io/raw_tensor.h"
#include "inlay/tensor_io/text_cursor.h"

namespace inlay::tensor_io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionEnd = kMagic.size() + 2;
/// Bfloat16 is converted so many elements at a time, since the announced memory has no room for a wide copy.
constexpr size_t kConvertedElements = 8 << 10;

struct Header {
  std::optional<std::string> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<int64_t>> shape;
};

void expect_in_header(bool is_as_expected) {
  if (!is_as_expected) fail("its header is damaged");
}

std::string take_string(TextCursor& text) {
  const std::string_view quote = text.take("\"") ? "\"" : "'";
  expect_in_header(quote == "\"" || text.take(quote));
  std::string content(text.take_until(quote));
  expect_in_header(text.take(quote));
  return content;
}

std::vector<int64_t> take_tuple(TextCursor& text) {
  expect_in_header(text.take("("));
  std::vector<int64_t> numbers;
  for (bool may_go_on = true; !text.take(")"); may_go_on = text.take(",")) {
    const std::optional<int64_t> number = text.take_integer();
    expect_in_header(may_go_on && number);
    numbers.push_back(*number);
    text.take("L");  // Python 2 marks long integers.
  }
  return numbers;
}

Header parse_header(std::string_view dict) {
  TextCursor text(dict);
  Header header;
  expect_in_header(text.take("{"));
  for (; !text.take("}"); text.take(",")) {
    const std::string key = take_string(text);
    expect_in_header(text.take(":"));
    if (key == "descr") {
      if (text.take("[")) fail<Unsupported>("inlay lacks NumPy's structured types");
      header.descr = take_string(text);
    } else if (key == "shape") {
      header.shape = take_tuple(text);
    } else {
      header.fortran_order = text.take("True");
      expect_in_header(key == "fortran_order" && (*header.fortran_order || text.take("False")));
    }
  }
  expect_in_header(text.at_end() && header.descr && header.fortran_order && header.shape);
  return header;
}

/// As in "f4".
std::string type_code(DType dtype) {
  const char kind = dtype.is_float() ? 'f' : dtype.is_unsigned() ? 'u' : dtype.is_integer() ? 'i' : 'b';
  return kind + std::to_string(dtype.size());
}

DType dtype_of_descr(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (uint8_t number = 0; number <= static_cast<uint8_t>(DTypeEnum::Uint64); ++number) {
    const DType dtype = static_cast<DTypeEnum>(number);
    if (type_code(dtype) == code) return dtype;
  }
  const char* const kind = code.starts_with('c')           ? " (complex)"
                           : code.find_first_of("US") == 0 ? " (string)"
                           : code.starts_with('O')         ? " (object)"
                                                           : "";
  fail<Unsupported>("inlay lacks the NumPy type '{}'{}", descr, kind);
}

/// Where the dict starts, and its length.
std::pair<uint64_t, size_t> locate_header(const File& file) {
  constexpr size_t kLongestHeader = size_t{1} << 20;
  const std::string start = file.read_text(0, std::min<uint64_t>(file.size(), kMagic.size()));
  if (start.starts_with("PK")) fail("it is a .npz archive; save each array as a .npy file of its own");
  if (!kMagic.starts_with(start)) fail("it is no .npy file");
  const int version = static_cast<unsigned char>(file.read_text(kMagic.size(), 1)[0]);
  if (version < 1 || version > 3) fail("its format version {} is unknown", version);
  const std::string field = file.read_text(kVersionEnd, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  expect_in_header(length <= kLongestHeader);
  return {kVersionEnd + field.size(), length};
}

void swap_byte_order(const TensorStorage& bytes, size_t width) {
  for (size_t at = 0; at < bytes.size; at += width)
    std::reverse(bytes.data.get() + at, bytes.data.get() + at + width);
}

HostTensorND from_fortran_order(const HostTensorND& stored) {
  TensorLayout layout = stored.layout();
  ptrdiff_t stride = 1;
  for (size_t axis = 0; axis < layout.ndim; stride *= layout.extent(axis++)) layout.stride[axis] = stride;
  return HostTensorND().copy_from(stored.sub(layout)).comp_node({});
}

TensorStorage read_data(const File& file, uint64_t start, size_t size, size_t width, bool is_big_endian) {
  TensorStorage bytes = file.read(start, size);
  if (is_big_endian) swap_byte_order(bytes, width);
  return bytes;
}

HostTensorND read_as_bfloat16(const File& file, uint64_t start, const TensorShape& shape,
                              bool is_big_endian) {
  const HostTensorND tensor(CompNode(), shape, dtype::BFloat16());
  for (size_t done = 0, total = shape.total_nr_elems(); done < total; done += kConvertedElements) {
    const size_t count = std::min(kConvertedElements, total - done);
    const TensorStorage bytes =
        read_data(file, start + done * sizeof(float), count * sizeof(float), sizeof(float), is_big_endian);
    std::ranges::transform(std::span(reinterpret_cast<const float*>(bytes.data.get()), count),
                           reinterpret_cast<BFloat16*>(tensor.raw_ptr()) + done,
                           [](float value) { return BFloat16(value); });
  }
  return tensor;
}

HostTensorND read_array(const File& file, std::optional<DType> wanted) {
  file.expect_content();
  const auto [header_start, header_size] = locate_header(file);
  const Header header = parse_header(file.read_text(header_start, header_size));
  const TensorLayout layout = checked_layout(*header.shape, dtype_of_descr(*header.descr));
  const uint64_t data_start = header_start + header_size;
  if (const uint64_t end = data_start + byte_count(layout); file.size() > end) {
    fail("it has {} bytes after the data of {} {}", file.size() - end, layout.dtype.name(),
         layout.to_string());
  }
  file.expect_size(data_start + byte_count(layout));
  const bool is_big_endian = header.descr->starts_with('>');
  const HostTensorND stored =
      wanted == dtype::BFloat16() && layout.dtype == dtype::Float32()
          ? read_as_bfloat16(file, data_start, layout, is_big_endian)
          : tensor_over(read_data(file, data_start, byte_count(layout), layout.dtype.size(), is_big_endian),
                        layout);
  return *header.fortran_order ? from_fortran_order(stored) : stored;
}

std::string make_preamble(const TensorLayout& layout) {
  constexpr size_t kDataAlignment = 64;
  std::string extents;
  for (const size_t extent : layout.extents())
    extents += fmt::format("{}{}", extents.empty() ? "" : ", ", extent);
  std::string dict = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 layout.dtype.size() == 1 ? '|' : '<', type_code(layout.dtype), extents,
                                 layout.ndim == 1 ? "," : "");
  dict.append(kDataAlignment - 1 - (kVersionEnd + 2 + dict.size()) % kDataAlignment, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size()),
                                          static_cast<char>(dict.size() >> 8)};
  return std::string(kMagic) + version_and_length + dict;
}

void write_as_float32(std::ostream& out, const HostTensorND& dense) {
  out << make_preamble({dense.shape(), dtype::Float32()});
  std::vector<float> wide;
  for (size_t done = 0, total = dense.shape().total_nr_elems(); done < total; done += wide.size()) {
    wide.resize(std::min(kConvertedElements, total - done));
    std::ranges::transform(std::span(reinterpret_cast<const BFloat16*>(dense.raw_ptr()) + done, wide.size()),
                           wide.begin(), [](BFloat16 value) { return static_cast<float>(value); });
    out.write(reinterpret_cast<const char*>(wide.data()),
              static_cast<std::streamsize>(wide.size() * sizeof(float)));
  }
}

}  // namespace

HostTensorND read_npy(const std::filesystem::path& path, std::optional<DType> wanted) {
  return within(path.string(), [&] { return read_array(File(path), wanted); });
}

void write_npy(const std::filesystem::path& path, const HostTensorND& tensor) {
  const HostTensorND dense = tensor.layout().is_contiguous() ? tensor : HostTensorND().copy_from(tensor);
  write_file_atomically(path, [&](std::ostream& out) {
    if (dense.dtype() == dtype::BFloat16()) return write_as_float32(out, dense);
    out << make_preamble(dense.layout());
    out.write(reinterpret_cast<const char*>(dense.raw_ptr()),
              static_cast<std::streamsize>(byte_count(dense.layout())));
  });
}

}  // namespace inlay::tensor_io
