#include "weight_reader.h"

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

/// A table that is stored as the transpose of a transpose is read as it is stored.
ConstantPtr simplified(const ConstantPtr& table) {
  const std::optional<StoredTensor> stored = stored_view(*table);
  return stored && stored->layout.is_contiguous() ? stored->to_constant() : table;
}

/// The offset in bytes of the element that has this row-major number among the axes [first, first + count).
ptrdiff_t offset_of(const TensorLayout& layout, size_t first, size_t count, size_t number) {
  ptrdiff_t offset = 0;
  for (size_t axis = first + count; axis-- > first; number /= layout[axis])
    offset += static_cast<ptrdiff_t>(number % layout[axis]) * layout.stride[axis];
  return offset * static_cast<ptrdiff_t>(layout.dtype.size());
}

}  // namespace

Box box_of(const Transfer& transfer, const Weight& weight) {
  Box box = whole_box(weight.shape);
  if (transfer.access == Access::kTile) box[transfer.axis] = {transfer.rows.begin, transfer.rows.count()};
  return box;
}

WeightReader::WeightReader(const Plan& plan) : plan_(plan), packers_(plan.sources.size()) {
  for (const Transfer& transfer : plan.residency.transfers) {
    const WeightId id = plan.weight_of(transfer);
    const std::optional<Packing>& packing = plan.schedule.weights[id].packing;
    if (transfer.access == Access::kLookup) {
      const ValueId table = plan.schedule.steps[transfer.step].inputs[transfer.input];
      tables_[table] = simplified(plan.type_of(table).constant);
    } else if (packing && !plan.sources[id].ready && !packers_[id]) {
      packers_[id] = std::make_unique<const SlicePacker>(plan.sources[id].elements, *packing);
      needs_staging_ = needs_staging_ || packers_[id]->reads_file();
    }
  }
}

bool WeightReader::is_read_directly(WeightId weight) const {
  return plan_.sources[weight].ready || (packers_[weight] && packers_[weight]->reads_file());
}

void WeightReader::read_slice(WeightId weight, const WeightSlice& slice, std::byte* target,
                              std::span<float> staging) const {
  if (packers_[weight]) {
    PieceReader reader;
    return packers_[weight]->pack(slice, reinterpret_cast<float*>(target), staging, reader);
  }
  struct {
    const StoredTensor& stored;
    std::byte* target;
  } cursor{*StoredTensor::of(*plan_.sources[weight].ready), target};
  for_each_run(plan_.schedule.weights[weight].packing.value(), slice,
               [&cursor](int64_t first, int64_t count) {
                 const size_t bytes = static_cast<size_t>(count) * kWordBytes;
                 cursor.stored.file->read_runs(
                     cursor.target, cursor.stored.offset + static_cast<uint64_t>(first) * kWordBytes, bytes);
                 cursor.target += bytes;
               });
}

void WeightReader::read_box(WeightId weight, const Box& box, std::byte* target) const {
  const TensorLayout layout(shape_of(box), plan_.schedule.weights[weight].dtype);
  PieceReader().read_into(HostTensorND::borrow(target, layout), plan_.sources[weight].elements, box);
}

void WeightReader::look_up(ValueId table, size_t axis, const KernelContext& context) const {
  const ConstantPtr& rows = tables_.at(table);
  const DeviceTensorND& indices = context.input(1);
  const DeviceTensorND& output = context.output(0);
  const size_t rank = indices.shape().ndim;
  const int64_t extent = rows->layout().extent(axis);

  // One row of the result, with the table's axes. Of a tile, it may be only a part of the table's row.
  thread_local Box box;
  box.assign(rows->layout().ndim, {});
  TensorLayout row = rows->layout();
  row[axis] = 1;
  for (size_t own = 0; own < row.ndim; ++own) {
    if (own == axis) continue;
    const size_t theirs = own < axis ? own : own + rank - 1;
    row[own] = output.shape(theirs);
    row.stride[own] = output.layout().stride[theirs];
    box[own] = {context.piece && context.piece->axis == theirs ? context.piece->output.start : 0,
                row.extent(own)};
  }
  const std::optional<Packing> packing = plan_.schedule.packing_of(table);
  const bool is_flushed = packing && !packing->is_encoded();
  PieceReader reader;
  for (size_t number = 0, count = indices.shape().total_nr_elems(); number < count; ++number) {
    const int64_t index =
        load_integer(indices.raw_ptr() + offset_of(indices.layout(), 0, rank, number), indices.dtype());
    if (index < -extent || index >= extent)
      fail("gather: index {} is outside axis {}, of extent {}", index, axis, extent);
    box[axis] = {index < 0 ? index + extent : index};
    const auto target =
        HostTensorND::borrow(output.raw_ptr() + offset_of(output.layout(), axis, rank, number), row);
    reader.read_into(target, rows, box);
    // A resident packed table has no denormals either. It is a matrix, looked up along axis 0.
    for (int64_t i = 0; is_flushed && i < row.extent(1); ++i)
      flush_denormals({target.ptr<float>() + i * row.stride[1], 1});
  }
}

}  // namespace inlay::exec
