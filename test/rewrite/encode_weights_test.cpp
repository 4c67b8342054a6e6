#include "inlay/rewrite/encode_weights.h"

#include <cmath>
#include <limits>

#include "inlay/core/constant_memory.h"
#include "inlay/core/constant_pieces.h"
#include "inlay/cpu/backend.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/gather.h"
#include "inlay/plan/extract.h"
#include "support/graphs.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"

namespace inlay::test {
namespace {

using enum CodeType;

constexpr size_t kDepth = 80;
constexpr size_t kWidth = 96;

/// The rounding written out plainly, with float16 scales for int4.
Floats reference(const HostTensorND& weights, CodeType codes, const TensorShape& block) {
  Floats values = values_of(weights);
  std::map<size_t, std::vector<float*>> blocks;
  for (size_t i = 0; i < values.size(); ++i) {
    size_t first = 0;
    for (size_t axis = 0; axis < block.ndim; ++axis) {
      const auto stride = static_cast<size_t>(weights.layout().stride[axis]);
      first += i / stride % weights.shape()[axis] / block[axis] * stride;
    }
    blocks[first].push_back(&values[i]);
  }
  for (const auto& [first, members] : blocks) {
    const float extreme =
        *std::ranges::max(members, {}, [](float* w) { return std::pair(std::abs(*w), -*w); });
    const float scale =
        codes == kInt8 ? std::abs(extreme) / 127 : static_cast<float>(static_cast<Half>(extreme / -8));
    for (float* const weight : members) {
      if (scale != 0)
        *weight = std::min(std::nearbyint(*weight / scale), codes == kInt8 ? 127.F : 7.F) * scale;
    }
  }
  return values;
}

float largest_difference(const Floats& a, const Floats& b) {
  float largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (const float difference = std::abs(a[i] - b.at(i)); !(difference <= largest)) largest = difference;
  }
  return largest;
}

CodeType codes_of(const ConstantPtr& constant) {
  const std::optional<Encoding> encoding = stated_encoding(*constant);
  return encoding ? (*encoding)[Encoding::kCodes].type : kNone;
}

ConstantPtr held(const HostTensorND& tensor) { return std::make_shared<const Constant>(tensor); }

ConstantPtr transpose(const ConstantPtr& matrix) {
  return viewed(matrix, AxisView{{{1}, {0}}}, {matrix->layout()[1], matrix->layout()[0]});
}

class EncodeWeights : public testing::Test {
 protected:
  SymbolVar constant(const ConstantPtr& value) { return opr::ImmutableTensor::make(*graph_, value); }
  SymbolVar data(const Dims& shape, DType dtype = {}) { return opr::Input::make(*graph_, dtype, shape); }

  SymbolVar product(const ConstantPtr& weights) {
    const TensorLayout& layout = weights->layout();
    return opr::matmul(data({1, layout[layout.ndim - 2]}, layout.dtype), constant(weights));
  }
  SymbolVar lookup(const ConstantPtr& table, int axis = 0) {
    return opr::gather(constant(table), data({2}, dtype::Int64()), axis);
  }
  SymbolVar convolution(const HostTensorND& filter, int64_t groups = 1) {
    return opr::conv(data({1, filter.shape().extent(1) * groups, 9, 9}), constant(held(filter)), {},
                     {.groups = groups});
  }

  /// After the pass, the constant that each of these steps reads.
  std::vector<ConstantPtr> operands(const SymbolVarArray& steps, CodeType codes) {
    plan::Targets targets;
    for (const SymbolVar step : steps) targets.callbacks.push_back(step.node());
    Program program = plan::extract_program(*graph_, targets);
    program.cpu = &cpu::backend();
    program = rewrite::encode_weights(std::move(program), codes, cache_);
    std::vector<ConstantPtr> found;
    for (const SymbolVar step : steps) {
      const Node& node = *std::ranges::find(program.nodes, step.node()->owner_opr(), &Node::origin);
      const ConstantPtr& first = program.values[node.inputs[0]].type.constant;
      found.push_back(first ? first : program.values[node.inputs[1]].type.constant);
    }
    return found;
  }
  ConstantPtr operand(SymbolVar step, CodeType codes) { return operands({step}, codes)[0]; }

  void expect_rounding(const ConstantPtr& actual, const HostTensorND& weights, CodeType codes,
                       const TensorShape& block) {
    SCOPED_TRACE(weights.shape().to_string() + " by " + block.to_string());
    ASSERT_EQ(codes_of(actual), codes);
    EXPECT_EQ((*stated_encoding(*actual))[Encoding::kScales].block, block);
    EXPECT_EQ(largest_difference(values_of(actual->load()), reference(weights, codes, block)), 0);
  }

  std::shared_ptr<ComputingGraph> graph_ = make_graph();
  WeightCache cache_;
  HostTensorND matrix_ = *random_tensor({kDepth, kWidth});
};

TEST_F(EncodeWeights, OfMatrixProducts) {
  for (size_t row = 0; row < kDepth; ++row) matrix_.ptr<float>()[row * kWidth + 5] = 0;
  expect_rounding(operand(product(held(matrix_)), kInt8), matrix_, kInt8, {kDepth, 1});
  expect_rounding(operand(product(held(matrix_)), kInt4), matrix_, kInt4, {32, 1});
  const HostTensorND batch = *random_tensor({3, 40, 50});
  expect_rounding(operand(product(held(batch)), kInt8), batch, kInt8, {1, 40, 1});
  expect_rounding(operand(product(held(batch)), kInt4), batch, kInt4, {1, 32, 1});
  const ConstantPtr halves = operand(product(held(matrix_)), kFloat16);
  EXPECT_EQ(codes_of(halves), kFloat16);
  EXPECT_EQ(values_of(halves->load()),
            mapped(matrix_, [](float weight) { return static_cast<float>(static_cast<Half>(weight)); }));
}

TEST_F(EncodeWeights, OfLeftFactorsByRow) {
  const SymbolVar step = opr::matmul(constant(held(matrix_)), data({kWidth, 2}));
  expect_rounding(operand(step, kInt8), matrix_, kInt8, {1, kWidth});
  expect_rounding(operand(step, kInt4), matrix_, kInt4, {1, 32});
}

TEST_F(EncodeWeights, OfTablesByRow) {
  expect_rounding(operand(lookup(held(matrix_)), kInt8), matrix_, kInt8, {1, kWidth});
  expect_rounding(operand(lookup(held(matrix_)), kInt4), matrix_, kInt4, {1, 32});
}

TEST_F(EncodeWeights, OfFilters) {
  const HostTensorND filter = *random_tensor({16, 64, 3, 3});
  expect_rounding(operand(convolution(filter), kInt8), filter, kInt8, {1, 64, 3, 3});
  expect_rounding(operand(convolution(filter, 2), kInt4), filter, kInt4, {1, 32, 1, 1});
  const HostTensorND pointwise = *random_tensor({64, 70, 1, 1});
  expect_rounding(operand(convolution(pointwise), kInt4), pointwise, kInt4, {1, 32, 1, 1});
  const HostTensorND uneven = *random_tensor({16, 48, 3, 3});
  expect_rounding(operand(convolution(uneven), kInt4), uneven, kInt4, {1, 16, 1, 1});
  const HostTensorND few_channels = *random_tensor({64, 3, 7, 7});
  expect_rounding(operand(convolution(few_channels), kInt4), few_channels, kInt8, {1, 3, 7, 7});

  const HostTensorND transposed = *random_tensor({96, 12, 2, 2});
  const SymbolVar up =
      opr::conv_transpose(data({1, 96, 4, 4}), constant(held(transposed)), {}, {.groups = 2});
  expect_rounding(operand(up, kInt8), transposed, kInt8, {48, 1, 2, 2});
  expect_rounding(operand(up, kInt4), transposed, kInt4, {16, 1, 1, 1});
}

TEST_F(EncodeWeights, GiveAnyBoxOfALargeWeight) {
  const HostTensorND large = *random_tensor({650, 500});
  for (const auto& [codes, block] : {std::pair(kInt8, TensorShape{650, 1}), {kInt4, {32, 1}}}) {
    const ConstantPtr encoded = operand(product(held(large)), codes);
    const HostTensorND expected = tensor_of(large.shape(), reference(large, codes, block));
    EXPECT_TRUE(is_read_in_pieces(*encoded));
    for (const Box& box :
         {Box{{0, 650}, {0, 500}}, {{31, 2}, {499, 1}}, {{5, 1}, {3, 70}}, {{1, 7, 107}, {2, 166, 3}}}) {
      EXPECT_EQ(largest_difference(values_of(PieceReader().read(encoded, box)),
                                   values_of(view_of_box(expected, box))),
                0);
    }
  }
}

TEST_F(EncodeWeights, HoldNothingButTheScalesOfInt8) {
  const ConstantPtr weights = held(*random_tensor({256, 2048}));
  const auto added_bytes = [&](CodeType codes) {
    HeldBytes bytes;
    bytes.add(*weights);
    const size_t before = bytes.total();
    bytes.add(*operand(product(weights), codes));
    return bytes.total() - before;
  };
  EXPECT_LT(added_bytes(kInt4), 4096U);
  EXPECT_EQ(added_bytes(kInt8), added_bytes(kInt4) + 2048 * sizeof(float));
}

TEST_F(EncodeWeights, KeepATableTiedToAProduct) {
  const ConstantPtr table = held(matrix_);
  for (const CodeType codes : {kInt8, kInt4, kFloat16}) {
    const std::vector<ConstantPtr> tied = operands({lookup(table), product(transpose(table))}, codes);
    EXPECT_EQ(codes_of(tied[1]), codes);
    EXPECT_EQ(PieceRecipe::of(*tied[1])->transposed_matrix(), tied[0]);
    const std::vector<ConstantPtr> same = operands({lookup(table), product(table)}, codes);
    EXPECT_EQ(codes_of(same[0]), codes);
    EXPECT_EQ(same[0], same[1]);
  }
}

TEST_F(EncodeWeights, AreTheSameConstantsInTheNextPlan) {
  const SymbolVar step = product(transpose(held(matrix_)));
  const ConstantPtr first = operand(step, kInt4);
  EXPECT_EQ(operand(step, kInt4), first);
  EXPECT_EQ(codes_of(operand(step, kInt8)), kInt8);
}

TEST_F(EncodeWeights, LeaveOtherReadersTheOriginal) {
  const ConstantPtr weights = held(matrix_);
  const std::vector<ConstantPtr> read =
      operands({product(weights), data({kDepth, kWidth}) + constant(weights), lookup(weights, 1)}, kInt8);
  EXPECT_EQ(codes_of(read[0]), kInt8);
  EXPECT_EQ(read[1], weights);
  EXPECT_EQ(read[2], weights);
}

TEST_F(EncodeWeights, SkipWhatWouldGainLittle) {
  EXPECT_EQ(codes_of(operand(product(held(*random_tensor({63, 64}))), kInt4)), kNone);
  EXPECT_EQ(codes_of(operand(lookup(held(*random_tensor({2048, 4}))), kInt8)), kNone);
  EXPECT_EQ(codes_of(operand(convolution(*random_tensor({512, 1, 3, 3}), 512), kFloat16)), kNone);
  const ConstantPtr bytes = operand(product(held(matrix_)), kInt8);
  EXPECT_EQ(operand(product(bytes), kInt8), bytes);
  EXPECT_EQ(operand(product(bytes), kFloat16), bytes);
  EXPECT_EQ(codes_of(operand(product(bytes), kInt4)), kInt4);
}

TEST_F(EncodeWeights, OfHalfPrecision) {
  const Floats values = values_of(matrix_);
  for (const DType dtype : {DType(dtype::Float16()), DType(dtype::BFloat16())}) {
    const ConstantPtr weights =
        held(make_real_tensor(std::vector<double>(values.begin(), values.end()), matrix_.shape(), dtype));
    EXPECT_EQ(operand(product(weights), kFloat16), weights);
    const ConstantPtr encoded = operand(product(weights), kInt8);
    EXPECT_EQ(codes_of(encoded), kInt8);
    const HostTensorND loaded = encoded->load();
    ASSERT_EQ(loaded.dtype(), dtype);
    for (size_t i = 0; i < values.size(); ++i)
      ASSERT_NEAR(load_real(loaded.raw_ptr() + 2 * i, dtype), values[i], 0.01);
  }
}

TEST_F(EncodeWeights, SkipWhatIsNotFinite) {
  using Limits = std::numeric_limits<float>;
  for (const float odd : {Limits::infinity(), Limits::quiet_NaN(), Limits::lowest()}) {
    matrix_.ptr<float>()[777] = odd;
    for (const CodeType codes : {kInt8, kInt4, kFloat16})
      EXPECT_EQ(codes_of(operand(product(held(matrix_)), codes)), kNone) << odd;
  }
}

TEST_F(EncodeWeights, AvoidFloat16OutsideItsRange) {
  for (const float factor : {1e-9F, 1e6F}) {
    const Floats values = mapped(matrix_, [&](float weight) { return weight * factor; });
    const SymbolVar step = product(held(tensor_of(matrix_.shape(), values)));
    EXPECT_EQ(codes_of(operand(step, kFloat16)), kNone);
    const ConstantPtr encoded = operand(step, kInt4);
    EXPECT_EQ(codes_of(encoded), kInt4);
    EXPECT_LE(largest_difference(values_of(encoded->load()), values), factor / 8);
  }
}

TEST_F(EncodeWeights, AreNotRoundedUnseen) {
  const ScratchFolder folder;
  const auto file = std::make_shared<const TensorFile>(
      "late", [&] { return std::make_shared<const File>(folder.path("late")); });
  const ConstantPtr encoded = operand(product(StoredTensor{file, 0, matrix_.layout()}.to_constant()), kInt8);
  EXPECT_EQ(codes_of(encoded), kInt8);
  folder.write("late", std::string(kDepth * kWidth * sizeof(float), 'x'));
  expect_error([&] { encoded->load(); }, {"late"});
}

TEST_F(EncodeWeights, ServeEachCompileOfOneGraphAsItAsks) {
  const HostTensorND x = *random_tensor({3, kDepth}, 2);
  const SymbolVar y = opr::matmul(input(*graph_, x), constant(held(matrix_)));
  const auto expected = [&](const Floats& weights) {
    const auto plain = make_graph();
    return values_of(
        compute(opr::matmul(input(*plain, x), input(*plain, tensor_of(matrix_.shape(), weights)))));
  };
  HostTensorND result;
  std::vector<std::unique_ptr<AsyncExecutable>> alive;
  for (const auto& [encoding, weights] : {std::pair(WeightEncoding::kAsGiven, values_of(matrix_)),
                                          {WeightEncoding::kInt4, reference(matrix_, kInt4, {32, 1})},
                                          {WeightEncoding::kInt8, reference(matrix_, kInt8, {kDepth, 1})},
                                          {WeightEncoding::kAsGiven, values_of(matrix_)}}) {
    graph_->options().weights = encoding;
    alive.emplace_back(graph_->compile({copy_to(y, result)}))->run();
    EXPECT_LE(largest_difference(values_of(result), expected(weights)), 1e-5);
  }
  graph_->options().weights = static_cast<WeightEncoding>(9);
  expect_error([&] { compute(y); }, {"no encoding of weights", "9"});
}

}  // namespace
}  // namespace inlay::test
