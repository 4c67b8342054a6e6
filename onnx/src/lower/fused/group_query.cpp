// GroupQueryAttention and RotaryEmbedding of the domain com.microsoft.
//
// A sample's new keys follow its own past, which may be shorter than the cache:
//
//   present   | past | new | zeros |
//             0    start  length   capacity        length = seqlens_k + 1
//
// The lengths are data, so they decide only what is written where and what is masked, and no shape.

#include "inlay/core/fail.h"
#include "inlay/opr/attention.h"
#include "inlay/opr/attention_parts.h"
#include "inlay/opr/cache_write_op.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/control_op.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/pad.h"
#include "inlay/opr/views.h"
#include "lower/checked_inputs.h"
#include "lower/compose.h"
#include "lower/fused/attend.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using Mode = opr::Elemwise::Mode;
using opr::Dimshuffle;
using opr::Elemwise;

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths
};

/// As an expression where it has one, so that all layers share their positions, rotations and masks.
SymbolVar common_extent(SymbolVar x, int axis) {
  const Dim& extent = x.type().shape[axis];
  return extent.is_constant() || extent.is_unknown() ? extent_of(x, axis)
                                                     : opr::integers(x.graph(), {extent});
}

void refuse_variants(NodeView& node) {
  constexpr std::string_view kQuantised = "a quantised cache";
  for (const char* attribute : {"k_quant_type", "v_quant_type"}) {
    if (node.get<std::string>(attribute, "NONE") != "NONE") fail<Unsupported>("{}", kQuantised);
  }
  for (const size_t input : {kKeyScale, kValueScale}) refuse_input(node, input, kQuantised);
  for (const size_t input : {kQueryNorm, kKeyNorm}) refuse_input(node, input, "norms of queries and keys");
  refuse_input(node, kQueryLengths, "query_seqlens");
  if (node.get("sliding_window_cache", false)) fail<Unsupported>("sliding_window_cache");
  if (node.wants_output(3)) fail<Unsupported>("output_qk");
  for (const char* attribute :
       {"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon", "qk_output"})
    node.ignore(attribute);
}

Heads new_heads(NodeView& node) {
  const int64_t heads = require_count(node, "num_heads");
  const int64_t groups = require_count(node, "kv_num_heads");
  float_input(node, kQuery, "query");
  Heads flat{input_of_rank(node, kQuery, "query", 3)};
  if (node.has_input(kKey) || node.has_input(kValue)) {
    flat.key = input_of_rank(node, kKey, "key", 3);
    flat.value = input_of_rank(node, kValue, "value", 3);
    const Dims& query = flat.query.type().shape;
    const Dims expected{query[0], query[1], floor_div(query[2], heads) * groups};
    expect_shape(flat.key, "key", {expected});
    expect_shape(flat.value, "value", {expected});
  } else {
    const SymbolVar size = extent_of(flat.query, 2) / (heads + 2 * groups);
    flat = split_projection(flat.query, size * heads, size * groups, size * groups);
  }
  return {opr::split_heads("attention", flat.query, heads), opr::split_heads("attention", flat.key, groups),
          opr::split_heads("attention", flat.value, groups)};
}

// `x` has heads. Its leading `size` features are rotated, or all if that is 0.
SymbolVar rotate(SymbolVar x, SymbolVar cos, SymbolVar sin, SymbolVar positions, int64_t size,
                 bool interleaved) {
  const opr::RotaryEmbedding::Param param{.rotated_size = x.type().shape[3] == size ? 0 : size,
                                          .interleaved = interleaved};
  return opr::RotaryEmbedding::make(x, cos, sin, positions, param);
}

// Of a first prompt's positions only the very first counts, and starts a run in every sample.
SymbolVar given_positions(NodeView& node, SymbolVar query, SymbolVar total) {
  const SymbolVar given = integer_input(node, kPositions, "position_ids");
  expect_shape(given, "position_ids", {{query.type().shape[0], query.type().shape[2]}});
  const SymbolVar count = extent_of(query, 2);
  const SymbolVar first = opr::slice(given, node.vector_of({0, 0}), node.vector_of({1, 1}));
  return opr::where(Elemwise::make({count, total}, Mode::EQ), first + count_up(count), as_int64(given));
}

void rotate_heads(NodeView& node, Heads& heads, SymbolVar positions, SymbolVar total) {
  const bool interleaved = node.get("rotary_interleaved", false);
  if (!node.get("do_rotary", false)) {
    for (const size_t input : {kCos, kSin, kPositions}) node.optional_input(input);
    return;
  }
  const SymbolVar cos = input_of_rank(node, kCos, "cos_cache", 2);
  const SymbolVar sin = input_of_rank(node, kSin, "sin_cache", 2);
  if (node.has_input(kPositions))
    positions = without_wrapping(given_positions(node, heads.query, total), cos);
  const Dim pairs = cos.type().shape[1];
  for (SymbolVar* x : {&heads.query, &heads.key})
    *x = rotate(*x, cos, sin, positions, pairs.is_constant() ? 2 * pairs.value() : 0, interleaved);
}

// The cache grows until it has `total` positions, by `rows` at most. So a buffer that is long enough keeps
// its length.
SymbolVar extended_cache(NodeView& node, size_t past_input, SymbolVar rows, SymbolVar lengths,
                         SymbolVar total) {
  const SymbolVar count = extent_of(rows, 2);
  SymbolVar cache = rows;
  if (node.has_input(kPastKey) || node.has_input(kPastValue)) {
    const SymbolVar past = input_of_rank(node, past_input, "past", 4);
    const SymbolVar growth = total.node() ? opr::min(opr::relu(total - extent_of(past, 2)), count) : count;
    const SymbolVar room =
        zeros_like(rows, {extent_of(rows, 0), extent_of(rows, 1), growth, extent_of(rows, 3)});
    cache = opr::Concat::make({past, room}, opr::CacheWriteOp::kPositionAxis);
  }
  return opr::make_var<opr::CacheWriteOp>({cache, rows, lengths}, {});
}

// As (batch, 1, queries or 1, keys).
SymbolVar visible_keys(NodeView& node, SymbolVar positions, SymbolVar lengths, SymbolVar capacity) {
  const int64_t window = node.get<int64_t>("local_window_size", -1);
  const bool is_causal = node.get("causal", true);
  if (window < -1 || window == 0 || (window > 0 && !is_causal))
    NodeView::reject("local_window_size", "must be -1, or positive in a causal attention");
  const SymbolVar keys = count_up(capacity);
  // A query in a prompt's padding sees what the last real one does.
  SymbolVar last = Dimshuffle::make(lengths, {0, -1, -1, -1}) - 1;
  if (is_causal) last = opr::min(last, Dimshuffle::make(positions, {0, -1, 1, -1}));
  const SymbolVar visible = Elemwise::make({keys, last}, Mode::LEQ);
  if (window < 0) return visible;
  return Elemwise::make({visible, Elemwise::make({last - window, keys}, Mode::LT)}, Mode::AND);
}

// A sink adds to the softmax's denominator alone, as does a key of zeros with a value of zeros and that bias.
void add_sinks(NodeView& node, Heads& heads, Scoring& scoring) {
  const bool is_smooth = node.get("smooth_softmax", false);
  if (!is_smooth && !node.has_input(kSinks)) return;
  const auto with_first = [](SymbolVar x, size_t axis, int value) {
    opr::Padding::Param param{.front = Integers(axis + 1), .value = value};
    param.front[axis] = 1;
    return opr::Padding::make(x, param);
  };
  for (SymbolVar& bias : scoring.biases) bias = with_first(bias, 3, 0);
  if (node.has_input(kSinks)) {
    expect_shape(node.input(kSinks), "head_sink", {{heads.query.type().shape[1]}});
    const SymbolVar sinks = Dimshuffle::make(node.input(kSinks), {-1, 0, -1, -1});
    const SymbolVar others = zeros_like(
        sinks, {node.vector_of({1}), extent_of(sinks, 1), node.vector_of({1}), extent_of(heads.key, 2)});
    scoring.biases.push_back(opr::Concat::make({sinks, others}, 3));
  }
  scoring.visible = with_first(scoring.visible, 3, 1);
  heads.key = with_first(heads.key, 2, 0);
  heads.value = with_first(heads.value, 2, 0);
}

Results group_query_attention(NodeView& node) {
  refuse_variants(node);
  node.expect_same_dtype({kQuery, kKey, kValue, kPastKey, kPastValue, kCos, kSin, kBias, kSinks});
  Heads heads = new_heads(node);
  const Dim batch = heads.query.type().shape[0];
  const SymbolVar last_positions = integer_input(node, kLastPositions, "seqlens_k");
  expect_shape(last_positions, "seqlens_k", {{batch}, {batch, 1}});
  const SymbolVar lengths = as_int64(last_positions).flatten() + 1;
  const SymbolVar given_total = integer_input(node, kTotalLength, "total_sequence_length");
  expect_shape(given_total, "total_sequence_length", {{}, {1}});
  const SymbolVar total = as_int64(given_total).reshape({1});
  const bool is_total_known = total.type().has_known_value();

  const SymbolVar count = common_extent(heads.query, 2);
  const SymbolVar positions = Dimshuffle::make(opr::relu(lengths - count), {0, -1}) + count_up(count);
  rotate_heads(node, heads, positions, total);
  heads.key = extended_cache(node, kPastKey, heads.key, lengths, is_total_known ? total : SymbolVar());
  heads.value = extended_cache(node, kPastValue, heads.value, lengths, is_total_known ? total : SymbolVar());
  const auto present = [&](SymbolVar cache) {
    if (is_total_known || !node.has_input(kPastKey)) return cache;
    // Only these results take their shape from data. The attention has room for all the new keys.
    const SymbolVar length =
        opr::min(opr::max(total, extent_of(node.input(kPastKey), 2)), extent_of(cache, 2));
    return opr::make_var<opr::PrefixOp>({cache, length}, {}, opr::CacheWriteOp::kPositionAxis);
  };
  const SymbolVar present_key = present(heads.key);
  const SymbolVar present_value = present(heads.value);

  const SymbolVar capacity = common_extent(heads.key, 2);
  Scoring scoring{.scale = node.get("scale", 0.0F),
                  .softcap = node.get("softcap", 0.0F),
                  .visible = visible_keys(node, positions, lengths, capacity)};
  if (node.has_input(kBias)) {
    // The bias ends with the longest sequence, which may be shorter than the cache.
    const SymbolVar bias = attention_bias(node, kBias, heads.query);
    const SymbolVar pads = opr::Concat::make({node.vector_of({0}), capacity - extent_of(bias, 3)}, 0);
    scoring.biases.push_back(
        opr::Padding::make(bias, pads, opr::Padding::Mode::CONSTANT, {}, node.vector_of({3})));
  }
  add_sinks(node, heads, scoring);
  return {attend(heads, scoring, node.config()).output, present_key, present_value};
}

Results rotary_embedding(NodeView& node) {
  if (node.get("scale", 1.0F) != 1) fail<Unsupported>("a scale other than 1");
  // It only lifts ONNX Runtime's demand that the tables be as long as the input.
  node.ignore("is_packed_batching");
  node.expect_same_dtype({0, 2, 3});
  const SymbolVar input = float_input(node, 0, "input");
  const SymbolVar cos = input_of_rank(node, 2, "cos_cache", 2);
  const int64_t size = node.get("rotary_embedding_dim", 0);
  const int64_t heads = node.get("num_heads", 0);
  if (size < 0) NodeView::reject("rotary_embedding_dim", "cannot be negative");
  SymbolVar x;
  if (input.rank() == 3 && heads == 0 && size == 0) {
    // The tables tell the size of a head.
    const SymbolVar width = 2 * extent_of(cos, 1);
    const SymbolVarArray shape{extent_of(input, 0), extent_of(input, 1), extent_of(input, 2) / width, width};
    x = Dimshuffle::make(input.reshape(opr::Concat::make(shape, 0)), {0, 2, 1, 3});
  } else {
    x = opr::split_heads("rotary_embedding", input, heads);
  }
  SymbolVar positions = integer_input(node, 1, "position_ids");
  expect_shape(positions, "position_ids", {{x.type().shape[0], x.type().shape[2]}, {1}, {}});
  // A single position is the first of a run.
  if (positions.rank() < 2) positions = positions.reshape({1, 1}) + count_up(extent_of(x, 2));
  positions = without_wrapping(positions, cos);
  const SymbolVar rotated =
      rotate(x, cos, input_of_rank(node, 3, "sin_cache", 2), positions, size, node.get("interleaved", false));
  return input.rank() == 4 ? rotated : opr::merge_heads(rotated);
}

constexpr Lowering kLowerings[] = {
    microsoft_lowering("GroupQueryAttention", group_query_attention),
    microsoft_lowering("RotaryEmbedding", rotary_embedding),
};

}  // namespace

std::span<const Lowering> group_query_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
