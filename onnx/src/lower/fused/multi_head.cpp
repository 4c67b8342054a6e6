// Attention and MultiHeadAttention of the domain com.microsoft, whose cache grows by all the new keys.

#include <limits>

#include "inlay/core/fail.h"
#include "inlay/opr/attention_parts.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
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

// `bounds` has the end of each sample's keys, and may go on with their starts.
SymbolVar keys_within(NodeView& node, SymbolVar bounds, SymbolVar key) {
  const Dim samples = key.type().shape[0];
  const Dim given = bounds.type().shape[0];
  if (given == 3 * samples + 2) fail<Unsupported>("a mask of cumulative lengths");
  expect_shape(bounds, "mask", {{samples}, {2 * samples}});
  const SymbolVar batch = extent_of(key, 0);
  const SymbolVar keys = count_up(extent_of(key, 2));
  const auto column = [](SymbolVar vector) { return Dimshuffle::make(vector, {0, -1, -1, -1}); };
  if (given == samples) return Elemwise::make({keys, column(bounds)}, Mode::LT);
  // Open extents may give either form. The reshape and the count of zeros refuse any other length.
  const SymbolVar rows = bounds.reshape(opr::Concat::make({node.vector_of({-1}), batch}, 0));
  const SymbolVar both = opr::Concat::make({rows, zeros_like(rows, {2 - extent_of(rows, 0), batch})}, 0);
  const auto bound = [&](int64_t row) { return column(opr::select(both, 0, node.vector_of({row}))); };
  return Elemwise::make(
      {Elemwise::make({keys, bound(0)}, Mode::LT), Elemwise::make({bound(1), keys}, Mode::LEQ)}, Mode::AND);
}

// Bools that broadcast to (batch, 1, queries, keys).
SymbolVar unmasked_keys(NodeView& node, size_t index, const Heads& heads) {
  const SymbolVar mask = integer_input(node, index, "mask");
  if (mask.rank() == 1) return keys_within(node, mask, heads.key);
  if (mask.rank() == 4) fail<Unsupported>("a mask of rank 4");
  const Dims& query = heads.query.type().shape;
  const Dim& keys = heads.key.type().shape[2];
  expect_shape(mask, "mask", {{query[0], keys}, {query[0], query[2], keys}, {query[0], 1}, {1, 1}});
  const SymbolVar allowed = Elemwise::make({mask.make_scalar_dt(0), mask}, Mode::LT);
  return mask.rank() == 2 ? Dimshuffle::make(allowed, {0, -1, -1, 1})
                          : Dimshuffle::make(allowed, {0, -1, 1, 2});
}

// The inputs and attributes that the two operators share. `heads` includes the past, if there is one.
Attended attend_masked(NodeView& node, const Heads& heads, size_t mask_input, SymbolVar past_length) {
  constexpr size_t kBiasInput = 5;
  Scoring scoring{.scale = node.get("scale", 0.0F)};
  if (node.has_input(kBiasInput)) scoring.biases.push_back(attention_bias(node, kBiasInput, heads.query));
  const float penalty = node.get("mask_filter_value", -10000.0F);
  if (node.has_input(mask_input)) {
    scoring.biases.push_back(opr::where(unmasked_keys(node, mask_input, heads),
                                        scalar(node.graph(), 0, dtype::Float32()),
                                        scalar(node.graph(), penalty, dtype::Float32())));
  }
  if (node.get("unidirectional", false)) {
    const SymbolVar count = extent_of(heads.query, 2);
    const SymbolVar keys = extent_of(heads.key, 2);
    const SymbolVar own = count_up(count);
    // The last query sees all keys, also where more keys than queries are new.
    const SymbolVar last =
        opr::where(Elemwise::make({own, count - 1}, Mode::EQ), keys, plus_optional(own, past_length));
    scoring.visible = Elemwise::make({count_up(keys), Dimshuffle::make(last, {0, -1})}, Mode::LEQ);
    // A later key ties with one whose mask is the lowest float, which decides the results at left padding.
    scoring.hidden = std::numeric_limits<float>::lowest();
  }
  return attend(heads, scoring, node.config());
}

Heads with_heads(const Heads& flat, int64_t count) {
  const auto split = [&](SymbolVar x) { return opr::split_heads("attention", x, count); };
  Heads heads{split(flat.query), split(flat.key), split(flat.value)};
  const Dims& query = heads.query.type().shape;
  const Dim& keys = heads.key.type().shape[2];
  expect_shape(heads.key, "key, split into heads,", {{query[0], count, keys, query[3]}});
  expect_shape(heads.value, "value, split into heads,",
               {{query[0], count, keys, heads.value.type().shape[3]}});
  return heads;
}

Heads projected(NodeView& node) {
  float_input(node, 0, "input");
  const SymbolVar product =
      opr::matmul(input_of_rank(node, 0, "input", 3), input_of_rank(node, 1, "weights", 2));
  const SymbolVar packed = plus_optional(product, feature_vector(node, 2, "bias", product));
  const Integers widths = node.get<Integers>("qkv_hidden_sizes", {});
  if (widths.empty()) {
    const SymbolVar third = extent_of(packed, 2) / 3;
    return split_projection(packed, third, third, third);
  }
  if (widths.size() != 3) NodeView::reject("qkv_hidden_sizes", "must have three entries");
  return split_projection(packed, node.vector_of({widths[0]}), node.vector_of({widths[1]}),
                          node.vector_of({widths[2]}));
}

Results attention(NodeView& node) {
  if (node.get("past_present_share_buffer", false)) fail<Unsupported>("past_present_share_buffer");
  if (node.get("do_rotary", false)) fail<Unsupported>("do_rotary");
  node.ignore("rotary_embedding_dim");
  // It counts only with a shared buffer.
  node.optional_input(6);
  node.expect_same_dtype({0, 1, 2, 4, 5});
  Heads heads = with_heads(projected(node), require_count(node, "num_heads"));
  if (!node.has_input(4) && !node.wants_output(1)) return attend_masked(node, heads, 3, {}).output;

  const auto stacked = [](SymbolVar x) { return Dimshuffle::make(x, {-1, 0, 1, 2, 3}); };
  SymbolVar present = opr::Concat::make({stacked(heads.key), stacked(heads.value)}, 0);
  SymbolVar past_length;
  if (node.has_input(4)) {
    const SymbolVar past = input_of_rank(node, 4, "past", 5);
    past_length = extent_of(past, 3);
    present = opr::Concat::make({past, present}, 3);
  }
  heads.key = opr::select(present, 0, node.vector_of({0}));
  heads.value = opr::select(present, 0, node.vector_of({1}));
  return {attend_masked(node, heads, 3, past_length).output, present};
}

// One of the operands in (batch, length, heads, operands, head size), as (batch, length, heads * head size).
SymbolVar unpacked(NodeView& node, SymbolVar packed, int64_t operand, int64_t operands) {
  const Dims& shape = packed.type().shape;
  expect_shape(packed, "packed input",
               {{shape[0], shape[1], require_count(node, "num_heads"), operands, shape[4]}});
  return opr::merge_heads(Dimshuffle::make(opr::select(packed, 3, node.vector_of({operand})), {0, 2, 1, 3}));
}

Heads given_operands(NodeView& node) {
  const SymbolVar first = float_input(node, 0, "query");
  if (first.rank() == 5)
    return {unpacked(node, first, 0, 3), unpacked(node, first, 1, 3), unpacked(node, first, 2, 3)};
  const SymbolVar query = input_of_rank(node, 0, "query", 3);
  const SymbolVar key = node.input(1);
  if (key.rank() == 5) return {query, unpacked(node, key, 0, 2), unpacked(node, key, 1, 2)};
  if (key.rank() != 3 && key.rank() != 4)
    fail("its key must have rank 3 to 5, but is {}", key.type().to_string());
  return {query, key, input_of_rank(node, 2, "value", key.rank())};
}

// Keys and values that already have heads come from a cache, and so have their bias.
Heads with_bias(NodeView& node, const Heads& flat) {
  if (!node.has_input(3)) return flat;
  const SymbolVar bias = input_of_rank(node, 3, "bias", 1);
  const bool is_cached = flat.key.rank() == 4;
  const SymbolVar width = extent_of(flat.query, 2);
  const SymbolVar value_width =
      is_cached ? extent_of(flat.value, 1) * extent_of(flat.value, 3) : extent_of(flat.value, 2);
  const Heads parts = split_projection(bias, width, width, value_width);
  if (is_cached) return {flat.query + parts.query, flat.key, flat.value};
  return {flat.query + parts.query, flat.key + parts.key, flat.value + parts.value};
}

Results multi_head_attention(NodeView& node) {
  refuse_input(node, 8, "a shared buffer with past_sequence_length");
  refuse_input(node, 9, "cache_indirection");
  node.expect_same_dtype({0, 1, 2, 3, 5, 6, 7});
  Heads heads = with_heads(with_bias(node, given_operands(node)), require_count(node, "num_heads"));
  SymbolVar past_length;
  if (node.has_input(6) || node.has_input(7)) {
    const SymbolVar past_key = input_of_rank(node, 6, "past_key", 4);
    past_length = extent_of(past_key, 2);
    heads.key = opr::Concat::make({past_key, heads.key}, 2);
    heads.value = opr::Concat::make({input_of_rank(node, 7, "past_value", 4), heads.value}, 2);
  }
  const Attended result = attend_masked(node, heads, 4, past_length);
  return {result.output, heads.key, heads.value, result.scores};
}

constexpr Lowering kLowerings[] = {
    microsoft_lowering("Attention", attention),
    microsoft_lowering("MultiHeadAttention", multi_head_attention),
};

}  // namespace

std::span<const Lowering> multi_head_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
