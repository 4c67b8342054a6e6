// Graphs at the edges of what may share bytes: dims that only a run proves equal, operands that look like
// results, inputs that change rank, and operators of the user's with rare flags or bad manners.

#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

/// Doubles a vector of `T`, and gives it the input's own type.
template <class T>
class Twice final : public CustomOperator {
 public:
  explicit Twice(VarFlag flags = {}) : flags_(flags) {}
  std::string_view name() const override { return "twice"; }
  VarTypes infer(InferContext& context) const override { return {context.input(0)}; }
  OperatorTraits traits() const override { return {.pure = true}; }
  VarFlag output_flags(size_t) const override { return flags_; }
  void execute(KernelContext& context) const override {
    const DeviceTensorND& from = context.input(0);
    if (has_any(flags_, VarFlag::NO_SYS_MEM_ALLOC)) context.shape_alloc(0, from.shape());
    for (size_t i = 0; i < from.shape().total_nr_elems(); ++i)
      context.output(0).ptr<T>()[i] = 2 * from.ptr<T>()[i];
  }

 private:
  VarFlag flags_;
};

template <class T = float>
SymbolVar twice(SymbolVar x, VarFlag flags = {}) {
  return apply(std::make_shared<Twice<T>>(flags), {x})[0];
}

/// Repeats a number as often as the symbol "n" says.
class RepeatNTimes final : public CustomOperator {
 public:
  std::string_view name() const override { return "repeat"; }
  VarTypes infer(InferContext&) const override { return {{dtype::Float32(), {Dim::symbol("n")}}}; }
  OperatorTraits traits() const override { return {.pure = true}; }
  void execute(KernelContext& context) const override {
    std::fill_n(context.output(0).ptr<float>(), context.output(0).shape(0), *context.input(0).ptr<float>());
  }
};

class UnusualGraph : public testing::Test {
 protected:
  SymbolVar bounded(const TensorShape& shape, const Dims& declared, const std::string& symbol) {
    graph->options().max_dims[symbol] = 4;
    return opr::Host2DeviceCopy::make_symbolic(*graph, counting(shape), declared);
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
};

TEST_F(UnusualGraph, ConvolutionLeavesTheOperandOfItsPrologueIntact) {
  const size_t channels = 1100;
  const SymbolVar x = input(*graph, *random_tensor({1, channels, 1, 1}));
  const SymbolVar gate = no_fwd(*graph, random_tensor({1, channels, 1, 1}, 2));
  const SymbolVar filter = opr::ImmutableTensor::make(*graph, *random_tensor({channels, channels, 1, 1}, 3));
  const SymbolVar y = opr::Convolution::make(x * gate, filter);
  const Floats fused = values_of(compute(y));
  EXPECT_NE(prev_dev_ptr(y), prev_dev_ptr(gate));
  graph->options().fusion.prologues = false;
  EXPECT_EQ(fused, values_of(compute(y)));
}

TEST_F(UnusualGraph, ConcatOfPartsWhoseExtentsOnlyTheRunProvesEqual) {
  const SymbolVar a = bounded({2, 1}, {2, Dim::symbol("n")}, "n");
  const SymbolVar b = bounded({2, 1}, {2, Dim::symbol("m")}, "m");
  EXPECT_EQ(values_of(compute(opr::Concat::make({a + 1, twice(b)}, 0))), (Floats{1, 2, 0, 2}));
}

TEST_F(UnusualGraph, ReshapeThatDropsOrAddsADimOfOne) {
  const Dim n = Dim::symbol("n");
  const SymbolVar columns = interval(bounded({1, 8}, {n, 8}, "n"), 1, 0, 3);
  EXPECT_EQ(values_of(compute(columns.reshape({1, 3}))), (Floats{0, 1, 2}));
  EXPECT_EQ(values_of(compute(columns.reshape({3}).reshape({n, 3}))), (Floats{0, 1, 2}));
}

TEST_F(UnusualGraph, OperatorThatReturnsItsInputsTypeStillRunsOnShapes) {
  const SymbolVar shape = bounded({3, 2}, {Dim::symbol("n"), 2}, "n").symshape();
  EXPECT_EQ(values_of<int64_t>(compute(twice<int64_t>(shape))), (std::vector<int64_t>{6, 4}));
}

TEST_F(UnusualGraph, OperatorThatSuppliesItsMemoryIsFolded) {
  const SymbolVar constant = opr::ImmutableTensor::make(*graph, *counting({3}));
  const SymbolVar y = twice(constant, VarFlag::NO_SYS_MEM_ALLOC) + input(*graph, *counting({3}));
  EXPECT_EQ(values_of(compute(y)), (Floats{0, 3, 6}));
}

TEST_F(UnusualGraph, OperatorThatNamesASymbolIsNotFolded) {
  graph->options().fixed_dims["n"] = 3;
  const SymbolVar x = bounded({3}, {Dim::symbol("n")}, "n");
  const SymbolVar y = apply(std::make_shared<RepeatNTimes>(), {x.make_scalar(5.F)})[0] + x;
  EXPECT_EQ(values_of(compute(y)), (Floats{5, 6, 7}));
}

TEST_F(UnusualGraph, ExtentOverItselfIsWhatTheKernelGives) {
  for (const size_t extent : {0, 3}) {
    const SymbolVar n = bounded({extent}, {Dim::symbol("n")}, "n").symshape();
    const SymbolVar data = input(*graph, tensor_of<int64_t>({1}, {static_cast<int64_t>(extent)}));
    for (const auto mode : {opr::Elemwise::Mode::TRUE_DIV, opr::Elemwise::Mode::FLOOR_DIV}) {
      EXPECT_EQ(values_of<int64_t>(compute(opr::Elemwise::make({n * 2, n}, mode))),
                values_of<int64_t>(compute(opr::Elemwise::make({data * 2, data}, mode))));
    }
  }
}

TEST_F(UnusualGraph, TensorOverBytesThatLieAtAnOddPlace) {
  const SymbolVar bytes = input(*graph, tensor_of<uint8_t>({5}, {9, 1, 0, 0, 0}));
  const SymbolVar made = opr::Copy::make(bytes);
  const auto number_in = [&](SymbolVar storage) {
    return opr::AllocTensor::make(storage, opr::integers(*graph, {0}), opr::integers(*graph, {1}),
                                  dtype::Int32());
  };
  for (const bool is_dynamic : {false, true}) {
    graph->options().force_dynamic_alloc = is_dynamic;
    for (const SymbolVar storage :
         {interval(bytes, 0, 1, 5), interval(made, 0, 1, 5), interval(made, 0, 1, 5) * 1}) {
      EXPECT_EQ(values_of<int32_t>(compute(number_in(storage))), std::vector{1});
    }
  }
}

TEST_F(UnusualGraph, SizesWhoseSumOverflowsAreRefused) {
  const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {int64_t{1} << 58}, "x");
  const SymbolVar a = opr::softmax(x, 0);
  const SymbolVar b = opr::softmax(a, 0);
  expect_error([&] { graph->compile({{opr::Concat::make({a, b, a, b}, 0), {}}}); },
               {"sum of all sizes overflows"});
}

TEST_F(UnusualGraph, PersistentResultOfAnOperatorOutlastsTheRun) {
  const SymbolVar kept = twice(input(*graph, *counting({3})), VarFlag::PERSISTENT_DEVICE_VALUE);
  const auto func = graph->compile({{kept + 1, {}}});
  func->run();
  EXPECT_TRUE(kept.node()->contain_flag(VarFlag::NO_MEM_RECLAIM));
  EXPECT_EQ(values_of(kept.node()->dev_tensor()), (Floats{0, 2, 4}));
}

TEST_F(UnusualGraph, FunctionThatReplacesItsOutputIsAnError) {
  register_extern_function("replace", [](auto inputs, auto outputs) { *outputs[0] = *inputs[0]; });
  const SymbolVar x = input(*graph, *counting({2, 2}));
  const SymbolVar y = opr::ExternCall::make("replace", {x}, {{dtype::Float32(), {2, 2}}}, "call")[0];
  expect_error([&] { compute(y.reshape({4})); }, {"'call'", "replaced", "output 0"});
}

TEST_F(UnusualGraph, AlignmentOfAResultMustBeAPowerOfTwo) {
  const VarType type{.dtype = dtype::Float32(), .shape = {2}, .alignment = 48};
  const SymbolVar x = input(*graph, *counting({2}));
  expect_error([&] { opr::ExternCall::make([](auto, auto) {}, {x}, {type}); }, {"alignment", "48"});
}

TEST_F(UnusualGraph, OutputOfUnknownShapeDoesNotViewAnInput) {
  const auto host = counting({4});
  const SymbolVar end = input(*graph, tensor_of<int32_t>({1}, {2}));
  const SymbolVar y = opr::Subtensor::make(opr::Host2DeviceCopy::make(*graph, host),
                                           {opr::AxisIndexer::make_interval(0, {}, end, {})});
  const auto func = graph->compile({}, {.outputs = {y}});
  const HostTensorND result = func->run().output(y);
  host->ptr<float>()[0] = 9;
  EXPECT_EQ(values_of(result), (Floats{0, 1}));
}

TEST_F(UnusualGraph, NewRankPassesThroughOperatorsThatHoldNoAxis) {
  const auto host = counting({2, 2});
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, host);
  const SymbolVar y = (x + 1).reshape({Dim(-1)});
  *host = *counting({3});
  EXPECT_EQ(values_of(compute(opr::Concat::make({y, y}, 0))), (Floats{1, 2, 3, 1, 2, 3}));
}

TEST_F(UnusualGraph, NewRankIsRefusedByOperatorsBuiltForTheOldOne) {
  const auto host = counting({2, 2});
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, host, "x");
  const SymbolVar joined = opr::Concat::make({x, x}, -1, "joined");
  const SymbolVar last_extent = opr::GetVarShape::make(x, -1);
  for (const TensorShape& shape : {TensorShape{4}, TensorShape{2, 2, 2}}) {
    *host = *counting(shape);
    expect_error([&] { compute(joined); }, {"'joined'", "'x'", "rank 2"});
    EXPECT_EQ(values_of<int64_t>(compute(last_extent)), std::vector{shape.extent(shape.ndim - 1)});
  }
}

}  // namespace
}  // namespace inlay::test
