// Recurrent layers. Each direction is one product for the inputs of all steps, and then a recurrence.

#include <numeric>
#include <utility>

#include "inlay/core/fail.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"
#include "lower/checked_inputs.h"
#include "lower/compose.h"
#include "lower/lowering.h"
#include "lower/quantized/operands.h"
#include "lower/recurrent_attributes.h"

namespace inlay::onnx {
namespace {

using opr::Dimshuffle;
using opr::RecurrenceOp;
using Cell = RecurrenceOp::Cell;

enum Input : uint8_t { kX, kW, kR, kB, kLengths, kInitialStates, kPeepholes = 7, kWScale, kRScale = 10 };

class Layer {
 public:
  /// `w` is (directions, gates * hidden, inputs), and `r` (directions, gates * hidden, hidden).
  Layer(NodeView& node, Cell cell, SymbolVar w, SymbolVar r, bool batch_first)
      : node_(node), directions_(recurrent_directions(node, cell)), w_(w), r_(r), batch_first_(batch_first) {
    const SymbolVar x = node.input(kX);
    if (x.dtype() == dtype::Float64()) throw Unsupported("float64 in a recurrent layer");
    if (!x.dtype().is_float() || x.rank() != 3 || r.rank() != 3)
      fail("its X and R must be floats of rank 3, not {} and {}", x.type().to_string(), r.type().to_string());
    x_ = in_layout(x);
    const Dim& given = r.type().shape[2];
    hidden_ =
        given.is_constant() ? node.get("hidden_size", given.value()) : node.require<int64_t>("hidden_size");
    if (hidden_ < 1 || hidden_ > INT32_MAX)
      NodeView::reject("hidden_size", fmt::format("cannot be {}", hidden_));
    gates_ = directions_[0].gate_count();
    w_ = checked(w, "W", {gates_ * hidden_, x.type().shape[2]});
    r_ = checked(r, "R", {gates_ * hidden_, hidden_});
  }

  Results lower() {
    // By output, each direction's part.
    std::vector<SymbolVarArray> parts(1 + directions_[0].state_count());
    for (size_t direction = 0; direction < directions_.size(); ++direction) {
      const SymbolVarArray outputs = lower_direction(static_cast<int64_t>(direction));
      parts[0].push_back(
          Dimshuffle::make(outputs[0], batch_first_ ? std::vector{1, 0, -1, 2} : std::vector{0, -1, 1, 2}));
      for (size_t i = 1; i < outputs.size(); ++i)
        parts[i].push_back(in_layout(Dimshuffle::make(outputs[i], {-1, 0, 1})));
    }
    SymbolVarArray results;
    for (const SymbolVarArray& both : parts) {
      const int axis = (results.empty() ? 1 : 0) + (batch_first_ ? 1 : 0);
      results.push_back(
          opr::TypeCvt::make(both.size() == 1 ? both[0] : opr::Concat::make(both, axis), x_.dtype()));
    }
    return results;
  }

 private:
  /// Between the node's order of the first two axes, and the one with the batch second.
  SymbolVar in_layout(SymbolVar var) const {
    return batch_first_ && var.rank() == 3 ? Dimshuffle::make(var, {1, 0, 2}) : var;
  }

  /// An operand with a part of this shape for each direction.
  SymbolVar checked(SymbolVar operand, std::string_view what, Dims shape) const {
    shape.insert(shape.begin(), directions_.size());
    expect_shape(operand, what, {shape});
    return operand;
  }

  SymbolVar of_direction(SymbolVar operand, int64_t direction) const {
    // The reshape makes the run check an open number of directions.
    if (!operand.type().shape[0].is_constant()) {
      const SymbolVar rest =
          opr::slice(operand.symshape(), node_.vector_of({1}), node_.vector_of({INT32_MAX}));
      operand = operand.reshape(opr::Concat::make({node_.vector_of({std::ssize(directions_)}), rest}, 0));
    }
    return opr::select(operand, 0, node_.vector_of({direction}));
  }

  /// The parts [first, end) of a vector, each as long as the hidden state.
  SymbolVar gates_of(SymbolVar vector, int64_t first, int64_t end) const {
    return opr::slice(vector, node_.vector_of({first * hidden_}), node_.vector_of({end * hidden_}));
  }

  SymbolVar zeros(SymbolVar shape) const {
    return opr::constant_of_shape(shape, scalar(node_.graph(), 0, dtype::Float32()));
  }

  SymbolVar initial_state(size_t index, int64_t direction) const {
    const SymbolVar given = node_.optional_input(kInitialStates + index);
    if (!given.node())
      return zeros(opr::Concat::make({opr::GetVarShape::make(x_, 1), node_.vector_of({hidden_})}, 0));
    const std::string_view what = index == 0 ? "initial_h" : "initial_c";
    return as_float32(
        of_direction(checked(in_layout(given), what, {x_.type().shape[1], hidden_}), direction));
  }

  SymbolVarArray lower_direction(int64_t direction) const {
    RecurrenceOp::Param param = directions_[static_cast<size_t>(direction)];
    SymbolVar sums = opr::float32_matmul(x_, Dimshuffle::make(of_direction(w_, direction), {1, 0}), false);
    SymbolVar vector = param.has_vector ? zeros(node_.vector_of({hidden_})) : SymbolVar();
    if (const SymbolVar b = node_.optional_input(kB); b.node()) {
      const SymbolVar both = as_float32(of_direction(checked(b, "B", {2 * gates_ * hidden_}), direction))
                                 .reshape({2 * gates_ * hidden_});
      SymbolVar recurrent = gates_of(both, gates_, 2 * gates_);
      if (param.has_vector) {
        // The reset gate scales the candidate's recurrent bias, so that one cannot be added to the others.
        const SymbolVar scaled = gates_of(recurrent, 2, 3);
        recurrent = opr::Concat::make({gates_of(recurrent, 0, 2), std::exchange(vector, scaled)}, 0);
      }
      sums = sums + (gates_of(both, 0, gates_) + recurrent);
    }
    if (param.cell == Cell::kLstm && node_.has_input(kPeepholes)) {
      param.has_vector = true;
      vector = as_float32(of_direction(checked(node_.input(kPeepholes), "P", {3 * hidden_}), direction));
    }
    const SymbolVar by_gate = of_direction(r_, direction).reshape({gates_, hidden_, hidden_});
    SymbolVarArray inputs{sums, Dimshuffle::make(by_gate, {0, 2, 1})};
    for (size_t state = 0; state < param.state_count(); ++state)
      inputs.push_back(initial_state(state, direction));
    if (param.has_vector) inputs.push_back(vector);
    param.has_lengths = node_.has_input(kLengths);
    if (param.has_lengths) inputs.push_back(node_.input(kLengths));
    return inlay::apply(std::make_shared<const RecurrenceOp>(param), inputs, node_.config());
  }

  NodeView& node_;
  std::vector<RecurrenceOp::Param> directions_;
  /// (steps, batch, inputs).
  SymbolVar x_;
  SymbolVar w_;
  SymbolVar r_;
  bool batch_first_;
  int64_t hidden_ = 0;
  int64_t gates_ = 0;
};

template <Cell kCell>
Results recurrent(NodeView& node) {
  node.expect_same_dtype({kX, kW, kR, kB, kInitialStates, kInitialStates + 1, kPeepholes});
  // It only said whether the node lists its first output.
  if (node.opset() < 7) node.ignore("output_sequence");
  const int layout = node.opset() >= 14 ? node.get("layout", 0) : 0;
  if (layout != 0 && layout != 1) NodeView::reject("layout", "must be 0 or 1");
  return Layer(node, kCell, node.input(kW), node.input(kR), layout == 1).lower();
}

/// Codes (directions, depth, gates * hidden) as float weights in LSTM's order. Constants keep their encoding.
SymbolVar dequantized_weights(NodeView& node, size_t index, size_t scale_index, std::string_view name) {
  const SymbolVar codes = codes_input(node, index);
  if (codes.rank() != 3) fail("its {} must have rank 3, but is {}", name, codes.type().to_string());
  const Dims& shape = codes.type().shape;
  const auto spread = [&](SymbolVar parameter, const std::string& what) {
    if (!parameter.node()) fail("its {} is missing", what);
    expect_shape(parameter, what, {Dims{shape[0]}, Dims{shape[0], shape[2]}});
    return Dimshuffle::make(parameter, {0, -1, parameter.rank() == 2 ? 1 : -1});
  };
  const std::string scale = fmt::format("scale of {}", name);
  const std::string zero = fmt::format("zero point of {}", name);
  const SymbolVar scales = spread(float_input(node, scale_index, scale), scale);
  const SymbolVar zeros = spread(zero_point_input(node, scale_index + 1, index, zero), zero);
  return Dimshuffle::make(opr::dequantize(codes, scales, zeros), {0, 2, 1});
}

Results dynamic_quantize_lstm(NodeView& node) {
  node.expect_same_dtype({kX, kB, kInitialStates, kInitialStates + 1, kPeepholes});
  const SymbolVar w = dequantized_weights(node, kW, kWScale, "W");
  return Layer(node, Cell::kLstm, w, dequantized_weights(node, kR, kRScale, "R"), false).lower();
}

Results reverse_sequence(NodeView& node) {
  const int batch_axis = node.get("batch_axis", 1);
  if ((batch_axis != 0 && batch_axis != 1) || node.get("time_axis", 0) != 1 - batch_axis)
    fail("its batch_axis and time_axis must be 0 and 1, in either order");
  const SymbolVar x = node.input(0);
  if (x.rank() < 2) fail("its input must have rank 2 at least, but is {}", x.type().to_string());
  if (node.input(1).dtype() != dtype::Int64())
    fail("its sequence_lens must be int64, not {}", node.input(1).dtype().name());
  expect_shape(node.input(1), "sequence_lens", {Dims{x.type().shape[static_cast<size_t>(batch_axis)]}});

  const SymbolVar lengths = Dimshuffle::make(node.input(1), {0, -1});
  const SymbolVar steps = opr::GetVarShape::make(x, 1 - batch_axis);
  const SymbolVar step = count_up(steps);
  const auto less = [](SymbolVar a, SymbolVar b) {
    return opr::Elemwise::make({a, b}, opr::Elemwise::Mode::LT);
  };
  // A negative length gets an index outside the axis, as one that is too long does.
  const SymbolVar unmoved = opr::where(less(lengths, lengths.make_scalar_dt(0)), steps, step);
  const SymbolVar source = opr::where(less(step, lengths), lengths - 1 - step, unmoved);

  std::vector<int> batch_first(x.rank());
  std::iota(batch_first.begin(), batch_first.end(), 0);
  std::swap(batch_first[0], batch_first[static_cast<size_t>(batch_axis)]);
  return Dimshuffle::make(opr::gather_nd(Dimshuffle::make(x, batch_first),
                                         Dimshuffle::make(source, {0, 1, -1}), 1, node.config()),
                          batch_first);
}

constexpr Lowering kLowerings[] = {
    {"GRU", 1, recurrent<Cell::kGru>},
    {"LSTM", 1, recurrent<Cell::kLstm>},
    {"RNN", 1, recurrent<Cell::kSimple>},
    {"ReverseSequence", 10, reverse_sequence},
    microsoft_lowering("DynamicQuantizeLSTM", dynamic_quantize_lstm),
};

}  // namespace

std::span<const Lowering> recurrent_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
