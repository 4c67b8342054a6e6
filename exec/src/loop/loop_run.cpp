#include "loop_run.h"

#include <algorithm>
#include <array>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/exec/weight_feed.h"

namespace inlay::exec {
namespace {

using enum StageResult;

class LoopRun {
 public:
  /// `outer` is null unless the loop is an inner one, whose stages are twins of those from `first_twin` on.
  LoopRun(const Loop& loop, const PreparedLoop& prepared, std::span<const PreparedStage> stages,
          const KernelContext& context, std::span<std::byte> scratch, const LoopRun* outer = nullptr,
          size_t first_twin = 0)
      : loop_(loop),
        prepared_(prepared),
        stages_(stages),
        context_(context),
        scratch_(scratch),
        outer_(outer),
        first_twin_(first_twin) {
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
      size_t inner = 0;
      for (size_t index = 0; index < loop_.stages.size(); ++index) {
        if (inner < loop_.inner_loops.size() && loop_.inner_loops[inner].first_stage == index) {
          is_done &= run_inner_loop(inner);
          index = loop_.inner_loops[inner++].end_stage() - 1;
        } else if (loop_.stages[index].result != kView) {
          is_done &= take_turn(index);
        }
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

  int64_t rows_of(size_t index) const { return stages_[index].rows.evaluate(context_.dims); }
  ptrdiff_t offset_of(RangeId range) const {
    return static_cast<ptrdiff_t>(loop_.ranges[range.value()].offset);
  }

  std::span<std::byte> bytes_of(RangeId range) const {
    return scratch_.subspan(static_cast<size_t>(offset_of(range)), loop_.ranges[*range].size);
  }

  /// Throws if the tensor would reach outside the scratch.
  DeviceTensorND in_scratch(const TensorLayout& layout, ptrdiff_t offset) const {
    DeviceTensorND tensor(context_.comp_node);
    tensor.reset(TensorStorage::borrow(scratch_.data(), scratch_.size()), layout, offset);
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

  /// True once the inner loop's stages have produced all their rows.
  bool run_inner_loop(size_t number) const {
    const InnerLoop& inner = loop_.inner_loops[number];
    const Rows rows = full_tile(inner.first_stage);
    const int64_t extent = rows_of(inner.first_stage);
    if (rows.begin >= 0 && rows.end <= extent) {
      LoopRun(inner.loop, prepared_, prepared_.inner_loops[number], context_, bytes_of(inner.scratch), this,
              inner.first_stage)
          .run();
    }
    return rows.end >= extent;
  }

  /// This turn's rows of a stage that an inner loop runs.
  Rows full_tile(size_t index) const {
    const int64_t size = loop_.stages[index].timing.tile_rows;
    return {turn_ * size, (turn_ + 1) * size};
  }

  void move_rows(size_t index, Rows rows, const RowStore& from, const RowStore& to) const {
    const PreparedStage& prepared = stages_[index];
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
    const PreparedStage& prepared = stages_[index];
    if (stage.output)
      return outer_ ? outer_->result_tile(first_twin_ + index) : context_.output(*stage.output);
    if (stage.result == kView) {
      const TensorShape shape = evaluate_shape(stage.type.shape, context_.dims);
      auto view = apply_view(whole_operand(index, 0), *prepared.view, shape, stage.type.dtype, context_.dims);
      if (!view) fail("strides cannot express the view '{}'", stage.name);
      return *std::move(view);
    }
    const TensorLayout layout = prepared.line_buffer.evaluate(context_.dims);
    const ptrdiff_t row_bytes = layout.stride[stage.axis()] * static_cast<ptrdiff_t>(layout.dtype.size());
    std::byte* const first = scratch_.data() + offset_of(stage.line_buffer);
    return DeviceTensorND::borrow(first - line_buffer(stage, turn_).front * row_bytes, layout,
                                  context_.comp_node);
  }

  /// The step's input that an operand is, unless a stage at any depth produces it. Packed tiles name their
  /// own.
  std::optional<size_t> step_input(size_t index, size_t operand) const {
    if (outer_) return outer_->step_input(first_twin_ + index, operand);
    const Stage::Operand& source = loop_.stages[index].operands[operand];
    return source.producer ? std::nullopt : std::optional(source.input);
  }

  DeviceTensorND whole_operand(size_t index, size_t operand) const {
    if (const std::optional<size_t> producer = loop_.stages[index].operands[operand].producer)
      return whole_result(*producer);
    return outer_ ? outer_->operand_tile(first_twin_ + index, operand)
                  : context_.input(*step_input(index, operand));
  }

  // To an inner loop, these tiles are its whole tensors.
  DeviceTensorND result_tile(size_t index) const {
    return tile_of(whole_result(index), index, loop_.stages[index].axis(), full_tile(index));
  }

  DeviceTensorND operand_tile(size_t index, size_t operand) const {
    const Stage& stage = loop_.stages[index];
    const std::optional<InputWindow>& window = stage.split.windows[operand];
    if (!window) return whole_operand(index, operand);
    return tile_of(whole_operand(index, operand), stage.operands[operand].producer, window->axis,
                   full_tile(index).through(*window));
  }

  /// A tile of `whole`, which is the result of `producer` if there is one.
  DeviceTensorND tile_of(const DeviceTensorND& whole, std::optional<size_t> producer, size_t axis,
                         Rows rows) const {
    DeviceTensorND tile = narrow(whole, axis, rows);
    if (!producer || !stages_[*producer].is_in_scratch) return tile;
    return in_scratch(tile.layout(), tile.raw_ptr() - scratch_.data());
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

  /// An operand that the step's weight feed supplies, and which input of the step it is.
  struct FedOperand {
    size_t operand;
    size_t input;
  };

  std::optional<FedOperand> gather_operands(size_t index, Rows rows, const Kernel& kernel,
                                            size_t packed_tile) {
    const Stage& stage = loop_.stages[index];
    std::optional<FedOperand> fed;
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      const Stage::Operand& operand = stage.operands[i];
      const std::optional<InputWindow>& window = stage.split.windows[i];
      places_[i] = {};
      const bool is_packed = !stage.packed_tiles.empty() && i == stage.packed_operand;
      const std::optional<size_t> input =
          is_packed ? stage.packed_tiles[packed_tile].input : step_input(index, i);
      if (input && context_.weight_feed && context_.weight_feed->supplies(*input)) {
        operands_[i] = {};
        fed = {i, *input};
        continue;
      }
      if (is_packed) {
        operands_[i] = context_.input(*input);
        continue;
      }
      if (kernel.packs(i) || stage.op->input_use(i) != InputUse::kDeviceValue) {
        operands_[i] = {};
        continue;
      }
      operands_[i] = whole_operand(index, i);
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
    return fed;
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
    const Kernel& kernel = *stages_[index].kernels[packed_tile];
    const std::optional<FedOperand> fed = gather_operands(index, rows, kernel, packed_tile);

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
    if (stage.scratch) call.workspace = bytes_of(stage.scratch);
    try {
      if (fed) {
        context_.weight_feed->run(kernel, *stage.op, call, fed->operand, fed->input);
      } else {
        kernel.run(call);
      }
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
    stages_[index].accumulate->run(call);
  }

  const Loop& loop_;
  const PreparedLoop& prepared_;
  std::span<const PreparedStage> stages_;
  /// The step's, at any depth.
  const KernelContext& context_;
  std::span<std::byte> scratch_;
  const LoopRun* outer_;
  size_t first_twin_;
  int64_t turn_ = 0;
  std::array<DeviceTensorND, Stage::kMostOperands> operands_;
  std::array<const DeviceTensorND*, Stage::kMostOperands> operand_addresses_{};
  std::array<Piece::Place, Stage::kMostOperands> places_;
};

}  // namespace

void run_loop(const Loop& loop, const PreparedLoop& prepared, const KernelContext& context) {
  LoopRun(loop, prepared, prepared.stages, context, context.workspace).run();
}

}  // namespace inlay::exec
