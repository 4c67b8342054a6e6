// ONNX Runtime's attention operators, against attention that is worked out one query at a time.

#include <cmath>
#include <functional>

#include "onnx/quantized_node.h"

namespace inlay::test {
namespace {

constexpr size_t kBatch = 2;
constexpr size_t kHeads = 4;
constexpr size_t kSize = 4;
constexpr size_t kWidth = kHeads * kSize;
constexpr double kHidden = -1e30;

Operand reals(const std::vector<size_t>& shape, int most = 8) {
  return random_operand(kFloat, shape, -8, most, 0.125);
}

/// (batch, length, heads * size) as (batch, heads, length, size).
Operand with_heads(const Operand& x) {
  const size_t length = x.shape[1];
  const size_t heads = x.shape[2] / kSize;
  Operand result{kFloat, {kBatch, heads, length, kSize}, x.values};
  for (size_t i = 0; i < x.values.size(); ++i) {
    const size_t head = i / kSize % heads;
    const size_t token = i / kSize / heads;
    result.values[((token / length * heads + head) * length + token % length) * kSize + i % kSize] =
        x.values[i];
  }
  return result;
}

/// Joins two tensors along an axis.
Operand joined(const Operand& a, const Operand& b, size_t axis) {
  Operand result{kFloat, a.shape};
  result.shape[axis] += b.shape[axis];
  size_t runs = 1;
  for (size_t i = 0; i < axis; ++i) runs *= a.shape[i];
  for (size_t run = 0; run < runs; ++run) {
    for (const Reals* part : {&a.values, &b.values}) {
      for (size_t i = 0; i < part->size() / runs; ++i)
        result.values.push_back((*part)[run * part->size() / runs + i]);
    }
  }
  return result;
}

struct Place {
  size_t sample;
  size_t head;
  size_t query;
  size_t key;
};

/// The operands have heads. `adjust` turns a scaled score into the softmax's input.
Operand reference(const Operand& q, const Operand& k, const Operand& v,
                  const std::function<double(double, const Place&)>& adjust, const Reals& sinks = {}) {
  const size_t queries = q.shape[2];
  const size_t keys = k.shape[2];
  Operand y{kFloat, {kBatch, queries, kWidth}};
  for (size_t row = 0; row < kBatch * queries * kHeads; ++row) {
    Place at{row / kHeads / queries, row % kHeads, row / kHeads % queries, 0};
    const size_t own = ((at.sample * kHeads + at.head) * queries + at.query) * kSize;
    const size_t shared = (at.sample * kHeads + at.head) / (kHeads / k.shape[1]) * keys * kSize;
    double total = sinks.empty() ? 0 : std::exp(sinks[at.head]);
    Reals sums(kSize);
    for (; at.key < keys; ++at.key) {
      double score = 0;
      for (size_t i = 0; i < kSize; ++i) score += q.values[own + i] * k.values[shared + at.key * kSize + i];
      const double weight = std::exp(adjust(score / std::sqrt(kSize), at));
      total += weight;
      for (size_t i = 0; i < kSize; ++i) sums[i] += weight * v.values[shared + at.key * kSize + i];
    }
    for (const double sum : sums) y.values.push_back(sum / total);
  }
  return y;
}

/// `x` has heads, and each sample's positions count up from its entry in `starts`.
Operand rotated(const Operand& x, const Operand& cos, const Operand& sin, const std::vector<size_t>& starts,
                bool interleaved) {
  Operand y = x;
  const size_t pairs = cos.shape[1];
  for (size_t row = 0; row < x.values.size() / kSize; ++row) {
    const size_t position = starts[row / x.shape[2] / x.shape[1]] + row % x.shape[2];
    for (size_t pair = 0; pair < pairs; ++pair) {
      const size_t a = row * kSize + (interleaved ? 2 * pair : pair);
      const size_t b = a + (interleaved ? 1 : pairs);
      const double c = cos.values[position * pairs + pair];
      const double s = sin.values[position * pairs + pair];
      y.values[a] = c * x.values[a] - s * x.values[b];
      y.values[b] = s * x.values[a] + c * x.values[b];
    }
  }
  return y;
}

/// Each sample's first `starts` rows of `past`, then its `rows`, then zeros.
Operand cache_of(const Operand& past, const Operand& rows, const std::vector<size_t>& starts,
                 size_t capacity) {
  Operand cache{kFloat, {kBatch, rows.shape[1], capacity, kSize}};
  for (size_t head = 0; head < kBatch * rows.shape[1]; ++head) {
    for (size_t i = 0; i < starts[head / rows.shape[1]] * kSize; ++i)
      cache.values.push_back(past.values[head * past.shape[2] * kSize + i]);
    for (size_t i = 0; i < rows.shape[2] * kSize; ++i)
      cache.values.push_back(rows.values[head * rows.shape[2] * kSize + i]);
    cache.values.resize((head + 1) * capacity * kSize);
  }
  return cache;
}

class FusedAttention : public QuantizedNodeTest {
 protected:
  /// The node's outputs after the first are "y1", "y2" and so on.
  void expect_outputs(const std::string& op, const Operands& operands, std::string fields,
                      const Operands& expected) {
    std::string outputs;
    for (size_t i = 1; i < expected.size(); ++i) {
      fields += "output: 'y" + std::to_string(i) + "' ";
      outputs += graph_output("y" + std::to_string(i));
    }
    for (const size_t first_constant : {operands.size(), size_t{1}}) {
      std::vector<HostTensorND> inputs;
      for (size_t i = 0; i < first_constant; ++i) {
        if (operands[i].type != 0) inputs.push_back(operands[i].tensor());
      }
      const auto results = load(graph_of(op, operands, fields, first_constant) + outputs).run(inputs);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_EQ(onnx::compare(results.at(i), expected[i].tensor(), {.of_largest = 1e-5}).mismatch, "")
            << "output " << i << " with constants from operand " << first_constant << " on, and " << fields;
      }
    }
  }

  static Operand integers(const std::vector<size_t>& shape, const Reals& values) {
    return {kInt32, shape, values};
  }

  const std::string heads_ = kMicrosoft + int_attribute("num_heads", kHeads);
  const std::string groups_ = heads_ + int_attribute("kv_num_heads", 2);
  const Operand q_ = reals({kBatch, 3, kWidth});
  const Operand k_ = reals({kBatch, 3, kWidth}, 7);
  const Operand v_ = reals({kBatch, 3, kWidth}, 6);
  const Operand cos_ = reals({9, 2});
  const Operand sin_ = reals({9, 2}, 7);
};

TEST_F(FusedAttention, MultiHeadTakesEachFormOfMask) {
  const auto expect_masked = [&](const Operand& mask, const std::function<bool(const Place&)>& allows) {
    const Operand y =
        reference(with_heads(q_), with_heads(k_), with_heads(v_),
                  [&](double score, const Place& at) { return allows(at) ? score : score - 2; });
    expect_outputs("MultiHeadAttention", {q_, k_, v_, {}, mask},
                   heads_ + float_attribute("mask_filter_value", -2), {y});
  };
  expect_masked(integers({2}, {3, 1}), [](const Place& at) { return at.sample == 0 || at.key == 0; });
  expect_masked(integers({4}, {3, 2, 2, 1}), [](const Place& at) { return at.key == 2 - at.sample; });
  expect_masked(integers({2, 3}, {0, 1, 1, 1, 0, 1}), [](const Place& at) { return at.key != at.sample; });
  const Operand each = random_operand(kInt32, {2, 3, 3}, 0, 1);
  expect_masked(each,
                [&](const Place& at) { return each.values[(at.sample * 3 + at.query) * 3 + at.key] != 0; });
}

TEST_F(FusedAttention, MultiHeadAppendsToItsPast) {
  const Operand past_key = reals({kBatch, kHeads, 2, kSize});
  const Operand past_value = reals({kBatch, kHeads, 2, kSize}, 7);
  const Operand bias = reals({1, kHeads, 3, 5});
  const Operand keys = joined(past_key, with_heads(k_), 2);
  const Operand values = joined(past_value, with_heads(v_), 2);
  const Operand y = reference(with_heads(q_), keys, values, [&](double score, const Place& at) {
    return at.key > at.query + 2 ? kHidden : score + bias.values[(at.head * 3 + at.query) * 5 + at.key];
  });
  expect_outputs("MultiHeadAttention", {q_, k_, v_, {}, {}, bias, past_key, past_value},
                 heads_ + int_attribute("unidirectional", 1), {y, keys, values});
}

TEST_F(FusedAttention, MultiHeadTakesPackedAndCachedOperands) {
  const Operand y = reference(with_heads(q_), with_heads(k_), with_heads(v_),
                              [](double score, const Place&) { return score; });
  const auto member = [](const Operand& x) {
    return Operand{kFloat, {kBatch, 3, kHeads, 1, kSize}, x.values};
  };
  const Operand pairs = joined(member(k_), member(v_), 3);
  expect_outputs("MultiHeadAttention", {q_, pairs}, heads_, {y});
  expect_outputs("MultiHeadAttention", {joined(member(q_), pairs, 3)}, heads_, {y});
  expect_outputs("MultiHeadAttention", {q_, with_heads(k_), with_heads(v_)}, heads_, {y});
}

TEST_F(FusedAttention, AttentionProjectsAndStacksItsPresent) {
  const Operand x = reals({kBatch, 3, 1});
  const Operand weights = reals({1, 3 * kWidth});
  const Operand bias = reals({3 * kWidth}, 7);
  const auto projection = [&](size_t part) {
    Operand flat = q_;
    for (size_t i = 0; i < flat.values.size(); ++i) {
      const size_t column = part * kWidth + i % kWidth;
      flat.values[i] = x.values[i / kWidth] * weights.values[column] + bias.values[column];
    }
    return with_heads(flat);
  };
  const Operand past_key = reals({kBatch, kHeads, 2, kSize});
  const Operand past_value = reals({kBatch, kHeads, 2, kSize}, 7);
  const Operand keys = joined(past_key, projection(1), 2);
  const Operand values = joined(past_value, projection(2), 2);
  const auto stacked = [](const Operand& a, const Operand& b) {
    return Operand{kFloat, {2, kBatch, kHeads, a.shape[2], kSize}, joined(a, b, 0).values};
  };
  const Operand y =
      reference(projection(0), keys, values, [](double score, const Place&) { return score / 2; });
  expect_outputs("Attention", {x, weights, bias, {}, stacked(past_key, past_value)},
                 heads_ + float_attribute("scale", 0.25), {y, stacked(keys, values)});
}

TEST_F(FusedAttention, GroupQueryFollowsEachSamplesOwnLength) {
  struct Case {
    size_t past;
    size_t count;
    std::vector<size_t> lengths;
    size_t capacity;
  };
  // A padded prompt, a step and a chunk that grow the cache, and a step in a buffer of fixed length.
  for (const Case& test : {Case{0, 7, {7, 4}, 7}, {5, 1, {6, 3}, 6}, {4, 2, {6, 5}, 6}, {8, 1, {5, 2}, 8}}) {
    SCOPED_TRACE(test.past);
    std::vector<size_t> starts;
    Reals last;
    for (const size_t length : test.lengths) {
      starts.push_back(length - std::min(length, test.count));
      last.push_back(static_cast<double>(length - 1));
    }
    const Operand q = reals({kBatch, test.count, kWidth});
    const Operand k = reals({kBatch, test.count, kWidth / 2}, 7);
    const Operand v = reals(k.shape, 6);
    const Operand past_key = reals({kBatch, 2, test.past, kSize});
    const Operand past_value = reals(past_key.shape, 7);
    const Operand keys =
        cache_of(past_key, rotated(with_heads(k), cos_, sin_, starts, false), starts, test.capacity);
    const Operand values = cache_of(past_value, with_heads(v), starts, test.capacity);
    const auto expected = [&](const Reals& sinks) {
      const auto adjust = [&](double score, const Place& at) {
        const size_t own = std::min(starts[at.sample] + at.query, test.lengths[at.sample] - 1);
        return at.key > own || at.key + 3 <= own ? kHidden : std::tanh(2 * score) / 2;
      };
      return Operands{
          reference(rotated(with_heads(q), cos_, sin_, starts, false), keys, values, adjust, sinks), keys,
          values};
    };
    const std::string fields = groups_ + int_attribute("do_rotary", 1) +
                               int_attribute("local_window_size", 3) + float_attribute("softcap", 0.5);
    Operands operands{q,    k,   v, past_key, past_value, integers({2}, last), integers({}, {last[0] + 1}),
                      cos_, sin_};
    expect_outputs("GroupQueryAttention", operands, fields, expected({}));

    const Operand sinks = reals({kHeads});
    operands[0] = joined(q, joined(k, v, 2), 2);
    operands[1] = operands[2] = {};
    operands.insert(operands.end(), {{}, {}, sinks});
    expect_outputs("GroupQueryAttention", operands, fields, expected(sinks.values));
  }
}

TEST_F(FusedAttention, RotaryEmbeddingTakesEveryPositionOrTheFirst) {
  const Operand x = with_heads(q_);
  expect_outputs("RotaryEmbedding", {x, {kInt64, {2, 3}, {1, 2, 3, 5, 6, 7}}, cos_, sin_},
                 kMicrosoft + int_attribute("interleaved", 1), {rotated(x, cos_, sin_, {1, 5}, true)});
  const Operand cos = reals({9, 1});
  const Operand sin = reals({9, 1}, 7);
  expect_outputs("RotaryEmbedding", {x, {kInt64, {1}, {4}}, cos, sin},
                 heads_ + int_attribute("rotary_embedding_dim", 2), {rotated(x, cos, sin, {4, 4}, false)});
}

TEST_F(FusedAttention, DecoderWithOpenDimsHoldsNeitherScoresNorACopyOfItsCache) {
  constexpr size_t kTokens = 256;
  const Strings cache{"1", "2", "past", "size"};
  LoadedModel model = load(
      graph_input("x", {"1", "new", "192"}) + graph_input("k", cache) + graph_input("v", cache) +
      graph_input("last", {"1"}, kInt32) + graph_input("mask", {"total"}) +
      node("Shape", {"mask"}, {"shape"}) + node("Cast", {"shape"}, {"total"}, int_attribute("to", kInt32)) +
      node("GroupQueryAttention", {"x", "", "", "k", "v", "last", "total"}, {"y", "k1", "v1"},
           kMicrosoft + int_attribute("num_heads", 8) + int_attribute("kv_num_heads", 2)) +
      graph_output("y") + graph_output("k1") + graph_output("v1"));
  model.options().max_dims = {{"new", 2}, {"past", kTokens}, {"total", kTokens}, {"size", 16}};
  const size_t bytes = model.compile().arena_bytes();
  // The arena holds the bools of the mask, and less than a quarter of what the scores would take.
  EXPECT_GE(bytes, 2 * kTokens);
  EXPECT_LT(bytes, 2 * kTokens * 8 * sizeof(float) / 4);
}

TEST_F(FusedAttention, RefusesLengthsAndPositionsOutsideTheirRange) {
  const Operand k = reals({kBatch, 3, kWidth / 2});
  const auto run = [&](const std::string& op, const Operands& operands, const std::string& fields) {
    load(graph_of(op, operands, fields, 1)).run({q_.tensor()});
  };
  for (const double last : {-1, 3}) {
    const Operands operands{q_, k, k, {}, {}, integers({2}, {2, last}), integers({}, {3})};
    expect_error<InvalidArgument>([&] { run("GroupQueryAttention", operands, groups_); },
                                  {"the cache allows 1 to 3"});
  }
  expect_error<InvalidArgument>(
      [&] { run("RotaryEmbedding", {q_, {kInt64, {1}, {-1}}, cos_, sin_}, kMicrosoft); },
      {"is outside axis 0"});
}

TEST_F(FusedAttention, RefusesWrongShapesAndLackingVariants) {
  const Operand k = reals({kBatch, 3, kWidth / 2});
  const Operands grouped{q_, k, k, {}, {}, integers({2}, {2, 2}), integers({}, {3})};
  expect_shape_refused("GroupQueryAttention", grouped, groups_, 1, {2, 3, 16}, "(2, 3, 8)");
  expect_shape_refused("GroupQueryAttention", grouped, groups_, 5, {3}, "(2) or (2, 1)");
  expect_shape_refused("MultiHeadAttention", {q_, k_, v_, {}, integers({2}, {1, 1})}, heads_, 4, {3},
                       "(2) or (4)");
  expect_node_refused("GroupQueryAttention", grouped, heads_ + int_attribute("kv_num_heads", 0),
                      {"kv_num_heads"});
  expect_node_refused<Unsupported>("GroupQueryAttention", grouped,
                                   groups_ + string_attribute("k_quant_type", "PER_TENSOR"),
                                   {"a quantised cache"});
  expect_node_refused<Unsupported>("Attention", {q_, reals({kWidth, 3 * kWidth})},
                                   heads_ + int_attribute("past_present_share_buffer", 1),
                                   {"past_present_share_buffer"});
}

}  // namespace
}  // namespace inlay::test
