#include "inlay/opr/attention.h"

#include <cmath>
#include <limits>

#include "compose.h"
#include "inlay/core/fail.h"
#include "inlay/opr/attention_parts.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/io.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/pad.h"
#include "inlay/opr/rearrange.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/views.h"

namespace inlay::opr {

SymbolVar split_heads(std::string_view op, SymbolVar input, int64_t heads) {
  expect_rank(op, "an operand with heads", input, 3, 4);
  expect_float(op, input);
  if (input.rank() == 4) return input;
  const Dim& width = input.type().shape[2];
  if (heads < 1 || (width.is_constant() && width.value() % heads != 0)) {
    fail("{}: {} cannot be split into {} heads", op, input.type().to_string(), heads);
  }
  const SymbolVarArray shape{extent(input, 0), extent(input, 1), integer(input, heads),
                             extent(input, 2) / heads};
  return Dimshuffle::make(reshape_to(input, shape), {0, 2, 1, 3});
}

SymbolVar merge_heads(SymbolVar x) {
  return reshape_to(Dimshuffle::make(x, {0, 2, 1, 3}),
                    {extent(x, 0), extent(x, 2), extent(x, 1) * extent(x, 3)});
}

SymbolVar grouped_product(SymbolVar a, SymbolVar shared, const OperatorNodeConfig& config) {
  const Dim& heads = a.type().shape[1];
  const Dim& groups = shared.type().shape[1];
  if (heads == groups) return matmul(a, shared, config);
  if (groups == 0 || (heads.is_constant() && groups.is_constant() && heads.value() % groups.value() != 0)) {
    fail("attention: {} query heads cannot share {} others", heads.to_string(), groups.to_string());
  }
  const SymbolVarArray grouped{extent(a, 0), extent(shared, 1), extent(a, 1) / extent(shared, 1),
                               extent(a, 2), extent(a, 3)};
  const SymbolVar product =
      matmul(reshape_to(a, grouped), Dimshuffle::make(shared, {0, 1, -1, 2, 3}), config);
  return reshape_to(product, {extent(product, 0), extent(a, 1), extent(a, 2), extent(shared, 3)});
}

namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

SymbolVar in_form_of(SymbolVar original, SymbolVar x) { return original.rank() == 4 ? x : merge_heads(x); }

SymbolVar scaled_scores(SymbolVar query, SymbolVar key, std::optional<float> scale,
                        const OperatorNodeConfig& config) {
  const SymbolVar factor =
      scale ? query.make_scalar_dt(*scale) : 1 / sqrt(TypeCvt::make(extent(query, 3), query.dtype()));
  return grouped_product(query * factor, Dimshuffle::make(key, {0, 1, 3, 2}), config);
}

// A dtype that is no narrower than the queries' own asks for no extra rounding.
DType softmax_dtype(const Attention::Param& param, DType query) {
  const DType asked = param.softmax_dtype.value_or(query);
  return asked == query ? working_dtype(query) : asked;
}

// Which keys each query may see for their positions alone; an empty handle if all.
SymbolVar visible_keys(const Attention::Inputs& inputs, const Attention::Param& param, SymbolVar scores) {
  const SymbolVar keys = positions(extent(scores, 3));
  SymbolVar own = positions(extent(scores, 2), 1);
  SymbolVar visible;
  const auto limit = [&](SymbolVar condition) {
    visible = visible.node() ? Elemwise::make({visible, condition}, Elemwise::Mode::AND) : condition;
  };
  if (inputs.past_key.node()) own = own + extent(inputs.past_key, 2);
  if (inputs.key_lengths.node()) {
    expect_rank("attention", "the key lengths", inputs.key_lengths, 1, 1);
    const SymbolVar lengths = with_trailing_axes(inputs.key_lengths, 3);
    own = own + (lengths - extent(scores, 2));
    limit(less(keys, lengths));
  }
  if (param.is_causal) limit(is_at_most(keys, own));
  if (param.left_window >= 0) limit(is_at_most(own - keys, integer(scores, param.left_window)));
  if (param.right_window >= 0) limit(is_at_most(keys - own, integer(scores, param.right_window)));
  return visible;
}

SymbolVar mask_as_bias(SymbolVar mask, SymbolVar scores) {
  expect_rank("attention", "the mask", mask, 1, 4);
  const SymbolVar hidden = scores.make_scalar_dt(kHidden);
  const SymbolVar bias = mask.dtype() == dtype::Bool() ? where(mask, scores.make_scalar_dt(0), hidden)
                                                       : TypeCvt::make(mask, scores.dtype());
  const SymbolVar missing = max(extent(scores, 3) - extent(mask, -1), integer(mask, 0));
  return Padding::make(bias, Concat::make({integer(mask, 0), missing}, 0), Padding::Mode::CONSTANT, hidden,
                       integer(mask, -1));
}

// What is added to the scores; an empty handle if nothing.
SymbolVar score_bias(const Attention::Inputs& inputs, const Attention::Param& param, SymbolVar scores) {
  const SymbolVar visible = visible_keys(inputs, param, scores);
  const SymbolVar given = inputs.mask.node() ? mask_as_bias(inputs.mask, scores) : SymbolVar();
  if (!visible.node()) return given;
  return where(visible, given.node() ? given : scores.make_scalar_dt(0), scores.make_scalar_dt(kHidden));
}

void check_attention(const Attention::Inputs& inputs, const Attention::Param& param) {
  if (!inputs.past_key.node() != !inputs.past_value.node())
    fail("attention: past keys and values go together");
  if (inputs.past_key.node() && inputs.key_lengths.node()) {
    fail("attention: it takes either past keys or key lengths");
  }
  if (param.left_window < -1 || param.right_window < -1) fail("attention: a window must be at least -1");
}

SymbolVar after_past(SymbolVar past, SymbolVar current) {
  return past.node() ? Concat::make({past, current}, 2) : current;
}

// As (batch, 1, length, pair).
SymbolVar angles(SymbolVar table, SymbolVar positions) {
  const size_t rank = positions.node() ? 2 : 3;
  expect_rank("rotary_embedding", "each of cos and sin", table, rank, rank);
  if (positions.node()) expect_rank("rotary_embedding", "the positions", positions, 2, 2);
  return Dimshuffle::make(positions.node() ? gather(table, positions, 0) : table, {0, -1, 1, 2});
}

}  // namespace

Attention::Result Attention::make(const Inputs& inputs, const Param& param,
                                  const OperatorNodeConfig& config) {
  check_attention(inputs, param);
  // Scores easily overflow float16, and the softmax magnifies their rounding.
  const SymbolVar query = widened(split_heads("attention", inputs.query, param.query_heads));
  Result result;
  result.present_key = after_past(inputs.past_key, split_heads("attention", inputs.key, param.key_heads));
  result.present_value =
      after_past(inputs.past_value, split_heads("attention", inputs.value, param.key_heads));

  const SymbolVar scores = result.scores =
      scaled_scores(query, widened(result.present_key), param.scale, config);
  result.capped_scores = param.softcap > 0 ? tanh(scores / param.softcap) * param.softcap : scores;
  const SymbolVar bias = score_bias(inputs, param, scores);
  result.masked_scores = bias.node() ? result.capped_scores + bias : result.capped_scores;

  const SymbolVar logits = TypeCvt::make(result.masked_scores, softmax_dtype(param, inputs.query.dtype()));
  result.probabilities = TypeCvt::make(softmax(logits, -1), query.dtype());
  const SymbolVar value = widened(result.present_value);
  const SymbolVar weights = TypeCvt::make(result.probabilities, value.dtype());
  SymbolVar output = TypeCvt::make(grouped_product(weights, value, config), query.dtype());

  // Softmax gives NaN for a query that sees no key. The output is mended apart, as it is far smaller.
  if (inputs.mask.node() || inputs.key_lengths.node() || param.left_window >= 0) {
    const SymbolVar is_blind = equal(Reduce::make(bias, Reduce::Mode::MAX, -1), bias.make_scalar_dt(kHidden));
    result.probabilities = where(is_blind, query.make_scalar_dt(0), result.probabilities);
    output = where(is_blind, query.make_scalar_dt(0), output);
  }
  result.output = in_form_of(inputs.query, narrowed(output, inputs.query));
  for (SymbolVar* stage :
       {&result.scores, &result.capped_scores, &result.masked_scores, &result.probabilities})
    *stage = narrowed(*stage, inputs.query);
  return result;
}

SymbolVar RotaryEmbedding::make(SymbolVar input, SymbolVar cos, SymbolVar sin, SymbolVar positions,
                                const Param& param, const OperatorNodeConfig& config) {
  const SymbolVar x = split_heads("rotary_embedding", input, param.heads);
  const SymbolVar size = param.rotated_size == 0 ? extent(x, 3) : integer(x, param.rotated_size);
  const SymbolVarArray parts = split(x, 3, Concat::make({size, extent(x, 3) - size}, 0));
  const SymbolVar pairs = size / 2;
  const SymbolVar two = integer(x, 2);

  // The members of a pair get an axis of their own. Reshaping checks that the tables have all the pairs.
  const int member_axis = param.interleaved ? 4 : 3;
  const auto paired = [&](SymbolVar source, SymbolVar members) {
    SymbolVarArray shape{extent(source, 0), extent(source, 1), extent(source, 2), pairs};
    shape.insert(shape.begin() + member_axis, members);
    return reshape_to(source, shape);
  };
  const SymbolVarArray members = split_evenly(paired(parts[0], two), member_axis, 2);
  const SymbolVar c = widened(paired(angles(cos, positions), integer(x, 1)));
  const SymbolVar s = widened(paired(angles(sin, positions), integer(x, 1)));
  const auto rounded = [&](SymbolVar member) {
    return cos.dtype() == x.dtype() ? narrowed(member, x) : member;
  };
  const SymbolVar rotated =
      Concat::make({rounded(c * members[0] - s * members[1]), rounded(s * members[0] + c * members[1])},
                   member_axis, config)
          .reshape(parts[0].symshape());
  return in_form_of(input, param.rotated_size == 0 ? rotated : Concat::make({rotated, parts[1]}, 3));
}

}  // namespace inlay::opr
