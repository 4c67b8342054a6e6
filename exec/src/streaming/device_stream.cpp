// The host runs ahead of the device, so it needs no reader of its own: it starts each copy when the run asks
// for it, and fences put the device's two queues in order.
//
//   kernels   | step 0 |F| step 1 |  step 2  |      F: transfer 2 may replace the weights of step 0
//   copies  |0|  1  |    |   2    |                 each step waits for its own transfers

#include "device_stream.h"

#include "inlay/core/accelerator.h"
#include "inlay/core/allocation_meter.h"
#include "inlay/core/elements.h"
#include "inlay/core/error.h"
#include "inlay/core/float_mode.h"
#include "read_ahead.h"
#include "weight_reader.h"

namespace inlay::exec {
namespace {

TensorStorage allocate_on_host(size_t bytes) {
  return TensorStorage::allocate(CompNode::default_cpu(), bytes);
}

class DeviceStream final : public WeightStream {
 public:
  DeviceStream(const Plan& plan, CompNode comp_node)
      : plan_(plan),
        transfers_(plan.residency.transfers),
        kernels_(*Accelerator::of(comp_node)),
        copies_(*Accelerator::of(comp_node.change_stream(CompNode::Stream::COPY))),
        reader_(plan),
        window_(TensorStorage::allocate(comp_node, plan.residency.process.window_bytes)),
        staging_(allocate_on_host(reader_.needs_staging() ? SlicePacker::kStagingBytes : 0)),
        read_ahead_(plan),
        is_a_start_(transfers_.size() + 1),
        fences_(is_a_start_.size()) {
    for (const Transfer& transfer : transfers_) is_a_start_[transfer.start] = true;
  }

  void begin_run() override { position_ = 0; }

  void advance_to(size_t transfer) override {
    FencePtr fence;
    while (position_ < transfer) {
      if (!is_a_start_[++position_]) continue;
      if (!fence) fence = kernels_.mark();
      fences_[position_] = fence;
    }
  }

  std::byte* await(size_t index) override {
    advance_to(index);
    const Transfer& transfer = transfers_[index];
    std::byte* const place = window_.data.get() + transfer.offset;
    read_ahead_.advance(index);
    if (transfer.access == Access::kLookup || transfer.access == Access::kOnDemand) return place;
    const TensorStorage bytes = read(transfer);
    if (const FencePtr& freed = fences_[transfer.start]) copies_.wait_for(*freed);
    copies_.upload(place, bytes);
    kernels_.wait_for(*copies_.mark());
    return place;
  }

  void read_now(WeightId weight, const WeightSlice& slice, std::byte* target) const override {
    kernels_.upload(target, read_slice(weight, slice));
  }

  // The host must see the indices, so this is the one kind of step that waits for the device.
  void look_up(ValueId table, size_t axis, const KernelContext& context) const override {
    const CompNode host = CompNode::default_cpu();
    const DeviceTensorND indices(host, context.input(1).shape(), context.input(1).dtype());
    DeviceTensorND rows(host, context.output(0).shape(), context.output(0).dtype());
    copy_elements(indices, context.input(1));
    const DeviceTensorND* const inputs[] = {nullptr, &indices};
    DeviceTensorND* const output = &rows;
    reader_.look_up(table, axis, {inputs, {&output, 1}, {}, context.dims, host, context.piece});
    copy_elements(context.output(0), rows);
  }

  void end_run() override try {
    read_ahead_.rewind();
    std::ranges::fill(fences_, nullptr);
    copies_.finish();
  } catch (const Error&) {
    // The kernels' queue has waited for each copy, and has reported this already.
    return;
  }

 private:
  TensorStorage read_slice(WeightId weight, const WeightSlice& slice) const {
    const Packing& packing = plan_.schedule.weights[weight].packing.value();
    TensorStorage bytes = allocate_on_host(packing.of_slice(slice).layout().span().dist_byte());
    reader_.read_slice(weight, slice, bytes.data.get(),
                       {reinterpret_cast<float*>(staging_.data.get()), staging_.size / sizeof(float)});
    return bytes;
  }

  TensorStorage read(const Transfer& transfer) const {
    // Weights get the same bits as when they are loaded to stay.
    const ScopedFloatMode mode(FloatMode::standard());
    const WeightId id = plan_.weight_of(transfer);
    const Weight& weight = plan_.schedule.weights[id];
    if (weight.packing) return read_slice(id, transfer.slice);
    const Box box = box_of(transfer, weight);
    TensorStorage bytes = allocate_on_host(shape_of(box).total_nr_elems() * weight.dtype.size());
    reader_.read_box(id, box, bytes.data.get());
    return bytes;
  }

  const Plan& plan_;
  const std::vector<Transfer>& transfers_;
  Accelerator& kernels_;
  Accelerator& copies_;
  WeightReader reader_;
  TensorStorage window_;
  TensorStorage staging_;
  ReadAhead read_ahead_;

  /// The transfer that the run has asked for.
  size_t position_ = 0;
  /// Both by position: whether a transfer may start there, and how far the kernels had got by then.
  std::vector<bool> is_a_start_;
  std::vector<FencePtr> fences_;
};

}  // namespace

std::unique_ptr<WeightStream> make_device_stream(const Plan& plan, CompNode comp_node) {
  return std::make_unique<DeviceStream>(plan, comp_node);
}

}  // namespace inlay::exec
