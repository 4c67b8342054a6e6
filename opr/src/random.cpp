#include <random>

#include "compose.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/make.h"
#include "inlay/opr/random_ops.h"

namespace inlay::opr {
namespace {

int64_t next_instance() {
  static std::atomic<int64_t> count = 0;
  return count++;
}

uint64_t entropy() {
  std::random_device device;
  const uint64_t high = device();
  return high << 32 | device();
}

}  // namespace

RandomOp::RandomOp(const Param& param) : param_(param), instance_(next_instance()), entropy_(entropy()) {}

std::pair<uint64_t, uint64_t> RandomOp::next_draw() const {
  return {param_.seed ? static_cast<uint64_t>(*param_.seed) : entropy_, draws_++};
}

void RandomOp::visit_fields(Fields& fields) {
  fields.choice("distribution", param_.distribution, {"uniform", "normal"});
  fields("dtype", param_.dtype);
  fields("offset", param_.offset);
  fields("scale", param_.scale);
  fields("seed", param_.seed);
  fields("instance", instance_);
}

VarTypes RandomOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  if (!param_.dtype.is_float()) fail("it gives floats, not {}", param_.dtype.name());
  return {{param_.dtype, integer_operand(context.input(0), "the shape")}};
}

VarTypes PickClassOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  const VarType& logits = context.input(0);
  const VarType& numbers = context.input(1);
  expect_float(logits);
  if (logits.rank() != 2 || numbers.rank() != 2 || numbers.dtype != dtype::Float64())
    fail("it takes two matrices, the second of float64");
  context.require_equal(logits.shape[0], numbers.shape[0], "the batch sizes");
  context.require_at_least(logits.shape[1], has_elements(numbers.shape), "the number of classes");
  return {{dtype::Int64(), numbers.shape}};
}

SymbolVar random(SymbolVar shape, const RandomOp::Param& param, const OperatorNodeConfig& config) {
  return make_var<RandomOp>({shape}, config, param);
}

SymbolVar bernoulli(SymbolVar probabilities, std::optional<int64_t> seed, const OperatorNodeConfig& config) {
  expect_float("bernoulli", probabilities);
  const RandomOp::Param uniform{.dtype = working_dtype(probabilities.dtype()), .seed = seed};
  return less(random(probabilities.symshape(), uniform, config), widened(probabilities));
}

SymbolVar multinomial(SymbolVar logits, int64_t samples, std::optional<int64_t> seed,
                      const OperatorNodeConfig& config) {
  expect_rank("multinomial", "the input", logits, 2, 2);
  if (samples < 0) fail("multinomial: the sample size cannot be {}", samples);
  const SymbolVar shape = Concat::make({extent(logits, 0), integer(logits, samples)}, 0);
  return make_var<PickClassOp>({logits, random(shape, {.dtype = dtype::Float64(), .seed = seed})}, config);
}

}  // namespace inlay::opr
