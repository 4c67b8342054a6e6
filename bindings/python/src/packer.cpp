#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include "arrays.h"
#include "inlay/mem/pack.h"
#include "interpreter.h"
#include "module.h"
#include "text.h"

namespace inlay::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

/// A row for each buffer: lower, upper, size and alignment.
using Table = nb::ndarray<const int64_t, nb::shape<-1, 4>, nb::c_contig, nb::device::cpu>;

nb::tuple pack(const Table& table, std::optional<int64_t> capacity, std::optional<double> timeout,
               int threads) {
  std::vector<mem::Buffer> buffers;
  buffers.reserve(table.shape(0));
  for (size_t row = 0; row < table.shape(0); ++row)
    buffers.push_back({std::to_string(row), table(row, 0), table(row, 1), table(row, 2), table(row, 3)});
  std::atomic<bool> stop = false;
  mem::PackOptions options{.capacity = capacity, .threads = threads, .stop = &stop};
  if (timeout) {
    options.timeout = std::chrono::duration<double>(*timeout);
    options.effort = mem::PackOptions::kUnlimitedEffort;
  }
  mem::Placement placement;
  {
    const InterruptWatch watch(stop, nullptr);
    without_gil([&] { placement = mem::pack(buffers, options); });
  }
  check_signals();
  const auto offsets =
      HostTensorND::borrow(placement.offsets.data(), {{placement.offsets.size()}, dtype::Int64()});
  return nb::make_tuple(ArrayType(dtype::Int64()).copy(offsets), placement.height, placement.lower_bound,
                        to_str(mem::to_string(placement.status)), to_str(placement.reason));
}

}  // namespace

void define_packer(nb::module_& module) {
  module.def("pack", pack, "table"_a, "capacity"_a.none(), "timeout"_a.none(), "threads"_a);
}

}  // namespace inlay::python
