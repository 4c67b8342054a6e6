#include "loop_run.h"

#include <algorithm>
#include <array>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

using enum StageResult;

class LoopRun {
 public:
  LoopRun(const Loop& loop, const PreparedLoop& prepared, const KernelContext& context)
      : loop_(loop), prepared_(prepared), context_(context) {
    for (size_t i = 0; i < operands_.size(); ++i) operand_addresses_[i] = &operands_[i];
  }

  void run() {
    for (size_t index = 0; index < loop_.stages.size(); ++index) {
      const Stage& stage = loop_.stages[index];
      while (stage.result != kView && stage.timing.produced.after(turn_ - 1) > 0) --turn_;
      // A reduction of no rows still has a result.
      if (stage.result == kCombined && rows_of(index) == 0) compute(index, {});
    }
    for (bool is_done = false; !is_done; ++turn_) {
      is_done = true;
      for (size_t index = 0; index < loop_.stages.size(); ++index) {
        if (loop_.stages[index].result != kView) is_done &= take_turn(index);
      }
    }
  }

 private:
  /// A line buffer or a halo's range, with the row at its front.
  struct RowStore {
    RangeId range;
    int64_t capacity;
    int64_t front;
  };

  int64_t rows_of(size_t index) const { return prepared_.stages[index].rows.evaluate(context_.dims); }
  ptrdiff_t offset_of(RangeId range) const {
    return static_cast<ptrdiff_t>(loop_.ranges[range.value()].offset);
  }

  /// Throws if the tensor would reach outside the scratch.
  DeviceTensorND in_scratch(const TensorLayout& layout, ptrdiff_t offset) const {
    DeviceTensorND tensor(context_.comp_node);
    tensor.reset(TensorStorage::borrow(context_.workspace.data(), context_.workspace.size()), layout, offset);
    return tensor;
  }

  /// The rows that a stage keeps from this turn to the next.
  Rows halo_after(size_t index, int64_t turn) const {
    const StageTiming& timing = loop_.stages[index].timing;
    return Rows{timing.needed.after(turn), timing.produced.after(turn)}.within(rows_of(index));
  }

  RowStore line_buffer(const Stage& stage, int64_t turn) const {
    return {stage.line_buffer, stage.timing.capacity, stage.timing.front(turn, stage.most_rows)};
  }

  /// True once the stage has produced all its rows.
  bool take_turn(size_t index) {
    const Stage& stage = loop_.stages[index];
    if (stage.timing.halo > 0) bring_halo(index);
    const int64_t extent = rows_of(index);
    const Rows rows =
        Rows{stage.timing.produced.after(turn_ - 1), stage.timing.produced.after(turn_)}.within(extent);
    if (rows.count() > 0) compute(index, rows);
    for (const size_t released : stage.last_reads) put_halo_aside(released);
    return rows.end == extent;
  }

  void move_rows(size_t index, Rows rows, const RowStore& from, const RowStore& to) const {
    const PreparedStage& prepared = prepared_.stages[index];
    const DType dtype = prepared.line_buffer.dtype;
    const int64_t row_size = prepared.line_buffer.strides[loop_.stages[index].axis()].evaluate(context_.dims);
    // Rows lie side by side once for each position of the axes further out.
    const auto repeats = static_cast<size_t>(prepared.outer_positions.evaluate(context_.dims));
    // A copy must not overlap its source, so a slide goes in bands no higher than its distance.
    const int64_t band = from.range == to.range ? std::max<int64_t>(to.front - from.front, 1) : rows.count();
    for (int64_t first = rows.begin; first < rows.end; first += band) {
      const TensorShape shape{repeats, static_cast<size_t>(std::min(band, rows.end - first) * row_size)};
      const auto rows_in = [&](const RowStore& store) {
        return in_scratch(
            {shape, {store.capacity * row_size, 1}, dtype},
            offset_of(store.range) + (first - store.front) * row_size * static_cast<ptrdiff_t>(dtype.size()));
      };
      copy(rows_in(to), rows_in(from));
    }
  }

  void bring_halo(size_t index) const {
    const Stage& stage = loop_.stages[index];
    const Rows rows = halo_after(index, turn_ - 1);
    const RowStore buffer = line_buffer(stage, turn_);
    if (stage.halo) {
      if (stage.timing.is_busy(turn_))
        move_rows(index, rows, {stage.halo, stage.timing.halo, rows.begin}, buffer);
    } else if (const RowStore before = line_buffer(stage, turn_ - 1); before.front != buffer.front) {
      move_rows(index, rows, before, buffer);
    }
  }

  void put_halo_aside(size_t index) const {
    const Stage& stage = loop_.stages[index];
    if (!stage.timing.is_busy(turn_)) return;
    const Rows rows = halo_after(index, turn_);
    move_rows(index, rows, line_buffer(stage, turn_), {stage.halo, stage.timing.halo, rows.begin});
  }

  /// A stage's result as if it were whole. Of one in the scratch only the rows that are held may be touched.
  DeviceTensorND whole_result(size_t index) const {
    const Stage& stage = loop_.stages[index];
    const PreparedStage& prepared = prepared_.stages[index];
    if (stage.output) return context_.output(*stage.output);
    if (stage.result == kView) {
      const TensorShape shape = evaluate_shape(stage.type.shape, context_.dims);
      auto view = apply_view(whole_operand(stage.operands[0]), *prepared.view, shape, stage.type.dtype,
                             context_.dims);
      if (!view) fail("strides cannot express the view '{}'", stage.name);
      return *std::move(view);
    }
    const TensorLayout layout = prepared.line_buffer.evaluate(context_.dims);
    const ptrdiff_t row_bytes = layout.stride[stage.axis()] * static_cast<ptrdiff_t>(layout.dtype.size());
    std::byte* const first = context_.workspace.data() + offset_of(stage.line_buffer);
    return DeviceTensorND::borrow(first - line_buffer(stage, turn_).front * row_bytes, layout,
                                  context_.comp_node);
  }

  DeviceTensorND whole_operand(const Stage::Operand& operand) const {
    return operand.producer ? whole_result(*operand.producer) : context_.input(operand.input);
  }

  /// A tile of `whole`, which is the result of `producer` if there is one.
  DeviceTensorND tile_of(const DeviceTensorND& whole, std::optional<size_t> producer, size_t axis,
                         Rows rows) const {
    DeviceTensorND tile = narrow(whole, axis, rows);
    if (!producer || !prepared_.stages[*producer].is_in_scratch) return tile;
    return in_scratch(tile.layout(), tile.raw_ptr() - context_.workspace.data());
  }

  DeviceTensorND contiguous_in(RangeId range, const DeviceTensorND& like) const {
    return in_scratch({like.shape(), like.dtype()}, offset_of(range));
  }

  void copy(DeviceTensorND target, const DeviceTensorND& source) const {
    if (target.empty()) return;
    const DeviceTensorND* const input = &source;
    DeviceTensorND* const output = &target;
    KernelContext copying{{&input, 1}, {&output, 1}, {}, context_.dims, context_.comp_node};
    prepared_.copy->run(copying);
  }

  void gather_operands(const Stage& stage, Rows rows, const Kernel& kernel, size_t packed_tile) {
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      const Stage::Operand& operand = stage.operands[i];
      const std::optional<InputWindow>& window = stage.split.windows[i];
      places_[i] = {};
      if (!stage.packed_tiles.empty() && i == stage.packed_operand) {
        operands_[i] = context_.input(stage.packed_tiles[packed_tile].input);
        continue;
      }
      if (kernel.packs(i) || stage.op->input_use(i) != InputUse::kDeviceValue) {
        operands_[i] = {};
        continue;
      }
      operands_[i] = whole_operand(operand);
      if (!window) continue;
      const int64_t extent = operands_[i].shape().extent(window->axis);
      const Rows part = rows.through(*window).within(extent);
      places_[i] = {part.begin, extent};
      operands_[i] = tile_of(operands_[i], operand.producer, window->axis, part);
      if (!operand.staging || operands_[i].layout().is_contiguous()) continue;
      const DeviceTensorND staged = contiguous_in(operand.staging, operands_[i]);
      copy(staged, operands_[i]);
      operands_[i] = staged;
    }
  }

  void compute(size_t index, Rows rows) {
    const Stage& stage = loop_.stages[index];
    const bool is_combined = stage.result == kCombined;
    const DeviceTensorND result =
        is_combined ? whole_result(index) : tile_of(whole_result(index), index, stage.axis(), rows);
    if (result.empty()) return;
    const auto later =
        std::ranges::upper_bound(stage.packed_tiles, rows.begin, {}, &Stage::PackedTile::first_row);
    const auto packed_tile =
        static_cast<size_t>(std::max<ptrdiff_t>(later - stage.packed_tiles.begin() - 1, 0));
    const Kernel& kernel = *prepared_.stages[index].kernels[packed_tile];
    gather_operands(stage, rows, kernel, packed_tile);

    const bool is_staged = is_combined || (stage.staging && !result.layout().is_contiguous());
    DeviceTensorND written = is_staged ? contiguous_in(stage.staging, result) : result;
    DeviceTensorND* const output = &written;
    const std::byte* const address = written.raw_ptr();
    const Piece piece{is_combined ? std::nullopt : std::optional(stage.axis()),
                      {rows.begin, rows_of(index)},
                      std::span(places_).first(stage.operands.size())};
    KernelContext call{std::span(operand_addresses_).first(stage.operands.size()),
                       {&output, 1},
                       {},
                       context_.dims,
                       context_.comp_node,
                       &piece};
    if (stage.scratch)
      call.workspace =
          context_.workspace.subspan(offset_of(stage.scratch), loop_.ranges[*stage.scratch].size);
    try {
      kernel.run(call);
    } catch (const InvalidArgument& error) {
      fail("{} '{}': {}", stage.op->name(), stage.name, error.what());
    }
    if (written.raw_ptr() != address || written.shape() != result.shape())
      fail("'{}' replaced or resized its output, which it must fill where it lies", stage.name);
    if (is_combined) return accumulate(index, rows, written, result);
    if (is_staged) copy(result, written);
  }

  void accumulate(size_t index, Rows rows, const DeviceTensorND& tile, DeviceTensorND totals) const {
    const RangeId kept = loop_.stages[index].remainders;
    DeviceTensorND remainders = kept ? contiguous_in(kept, totals) : DeviceTensorND();
    const DeviceTensorND* const input = &tile;
    DeviceTensorND* const outputs[] = {&totals, &remainders};
    const Piece piece{.output = {rows.begin, rows.end}};
    KernelContext call{{&input, 1}, {outputs, kept ? 2U : 1U}, {}, context_.dims, context_.comp_node, &piece};
    prepared_.stages[index].accumulate->run(call);
  }

  const Loop& loop_;
  const PreparedLoop& prepared_;
  const KernelContext& context_;
  int64_t turn_ = 0;
  std::array<DeviceTensorND, Stage::kMostOperands> operands_;
  std::array<const DeviceTensorND*, Stage::kMostOperands> operand_addresses_{};
  std::array<Piece::Place, Stage::kMostOperands> places_;
};

}  // namespace

void run_loop(const Loop& loop, const PreparedLoop& prepared, const KernelContext& context) {
  LoopRun(loop, prepared, context).run();
}

}  // namespace inlay::exec
