#include <cmath>

#include "onnx/session_node.h"

namespace inlay::test {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// A bidirectional layer with all its operands, and ONNX's equations for it in float64.
struct Layer {
  std::string op;
  size_t hidden;
  size_t batch = 3;
  int type = kFloat;
  /// `input_forget` or `linear_before_reset`.
  bool variant = false;
  double clip = 100;

  static constexpr size_t kSteps = 4;
  static constexpr size_t kInputs = 5;
  size_t gates = op == "LSTM" ? 4 : op == "GRU" ? 3 : 1;
  Operand x = random_operand(type, {kSteps, batch, kInputs}, -16, 16, 1. / 16);
  Operand w = random_operand(type, {2, gates* hidden, kInputs}, -16, 16, 1. / 32);
  Operand r = random_operand(type, {2, gates* hidden, hidden}, -16, 16, 1. / 128);
  Operand b = random_operand(type, {2, 2 * gates* hidden}, -8, 8, 1. / 16);
  Operand lengths = batch == 1 ? Operand{kInt32, {1}, {3}} : random_operand(kInt32, {batch}, 0, kSteps);
  Operand h = random_operand(type, {2, batch, hidden}, -16, 16, 1. / 16);
  Operand c = random_operand(type, {2, batch, hidden}, -7, 7, 1. / 8);
  Operand p = random_operand(type, {2, 3 * hidden}, -8, 8, 1. / 16);

  std::vector<Operand> operands() const {
    if (op == "LSTM") return {x, w, r, b, lengths, h, c, p};
    return {x, w, r, b, lengths, h};
  }

  std::string fields() const {
    return string_attribute("direction", "bidirectional") +
           float_attribute("clip", static_cast<float>(clip)) +
           (variant ? int_attribute(op == "LSTM" ? "input_forget" : "linear_before_reset", 1) : "");
  }

  void step(size_t direction, const double* input, Reals& state, double* cell) const {
    const auto dot = [&](size_t gate, size_t unit, const Operand& weights, const double* values) {
      const size_t row = gate * hidden + unit;
      double sum = b.values[(2 * direction + (&weights == &r ? 1 : 0)) * gates * hidden + row];
      for (size_t k = 0; k < weights.shape[2]; ++k)
        sum += values[k] * weights.values[(direction * gates * hidden + row) * weights.shape[2] + k];
      return sum;
    };
    const Reals old = state;
    const auto sum = [&](size_t gate, size_t unit, double extra = 0) {
      return std::clamp(dot(gate, unit, w, input) + dot(gate, unit, r, old.data()) + extra, -clip, clip);
    };
    Reals reset = old;
    for (size_t j = 0; op == "GRU" && j < hidden; ++j) reset[j] *= sigmoid(sum(1, j));
    for (size_t j = 0; j < hidden; ++j) {
      if (op == "RNN") {
        state[j] = std::tanh(sum(0, j));
      } else if (op == "GRU") {
        const double past =
            variant ? sigmoid(sum(1, j)) * dot(2, j, r, old.data()) : dot(2, j, r, reset.data());
        state[j] = std::lerp(std::tanh(std::clamp(dot(2, j, w, input) + past, -clip, clip)), old[j],
                             sigmoid(sum(0, j)));
      } else {
        const auto gate = [&](size_t index) {
          return sigmoid(sum(index, j, p.values[(direction * 3 + index) * hidden + j] * cell[j]));
        };
        cell[j] = (variant ? 1 - gate(0) : gate(2)) * cell[j] + gate(0) * std::tanh(sum(3, j));
        state[j] = gate(1) * std::tanh(cell[j]);
      }
    }
  }

  /// Y, Y_h and Y_c.
  std::array<Operand, 3> results() const {
    std::array all{Operand{type, {kSteps, 2, batch, hidden}, Reals(kSteps * 2 * batch * hidden)}, h, c};
    for (size_t line = 0; line < 2 * batch; ++line) {
      const size_t row = line % batch;
      const auto length = static_cast<size_t>(lengths.values[row]);
      Reals state(h.values.data() + line * hidden, h.values.data() + (line + 1) * hidden);
      double* const cell = &all[2].values[line * hidden];
      for (size_t done = 0; done < length; ++done) {
        const size_t t = line < batch ? done : length - 1 - done;
        step(line / batch, &x.values[(t * batch + row) * kInputs], state, cell);
        std::ranges::copy(state, &all[0].values[(t * 2 * batch + line) * hidden]);
      }
      for (size_t j = 0; length == 0 && j < hidden; ++j) state[j] = cell[j] = 0;
      std::ranges::copy(state, &all[1].values[line * hidden]);
    }
    return all;
  }
};

class Recurrent : public SessionNodeTest {
 protected:
  /// With open dims, and an LSTM's three outputs.
  static std::string lstm_graph(const Layer& layer) {
    std::string graph = graph_input("x0", {"steps", "batch", "5"}, layer.type);
    Strings names{"x0"};
    for (const std::vector<Operand> operands = layer.operands(); names.size() < operands.size();) {
      names.push_back(fmt::format("x{}", names.size()));
      graph += initializer(names.back(), operands[names.size() - 1]);
    }
    return graph + graph_output("y0") + graph_output("y1") + graph_output("y2") +
           node("LSTM", names, {"y0", "y1", "y2"}, layer.fields());
  }

  static Operands quantized_operands(const Layer& layer) {
    const auto codes = [](const Operand& weights, double unit) {
      const auto [rows, depth] = std::pair(weights.shape[1], weights.shape[2]);
      Operand result{kUint8, {2, depth, rows}, weights.values};
      for (size_t i = 0; i < weights.values.size(); ++i)
        result.values[(i / (rows * depth) * depth + i % depth) * rows + i / depth % rows] =
            weights.values[i] / unit + 100;
      return result;
    };
    const size_t columns = 4 * layer.hidden;
    Operands operands = layer.operands();
    operands[1] = codes(layer.w, 1. / 32);
    operands[2] = codes(layer.r, 1. / 128);
    operands.insert(operands.end(), {{kFloat, {2}, Reals(2, 1. / 32)},
                                     {kUint8, {2}, Reals(2, 100)},
                                     {kFloat, {2, columns}, Reals(2 * columns, 1. / 128)},
                                     {kUint8, {2, columns}, Reals(2 * columns, 100)}});
    return operands;
  }
};

TEST_F(Recurrent, EachCellFollowsItsEquations) {
  for (const std::string op : {"RNN", "GRU", "LSTM"}) {
    // The sizes end in a narrow panel, a wide one, both, and a second group of panels.
    for (const size_t hidden : {5, 20, 40, 70}) {
      for (const size_t batch : {1, 9}) {
        SCOPED_TRACE(fmt::format("{} units, {} sequences", hidden, batch));
        const Layer layer{op,
                          hidden,
                          batch,
                          kFloat,
                          op != "RNN" && (hidden == 20 || hidden == 70),
                          hidden == 40 ? 0.5 : 100};
        expect_result(op, layer.operands(), layer.fields(), layer.results()[0], 1e-5);
      }
    }
  }
}

TEST_F(Recurrent, AppliesEachNamedActivation) {
  const std::pair<std::string, double (*)(double)> functions[] = {
      {"Relu", [](double x) { return std::max(x, 0.0); }},
      {"Sigmoid", sigmoid},
      {"Affine", [](double x) { return 0.5 * x + 0.25; }},
      {"LeakyRelu", [](double x) { return x < 0 ? 0.5 * x : x; }},
      {"ThresholdedRelu", [](double x) { return x > 0.5 ? x : 0; }},
      {"ScaledTanh", [](double x) { return 0.5 * std::tanh(0.25 * x); }},
      {"HardSigmoid", [](double x) { return std::clamp(0.5 * x + 0.25, 0.0, 1.0); }},
      {"Elu", [](double x) { return x < 0 ? 0.5 * std::expm1(x) : x; }},
      {"Softsign", [](double x) { return x / (1 + std::abs(x)); }},
      {"Softplus", [](double x) { return std::log1p(std::exp(x)); }}};
  const Operand x{kFloat, {1, 3, 1}, {-2, 0.25, 3}};
  const Operand ones{kFloat, {2, 1, 1}, {1, 1}};
  for (const auto& [name, function] : functions) {
    Operand expected{kFloat, {1, 2, 3, 1}};
    for (const double value : x.values) expected.values.push_back(std::tanh(value));
    for (const double value : x.values) expected.values.push_back(function(value));
    // Tanh takes no parameters, so the only ones go to the second direction.
    expect_result("RNN", {x, ones, ones},
                  string_attribute("direction", "bidirectional") +
                      "attribute { name: 'activations' type: STRINGS strings: ['Tanh', '" + name + "'] } " +
                      "attribute { name: 'activation_alpha' type: FLOATS floats: 0.5 } " +
                      "attribute { name: 'activation_beta' type: FLOATS floats: 0.25 } ",
                  expected, 1e-6);
  }
}

TEST_F(Recurrent, HoldsQuantizedWeightsOnlyAsCodes) {
  const Layer layer{"LSTM", 80, 1};
  Session session =
      compile(graph_of("DynamicQuantizeLSTM", quantized_operands(layer), kMicrosoft + layer.fields(), 1));
  EXPECT_LT(session.arena_bytes(), layer.r.values.size());
}

TEST_F(Recurrent, TakesHalves) {
  for (const size_t batch : {1, 3}) {
    const Layer layer{"GRU", 70, batch, kFloat16};
    expect_result("GRU", layer.operands(), layer.fields(), layer.results()[0], 1e-3);
  }
}

TEST_F(Recurrent, TakesQuantizedWeights) {
  for (const auto& [hidden, batch] : {std::pair<size_t, size_t>{80, 1}, {80, 3}, {7, 1}}) {
    const Layer layer{"LSTM", hidden, batch};
    expect_result("DynamicQuantizeLSTM", quantized_operands(layer), kMicrosoft + layer.fields(),
                  layer.results()[0], 1e-5);
  }
}

TEST_F(Recurrent, GivesItsFinalStatesWithTheSameBitsOnThreadsAndFromASavedPlan) {
  const Layer layer{"LSTM", 70, 50};
  const Feed feed{{"x0", layer.x.tensor()}};
  Session single = compile(lstm_graph(layer), {.threads = 1});
  Session bounded = compile(lstm_graph(layer), {.max_dims = {{"steps", 9}, {"batch", 60}}});
  Session loaded = reloaded(bounded, {.threads = 3});
  expect_same_bits(single, loaded, feed);
  const std::array expected = layer.results();
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(onnx::compare(loaded.output(fmt::format("y{}", i)), expected[i].tensor(), {.of_largest = 1e-5})
                  .mismatch,
              "");
  }
}

TEST_F(Recurrent, GivesTheSameBitsWithStreamedWeights) {
  const Layer layer{"LSTM", 200, 1};
  Session resident = compile(lstm_graph(layer), {.max_dims = {{"steps", 9}, {"batch", 1}}});
  // The least limit leaves room for one direction's recurrent weights, but not for both.
  size_t least = 0;
  try {
    reloaded(resident, {.threads = 1, .memory_limit = 1});
  } catch (const Error& refusal) {
    const std::string message = refusal.what();
    const std::string lead = "the least that will do is ";
    least = std::stoul(message.substr(message.find(lead) + lead.size()));
    EXPECT_NE(message.find("window for the weights of recurrence"), std::string::npos) << message;
  }
  Session streamed = reloaded(resident, {.threads = 1, .memory_limit = least});
  expect_same_bits(resident, streamed, {{"x0", layer.x.tensor()}});
}

TEST_F(Recurrent, BadOperandsAreNamed) {
  Layer layer{"LSTM", 2};
  expect_shape_refused("LSTM", layer.operands(), layer.fields(), 1, {2, 8, 4}, "(2, 8, 5)");
  expect_shape_refused("LSTM", layer.operands(), layer.fields(), 3, {2, 8}, "(2, 16)");
  expect_shape_refused("LSTM", layer.operands(), layer.fields(), 6, {2, 1, 2}, "(2, 3, 2)");
  expect_node_refused("LSTM", layer.operands(), layer.fields() + int_attribute("hidden_size", 3), {"its W"});
  expect_node_refused("GRU", Layer{"GRU", 2}.operands(), layer.fields() + int_attribute("input_forget", 1),
                      {"input_forget"});
  layer.lengths.values[2] = 5;
  Session session = compile(lstm_graph(layer));
  expect_error<InvalidArgument>([&] { run_on(session, {{"x0", layer.x.tensor()}}); },
                                {"sequence 2 has the length 5", "4 steps"});
}

TEST_F(Recurrent, ReverseSequenceLeavesWhatIsPastEachLength) {
  const Operand x{kInt32, {3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  expect_result("ReverseSequence", {x, {kInt64, {3}, {0, 2, 3}}}, "",
                {kInt32, {3, 3}, {1, 5, 9, 4, 2, 6, 7, 8, 3}});
  for (const double length : {-1, 4}) {
    Session session = compile(graph_of("ReverseSequence", {x, {kInt64, {3}, {1, 1, length}}}, "", 1));
    expect_error<InvalidArgument>([&] { run_on(session, {{"x0", x.tensor()}}); }, {"outside"});
  }
}

}  // namespace
}  // namespace inlay::test
