#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

/// One direction of a recurrent layer, after the product of its inputs with their weights.
///
/// Inputs, of which all but the weights and the lengths are float32:
///   - that product plus the biases, (steps, batch, gates * hidden), with the gates in ONNX's order;
///   - the recurrent weights, (gates, hidden, hidden), float32 or halves, which multiply from the right;
///   - each initial state, (batch, hidden): the hidden one, and an LSTM's cell;
///   - with `has_vector`, an LSTM's peepholes (3 * hidden), or the bias (hidden) that a GRU's reset gate
///   scales;
///   - with `has_lengths`, the int32 number of steps of each sequence.
///
/// Outputs: the hidden state after each step, which is 0 past a sequence's end, and then each final state.
class RecurrenceOp final : public BuiltinOperator {
 public:
  enum class Cell : uint8_t { kSimple, kGru, kLstm };

  struct Activation {
    enum class Kind : uint8_t {
      kSigmoid,
      kTanh,
      kRelu,
      kAffine,
      kLeakyRelu,
      kThresholdedRelu,
      kScaledTanh,
      kHardSigmoid,
      kElu,
      kSoftsign,
      kSoftplus,
    };

    Kind kind = Kind::kTanh;
    float alpha = 0;
    float beta = 0;
  };

  struct Param {
    Cell cell = Cell::kSimple;
    /// ONNX's f, g and h, as far as the cell has them.
    std::vector<Activation> activations;
    bool reverse = false;
    /// Bounds the magnitude of each gate's sum.
    float clip = std::numeric_limits<float>::infinity();
    /// Whether an LSTM's forget gate is 1 less its input gate.
    bool couples_gates = false;
    /// A GRU with the vector applies its reset gate after the product, and one without it before.
    bool has_vector = false;
    bool has_lengths = false;

    int64_t gate_count() const { return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1; }
    size_t activation_count() const { return cell == Cell::kLstm ? 3 : cell == Cell::kGru ? 2 : 1; }
    size_t state_count() const { return cell == Cell::kLstm ? 2 : 1; }
    size_t vector_input() const { return kFirstState + state_count(); }
    size_t lengths_input() const { return vector_input() + (has_vector ? 1 : 0); }
  };

  static constexpr size_t kWeights = 1;
  static constexpr size_t kFirstState = 2;

  explicit RecurrenceOp(Param param) : param_(std::move(param)) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return "recurrence"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;

 private:
  Param param_;
};

}  // namespace inlay::opr
