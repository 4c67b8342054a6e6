// Any bytes as a table of buffers. What is accepted must survive writing and reading, and be packed validly.

#include <sstream>

#include "inlay/core/fail.h"
#include "inlay/mem/buffers_csv.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace inlay;
  std::vector<mem::Buffer> buffers;
  try {
    buffers = mem::parse_buffers_csv({reinterpret_cast<const char*>(data), size});
  } catch (const InvalidArgument&) {
    return 0;
  }
  std::ostringstream written;
  mem::write_buffers_csv(written, buffers);
  if (mem::parse_buffers_csv(written.str()) != buffers) fail<InternalError>("writing changed the buffers");

  const mem::Placement placement = mem::pack(buffers, {.effort = 20'000});
  if (!placement.fits()) return 0;
  if (const auto fault = mem::validate(buffers, placement.offsets, placement.height)) {
    fail<InternalError>("the placement is invalid: {}", *fault);
  }
  return 0;
}
