#include "streamed_steps.h"

#include <algorithm>
#include <numeric>

#include "device_stream.h"
#include "host_stream.h"
#include "inlay/core/allocation_meter.h"
#include "inlay/core/float_mode.h"
#include "weight_reads.h"

namespace inlay::exec {
namespace {

DeviceTensorND packed_at(std::byte* place, const Packing& packing, const WeightSlice& slice,
                         CompNode comp_node) {
  return DeviceTensorND::borrow(place, packing.of_slice(slice).layout(), comp_node);
}

bool is_cut(const Transfer& transfer) {
  return transfer.access == Access::kSlice || transfer.access == Access::kTile;
}

std::unique_ptr<WeightStream> make_stream(const Plan& plan, int threads) {
  const CompNode reader = plan.schedule.steps[plan.residency.transfers.front().step].comp_node;
  return reader.is_host() ? std::make_unique<HostStream>(plan, threads) : make_device_stream(plan, reader);
}

}  // namespace

StreamedSteps::StreamedSteps(const Frame& frame, int threads)
    : frame_(frame),
      plan_(frame.loaded().plan()),
      transfers_(plan_.residency.transfers),
      stream_(make_stream(plan_, threads)),
      first_transfers_(plan_.schedule.steps.size() + 1) {
  size_t most_inputs = 0;
  for (const Transfer& transfer : transfers_) {
    const Step& step = plan_.schedule.steps[transfer.step];
    ++first_transfers_[transfer.step + 1];
    most_inputs = std::max(most_inputs, step.inputs.size());
    if (transfer.access != Access::kTile || splits_.contains(transfer.step)) continue;
    Split& split = splits_[transfer.step] =
        step.op->splits(plan_.types_of(step.inputs), plan_.types_of(step.outputs)).at(transfer.split);
    split.windows.resize(step.inputs.size());
    tiles_.resize(std::max(tiles_.size(), step.inputs.size()));
    places_.resize(tiles_.size());
  }
  std::partial_sum(first_transfers_.begin(), first_transfers_.end(), first_transfers_.begin());
  tensors_.resize(most_inputs);
  fed_.resize(most_inputs);
}

void StreamedSteps::begin_run() {
  next_ = 0;
  stream_->begin_run();
}

void StreamedSteps::run(size_t step, const Kernel& kernel, const KernelContext& context) {
  const SideWork::Offer offer(stream_->side_work());
  step_ = step;
  const size_t end = first_transfers_[step + 1];
  inputs_.assign(context.inputs.begin(), context.inputs.end());
  std::fill_n(fed_.begin(), inputs_.size(), nullptr);
  KernelContext call = context;
  call.inputs = inputs_;
  while (next_ < end && !is_cut(transfers_[next_])) {
    const Transfer& transfer = transfers_[next_];
    std::byte* const place = take();
    if (transfer.access == Access::kWhole) {
      inputs_[transfer.input] =
          &(tensors_[transfer.input] = frame_.weight_at(value_of(transfer.input), place));
      continue;
    }
    fed_[transfer.input] = &transfer;
    call.weight_feed = this;
    if (transfer.access == Access::kOnDemand) shared_place_ = place;
  }
  const Operator& op = *plan_.schedule.steps[step].op;
  if (next_ == end) return fed_[0] && lookup_axis(op) ? run(kernel, op, call, 0, 0) : kernel.run(call);

  while (next_ < end) {
    const Transfer& transfer = transfers_[next_];
    if (transfer.access == Access::kTile) {
      run_tile(kernel, call, transfer.end);
      continue;
    }
    const Packing packing = plan_.schedule.packing_of(value_of(transfer.input)).value();
    inputs_[transfer.input] =
        &(tensors_[transfer.input] = packed_at(take(), packing, transfer.slice, call.comp_node));
    call.weight_slice = &transfer.slice;
    kernel.run(call);
  }
}

void StreamedSteps::run_tile(const Kernel& kernel, KernelContext call, size_t end) {
  const Split& split = splits_.at(step_);
  const size_t axis = std::get<size_t>(split.along);
  const Rows rows = transfers_[next_].rows;
  const Piece::Place place{rows.begin, call.output(0).shape().extent(axis)};
  call_inputs_ = inputs_;
  while (next_ < end) {
    const Transfer& transfer = transfers_[next_];
    const Weight& weight = plan_.schedule.weights[plan_.weight_of(transfer)];
    TensorShape shape = weight.shape;
    shape[transfer.axis] = static_cast<size_t>(rows.count());
    call_inputs_[transfer.input] =
        &(tiles_[transfer.input] = DeviceTensorND::borrow(take(), {shape, weight.dtype}, call.comp_node));
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    places_[i] = split.windows[i] ? place : Piece::Place();
    if (split.windows[i] && call_inputs_[i] == inputs_[i])
      call_inputs_[i] = &(tiles_[i] = narrow(*inputs_[i], split.windows[i]->axis, rows));
  }
  DeviceTensorND result = narrow(call.output(0), axis, rows);
  DeviceTensorND* const output = &result;
  const Piece piece{axis, place, std::span(places_).first(inputs_.size())};
  call.inputs = call_inputs_;
  call.outputs = {&output, 1};
  call.piece = &piece;
  kernel.run(call);
}

bool StreamedSteps::supplies(size_t input) const { return fed_[input] != nullptr; }

void StreamedSteps::run(const Kernel& kernel, const Operator& op, KernelContext& call, size_t operand,
                        size_t input) {
  const auto reading = [](const auto& read) {
    const ScopedFloatMode mode(FloatMode::standard());
    const AllocationMeter::Scope unmetered(nullptr);
    read();
  };
  const Transfer& transfer = *fed_[input];
  if (transfer.access == Access::kLookup)
    return reading([&] { stream_->look_up(value_of(input), lookup_axis(op).value(), call); });

  const WeightId weight = plan_.weight_of(transfer);
  const Packing& packing = plan_.schedule.weights[weight].packing.value();
  const Slicing slicing(packing, transfer.bytes);
  call_inputs_.assign(call.inputs.begin(), call.inputs.end());
  call_inputs_[operand] = &tensors_[input];
  KernelContext sliced = call;
  sliced.inputs = call_inputs_;
  for (int64_t index = 0; index < slicing.count(); ++index) {
    const WeightSlice slice = slicing.at(index);
    reading([&] { stream_->read_now(weight, slice, shared_place_); });
    tensors_[input] = packed_at(shared_place_, packing, slice, call.comp_node);
    sliced.weight_slice = slicing.count() > 1 ? &slice : nullptr;
    kernel.run(sliced);
  }
}

void StreamedSteps::finish(size_t step) {
  while (next_ < first_transfers_[step + 1]) take();
  stream_->advance_to(next_);
}

}  // namespace inlay::exec
