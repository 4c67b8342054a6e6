#include "overwrites.h"

#include "inlay/opr/attention_op.h"
#include "inlay/opr/bit_cast_op.h"
#include "inlay/opr/cache_write_op.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/indexing_ops.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/opr/normalization_ops.h"
#include "inlay/opr/reduce_op.h"

namespace inlay::cpu {
namespace {

// Planning asks often, and this is quicker than a cast that fails.
template <class... Ops>
bool is_one_of(const Operator& op) {
  return ((typeid(op) == typeid(Ops)) || ...);
}

}  // namespace

std::vector<MayOverwrite> possible_overwrites(const Operator& op, size_t input_count) {
  using namespace opr;
  std::vector<MayOverwrite> offers;
  if (is_one_of<ElementwiseOp, BitCastOp>(op)) {
    // Writing an element destroys only that element, which has been read from every input by then.
    for (size_t i = 0; i < input_count; ++i) offers.push_back({.input = i, .tolerates_same_input = true});
  } else if (is_one_of<ConvOp, MatMulOp>(op)) {
    // Only an epilogue's operands: a prologue's, which come last, are read again for every result.
    const auto& product = static_cast<const ProductOp&>(op);
    const size_t end = input_count - (product.prologue() ? product.prologue()->operand_count : 0);
    for (size_t i = product.own_input_count(); i < end; ++i) offers.push_back({.input = i});
  } else if (is_one_of<SoftmaxOp, NormalizeOp, AttentionOp, CumsumOp, ScatterOp, SetSubtensorOp,
                       CacheWriteOp>(op)) {
    // A row or a query is read in full before its result is written, and updates go into a copy of the data.
    offers.push_back({.input = 0});
  }
  return offers;
}

}  // namespace inlay::cpu
