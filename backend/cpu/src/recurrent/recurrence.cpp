// Takes a recurrent layer through its steps. Each step is cut into blocks of sequences and hidden units, and
// one task does all gates of a block, so that threads meet only between steps.

#include <cstring>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/fail.h"
#include "recurrent/cell_math.h"
#include "recurrent/gate_weights.h"

namespace inlay::cpu {
namespace {

using gathered::kGroupWidth;
using opr::RecurrenceOp;
using Cell = RecurrenceOp::Cell;

constexpr size_t kMostGates = 4;
/// The last of a GRU's gates.
constexpr int64_t kCandidate = 2;
constexpr int64_t kBlockRows = 8 * kTileRows;
/// A step with fewer multiplications takes less time than threads need to meet.
constexpr int64_t kLeastSharedWork = 1 << 17;
/// Besides its gates' sums, a sequence has what its cell carries, and the previous and next hidden state.
constexpr int64_t kStateRows = 3;
constexpr int64_t kPeepholeRows = 3;

/// The last two axes of a float32 tensor, at this position of any axis before them.
Plane plane_of(const DeviceTensorND& tensor, int64_t position = 0) {
  const TensorLayout& layout = tensor.layout();
  return {tensor.raw_ptr() + position * byte_step(layout, 0), byte_step(layout, layout.ndim - 2),
          byte_step(layout, layout.ndim - 1)};
}

void copy_row(const Plane& from, const Plane& to, int64_t count) {
  if (from.column_stride == kFloatBytes && to.column_stride == kFloatBytes) {
    std::memcpy(to.data, from.data, static_cast<size_t>(count) * sizeof(float));
    return;
  }
  for (int64_t i = 0; i < count; ++i) *to.from(0, i).row<float>(0) = *from.from(0, i).row<float>(0);
}

void clear_row(const Plane& row, int64_t count) {
  static constexpr float kZero = 0;
  copy_row(Plane::of(&kZero, 0, 0), row, count);
}

/// The state of one call of the kernel.
class Recurrence {
 public:
  Recurrence(const RecurrenceOp::Param& param, const KernelContext& context, const GateWeights& weights,
             float* scratch)
      : param_(param),
        context_(context),
        weights_(weights),
        steps_(context.output(0).shape().extent(0)),
        batch_(context.output(0).shape().extent(1)),
        hidden_(context.output(0).shape().extent(2)),
        padded_(divide_up(hidden_, kEncodedLanes) * kEncodedLanes),
        vector_(scratch) {
    const int64_t width = (param.gate_count() + kStateRows) * padded_;
    std::fill_n(scratch, kPeepholeRows * padded_ + batch_ * width, 0.F);
    sums_ = Plane::of(scratch + kPeepholeRows * padded_, width);
    carried_ = sums_.from(0, param.gate_count() * padded_);
    previous_ = carried_.from(0, padded_);
    next_ = previous_.from(0, padded_);
  }

  void run(int threads) {
    load_operands();
    if (batch_ * hidden_ * hidden_ * param_.gate_count() < kLeastSharedWork) threads = 1;
    const int64_t groups = divide_up(hidden_, kGroupWidth);
    const auto for_each_block = [&](const auto& body) {
      parallel_for(threads, divide_up(batch_, kBlockRows) * groups, [&](int64_t task) {
        const int64_t row = task / groups * kBlockRows;
        const int64_t unit = task % groups * kGroupWidth;
        body(Block{{row, std::min(row + kBlockRows, batch_)}, {unit, std::min(unit + kGroupWidth, hidden_)}});
      });
    };
    for (int64_t done = 0; done < steps_; ++done, std::swap(previous_, next_)) {
      step_ = param_.reverse ? steps_ - 1 - done : done;
      if (param_.cell == Cell::kGru && !param_.has_vector) {
        // The candidate's product needs the reset gates of all units.
        for_each_block([&](const Block& block) { begin_step(block, kCandidate); });
        for_each_block([&](const Block& block) {
          add_products(block, carried_, {kCandidate, kCandidate + 1});
          end_step(block);
        });
      } else {
        for_each_block([&](const Block& block) {
          begin_step(block, param_.gate_count());
          end_step(block);
        });
      }
    }
    store_states();
  }

 private:
  struct Block {
    Interval rows;
    Interval units;
  };

  int64_t length(int64_t row) const {
    if (!param_.has_lengths) return steps_;
    const DeviceTensorND& lengths = context_.input(param_.lengths_input());
    return *reinterpret_cast<const int32_t*>(lengths.raw_ptr() + row * byte_step(lengths.layout(), 0));
  }

  bool resets_product() const { return param_.cell == Cell::kGru && param_.has_vector; }
  Plane state(size_t index) const { return index == 0 ? previous_ : carried_; }

  void load_operands() const {
    for (int64_t row = 0; row < batch_; ++row) {
      if (!is_index(length(row), steps_ + 1))
        fail("recurrence: sequence {} has the length {}, but there are {} steps", row, length(row), steps_);
      for (size_t i = 0; i < param_.state_count(); ++i) {
        copy_row(plane_of(context_.input(RecurrenceOp::kFirstState + i)).from(row, 0), state(i).from(row, 0),
                 hidden_);
      }
    }
    if (!param_.has_vector) return;
    const DeviceTensorND& vector = context_.input(param_.vector_input());
    const Plane all{vector.raw_ptr(), 0, byte_step(vector.layout(), 0)};
    for (int64_t part = 0; part < vector.shape().extent(0) / hidden_; ++part)
      copy_row(all.from(0, part * hidden_), Plane::of(vector_ + part * padded_, 0), hidden_);
  }

  void store_states() const {
    for (size_t i = 0; i < param_.state_count(); ++i) {
      for (int64_t row = 0; row < batch_; ++row) {
        const Plane target = plane_of(context_.output(1 + i)).from(row, 0);
        length(row) == 0 ? clear_row(target, hidden_) : copy_row(state(i).from(row, 0), target, hidden_);
      }
    }
  }

  void add_products(const Block& block, const Plane& states, Interval gates) const {
    std::array<float*, kMostGates> sums{};
    for (int64_t gate = 0; gate < param_.gate_count(); ++gate)
      sums[gate] = sums_.row<float>(block.rows.begin) + gate * padded_;
    if (resets_product()) sums[kCandidate] = carried_.row<float>(block.rows.begin);
    weights_.add_products(states.from(block.rows.begin, 0), block.rows.size(), block.units, gates.begin,
                          std::span(sums).subspan(gates.begin, gates.size()));
  }

  /// Does nothing for a sequence that has ended.
  void apply(CellMath::Function function, int64_t row, Interval units) const {
    if (step_ >= length(row)) return;
    const auto at = [&](const Plane& plane) { return plane.row<float>(row) + units.begin; };
    const bool has_peepholes = param_.cell == Cell::kLstm && param_.has_vector;
    function(param_, {units.size(), padded_, at(sums_), at(carried_),
                      has_peepholes ? vector_ + units.begin : nullptr, at(previous_), at(next_)});
  }

  /// Makes the sums of the first `gates` gates.
  void begin_step(const Block& block, int64_t gates) const {
    const auto [rows, units] = block;
    const Plane projected = plane_of(context_.input(0), step_);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t gate = 0; gate < param_.gate_count(); ++gate) {
        copy_row(projected.from(row, gate * hidden_ + units.begin),
                 sums_.from(row, gate * padded_ + units.begin), units.size());
      }
      if (resets_product())
        copy_row(Plane::of(vector_ + units.begin, 0), carried_.from(row, units.begin), units.size());
    }
    add_products(block, previous_, {0, gates});
    for (int64_t row = rows.begin; param_.cell == Cell::kGru && row < rows.end; ++row)
      apply(math_.gru_gates, row, units);
  }

  void end_step(const Block& block) const {
    const auto [rows, units] = block;
    const CellMath::Function finish = param_.cell == Cell::kLstm  ? math_.lstm
                                      : param_.cell == Cell::kGru ? math_.gru_state
                                                                  : math_.simple;
    const Plane results = plane_of(context_.output(0), step_);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      apply(finish, row, units);
      const Plane next = next_.from(row, units.begin);
      if (step_ < length(row)) {
        copy_row(next, results.from(row, units.begin), units.size());
      } else {
        copy_row(previous_.from(row, units.begin), next, units.size());
        clear_row(results.from(row, units.begin), units.size());
      }
    }
  }

  const RecurrenceOp::Param& param_;
  const KernelContext& context_;
  const GateWeights& weights_;
  const CellMath& math_ = CellMath::get();
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  int64_t padded_;
  int64_t step_ = 0;
  float* vector_;
  /// These have a row for each sequence.
  Plane sums_{};
  Plane carried_{};
  Plane previous_{};
  Plane next_{};
};

class RecurrenceKernel final : public Kernel {
 public:
  RecurrenceKernel(const RecurrenceOp& op, const KernelRequest& request)
      : param_(op.param()), threads_(request.threads) {
    if (!request.packings.empty() && request.packings[RecurrenceOp::kWeights])
      packing_ = *request.packings[RecurrenceOp::kWeights];
    const Dims& shape = request.outputs[0].shape;
    Dim rows = kPeepholeRows + shape[1] * (param_.gate_count() + kStateRows);
    if (!packing_) rows = rows + param_.gate_count() * shape[2];
    workspace_bytes_ = rows * ceil_div(shape[2], kEncodedLanes) * kEncodedLanes * kFloatBytes;
  }

  Dim workspace_bytes() const override { return workspace_bytes_; }

  void run(KernelContext& context) const override {
    const DeviceTensorND& weights = context.input(RecurrenceOp::kWeights);
    auto* const scratch = reinterpret_cast<float*>(context.workspace.data());
    if (packing_)
      return Recurrence(param_, context, GateWeights(*packing_, weights.ptr<float>()), scratch).run(threads_);
    const Packing packing = recurrence_packing(weights.shape());
    pack_gate_weights(weights, packing, scratch);
    const int64_t packed = packing.matrices * packing.channels * packing.padded(packing.columns);
    Recurrence(param_, context, GateWeights(packing, scratch), scratch + packed).run(threads_);
  }

 private:
  RecurrenceOp::Param param_;
  int threads_;
  std::optional<Packing> packing_;
  Dim workspace_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> make_recurrence_kernel(const KernelRequest& request) {
  const auto* const op = as<RecurrenceOp>(request.op);
  return op ? std::make_unique<RecurrenceKernel>(*op, request) : nullptr;
}

}  // namespace inlay::cpu
