#include "loop_run.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

DeviceTensorND narrow(const DeviceTensorND& whole, size_t axis, Rows rows) {
  TensorLayout layout = whole.layout();
  layout[axis] = static_cast<size_t>(rows.count());
  return whole.sub(layout, rows.begin * layout.stride[axis] * static_cast<ptrdiff_t>(layout.dtype.size()));
}

/// Folds a piece's result into the total of the earlier ones. `share` is the piece's part of all their rows.
double combine(Split::Combine how, double total, double piece, double share) {
  switch (how) {
    case Split::Combine::kSum: return total + piece;
    case Split::Combine::kMean: return total * (1 - share) + piece * share;
    case Split::Combine::kMax: return piece > total || std::isnan(piece) ? piece : total;
    case Split::Combine::kMin: return piece < total || std::isnan(piece) ? piece : total;
    case Split::Combine::kProduct: break;
  }
  return total * piece;
}

/// Visits the elements in row-major order.
template <class Visit>
void for_each_element(float* first, const TensorLayout& layout, size_t axis, const Visit& visit) {
  if (axis == layout.ndim) return visit(*first);
  for (int64_t index = 0; index < layout.extent(axis); ++index)
    for_each_element(first + index * layout.stride[axis], layout, axis + 1, visit);
}

class LoopRun {
 public:
  LoopRun(const Loop& loop, const LoopKernels& kernels, const KernelContext& context)
      : loop_(loop), kernels_(kernels), context_(context) {
    for (size_t i = 0; i < operands_.size(); ++i) operand_addresses_[i] = &operands_[i];
  }

  void run() {
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
      while (loop_.stages[stage].result != Result::kView &&
             loop_.timings[stage].produced.after(turn_ - 1) > 0)
        --turn_;
      // A reduction of no rows still has a result.
      if (loop_.stages[stage].result == Result::kCombined && extent_of(stage) == 0) compute(stage, {});
    }
    for (bool is_done = false; !is_done; ++turn_) {
      is_done = true;
      for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
        if (loop_.stages[stage].result != Result::kView) is_done &= take_turn(stage);
      }
    }
  }

 private:
  int64_t extent_of(size_t stage) const { return loop_.members[stage].extent.evaluate(context_.dims); }
  std::byte* address_of(std::optional<size_t> block) const {
    return context_.workspace.data() + loop_.blocks[block.value()].offset;
  }

  /// The rows that a stage holds between this turn and the next.
  Rows carried_after(size_t stage, int64_t turn) const {
    const StageTiming& timing = loop_.timings[stage];
    return Rows{timing.needed.after(turn), timing.produced.after(turn)}.within(extent_of(stage));
  }
  int64_t front(size_t stage, int64_t turn) const {
    return loop_.timings[stage].front(turn, loop_.stages[stage].extent);
  }

  /// True once the stage has made all its rows.
  bool take_turn(size_t stage) {
    const StageTiming& timing = loop_.timings[stage];
    if (timing.halo > 0) bring_carried_rows(stage);
    const int64_t extent = extent_of(stage);
    const Rows rows = Rows{timing.produced.after(turn_ - 1), timing.produced.after(turn_)}.within(extent);
    if (rows.count() > 0) compute(stage, rows);
    for (const size_t released : loop_.members[stage].last_reads) put_rows_aside(released);
    return rows.end == extent;
  }

  /// A buffer or a carry, with the row at its front.
  struct Holder {
    std::optional<size_t> block;
    int64_t capacity;
    int64_t front;
  };

  void move_rows(size_t stage, Rows rows, const Holder& from, const Holder& to) const {
    if (rows.count() == 0) return;
    const Loop::Member& member = loop_.members[stage];
    const int64_t row_bytes = member.rolling.strides[member.axis()].evaluate(context_.dims) *
                              static_cast<int64_t>(member.rolling.dtype.size());
    // Rows lie side by side once for each position of the axes further out.
    const int64_t repeats = member.outer_positions.evaluate(context_.dims);
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      const auto place_in = [&](const Holder& holder) {
        return address_of(holder.block) + (repeat * holder.capacity + rows.begin - holder.front) * row_bytes;
      };
      std::memmove(place_in(to), place_in(from), static_cast<size_t>(rows.count() * row_bytes));
    }
  }

  void bring_carried_rows(size_t stage) const {
    const Loop::Member& member = loop_.members[stage];
    const StageTiming& timing = loop_.timings[stage];
    const Rows rows = carried_after(stage, turn_ - 1);
    const Holder buffer{member.buffer, timing.capacity, front(stage, turn_)};
    if (member.carry) {
      if (timing.is_busy(turn_)) move_rows(stage, rows, {member.carry, timing.halo, rows.begin}, buffer);
    } else if (const int64_t last_front = front(stage, turn_ - 1); last_front != buffer.front) {
      move_rows(stage, rows, {member.buffer, timing.capacity, last_front}, buffer);
    }
  }

  void put_rows_aside(size_t stage) const {
    const Loop::Member& member = loop_.members[stage];
    const StageTiming& timing = loop_.timings[stage];
    if (!timing.is_busy(turn_)) return;
    const Rows rows = carried_after(stage, turn_);
    move_rows(stage, rows, {member.buffer, timing.capacity, front(stage, turn_)},
              {member.carry, timing.halo, rows.begin});
  }

  /// A stage's result as if it were whole. Of a rolling one only the rows that are held may be touched.
  DeviceTensorND result_of(size_t stage) const {
    const Loop::Member& member = loop_.members[stage];
    if (member.output) return context_.output(*member.output);
    if (loop_.stages[stage].result == Result::kView) {
      const TensorShape shape = evaluate_shape(member.output_type.shape, context_.dims);
      return apply_view(operand_of(stage, 0), *member.view, shape, member.output_type.dtype, context_.dims)
          .value();
    }
    const TensorLayout layout = member.rolling.evaluate(context_.dims);
    const ptrdiff_t row_bytes = layout.stride[member.axis()] * static_cast<ptrdiff_t>(layout.dtype.size());
    return DeviceTensorND::borrow(address_of(member.buffer) - front(stage, turn_) * row_bytes, layout,
                                  context_.comp_node);
  }

  DeviceTensorND operand_of(size_t stage, size_t index) const {
    const std::optional<size_t> maker = loop_.stages[stage].operands[index].producer;
    return maker ? result_of(*maker) : context_.input(loop_.members[stage].inputs[index].value());
  }

  DeviceTensorND contiguous_in(std::optional<size_t> block, const DeviceTensorND& like) const {
    return DeviceTensorND::borrow(address_of(block), {like.shape(), like.dtype()}, context_.comp_node);
  }

  void copy(DeviceTensorND target, const DeviceTensorND& source) const {
    if (target.empty()) return;
    const DeviceTensorND* const input = &source;
    DeviceTensorND* const output = &target;
    KernelContext copying{{&input, 1}, {&output, 1}, {}, context_.dims, context_.comp_node};
    kernels_.copy->run(copying);
  }

  void gather_operands(size_t stage, Rows rows, const Kernel& kernel) {
    const Loop::Member& member = loop_.members[stage];
    for (size_t i = 0; i < member.inputs.size(); ++i) {
      const Stage::Operand& operand = loop_.stages[stage].operands[i];
      places_[i] = {};
      if (kernel.packs(i) || (!operand.producer && !member.inputs[i])) {
        operands_[i] = {};
        continue;
      }
      operands_[i] = operand_of(stage, i);
      if (!operand.window) continue;
      const int64_t extent = operands_[i].shape().extent(operand.window->axis);
      const Rows part = rows.through(*operand.window).within(extent);
      places_[i] = {part.begin, extent};
      operands_[i] = narrow(operands_[i], operand.window->axis, part);
      if (!member.staged_inputs[i] || operands_[i].layout().is_contiguous()) continue;
      const DeviceTensorND staged = contiguous_in(member.staged_inputs[i], operands_[i]);
      copy(staged, operands_[i]);
      operands_[i] = staged;
    }
  }

  void compute(size_t stage, Rows rows) {
    const Loop::Member& member = loop_.members[stage];
    const std::vector<LoopKernels::FromRow>& choices = kernels_.by_stage[stage];
    const Kernel& kernel =
        *std::prev(std::ranges::upper_bound(choices, rows.begin, {}, &LoopKernels::FromRow::row))->kernel;
    const auto* const how = std::get_if<Split::Combine>(&member.split.along);
    const DeviceTensorND result = how ? result_of(stage) : narrow(result_of(stage), member.axis(), rows);
    if (result.empty()) return;
    gather_operands(stage, rows, kernel);

    const bool is_staged = how || (member.staged_output && !result.layout().is_contiguous());
    DeviceTensorND written = is_staged ? contiguous_in(member.staged_output, result) : result;
    DeviceTensorND* const output = &written;
    const std::byte* const address = written.raw_ptr();
    const Piece piece{how ? std::nullopt : std::optional(member.axis()),
                      {rows.begin, extent_of(stage)},
                      std::span(places_).first(member.inputs.size())};
    KernelContext call{std::span(operand_addresses_).first(member.inputs.size()),
                       {&output, 1},
                       {},
                       context_.dims,
                       context_.comp_node,
                       &piece};
    if (member.workspace)
      call.workspace = {address_of(member.workspace), loop_.blocks[*member.workspace].size};
    try {
      kernel.run(call);
    } catch (const InvalidArgument& error) {
      fail("{} '{}': {}", member.op->name(), member.name, error.what());
    }
    if (written.raw_ptr() != address || written.shape() != result.shape())
      fail("'{}' replaced or resized its output, which it must fill where it lies", member.name);

    if (how) return add_piece(member, rows, written, result);
    if (is_staged) copy(result, written);
  }

  void add_piece(const Loop::Member& member, Rows rows, const DeviceTensorND& piece,
                 const DeviceTensorND& result) const {
    float* remainder = member.remainders ? reinterpret_cast<float*>(address_of(member.remainders)) : nullptr;
    if (rows.begin == 0) {
      if (remainder) std::fill_n(remainder, result.shape().total_nr_elems(), 0.0F);
      return copy(result, piece);
    }
    const auto how = std::get<Split::Combine>(member.split.along);
    const double share = static_cast<double>(rows.count()) / static_cast<double>(rows.end);
    const float* next = piece.ptr<float>();
    for_each_element(result.ptr<float>(), result.layout(), 0, [&](float& total) {
      const double exact = combine(how, remainder ? double{total} + *remainder : total, *next++, share);
      total = static_cast<float>(exact);
      if (remainder) *remainder++ = std::isfinite(total) ? static_cast<float>(exact - total) : 0;
    });
  }

  const Loop& loop_;
  const LoopKernels& kernels_;
  const KernelContext& context_;
  int64_t turn_ = 0;
  std::array<DeviceTensorND, Loop::kMostOperands> operands_;
  std::array<const DeviceTensorND*, Loop::kMostOperands> operand_addresses_{};
  std::array<Piece::Place, Loop::kMostOperands> places_;
};

}  // namespace

void run_loop(const Loop& loop, const LoopKernels& kernels, const KernelContext& context) {
  LoopRun(loop, kernels, context).run();
}

}  // namespace inlay::plan
