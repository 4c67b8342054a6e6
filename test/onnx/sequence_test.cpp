// The operators on sequences, in each form that a sequence can have during import.

#include "onnx/control_nodes.h"

namespace inlay::test {
namespace {

std::string concat(const std::string& sequence, int64_t axis, bool is_new_axis = false) {
  return node("ConcatFromSequence", {sequence}, {"y"},
              int_attribute("axis", axis) + int_attribute("new_axis", is_new_axis));
}

class Sequences : public OnnxTest {
 protected:
  /// Runs nodes that make "y" from the matrix "x" and the number "p".
  HostTensorND run(const std::string& nodes, int64_t p = 0) {
    return load(io_ + nodes).run({matrix_, number(p)})[0];
  }

  void expect_failure(const std::string& nodes, int64_t p, const Strings& parts) {
    LoadedModel model = load(io_ + nodes);
    expect_error<InvalidArgument>([&] { model.run({matrix_, number(p)}); }, parts);
  }

  static std::string split(const std::string& sizes, const std::string& attributes = "") {
    return node("SplitToSequence", {"x", sizes}, {"s"}, int_attribute("axis", -1) + attributes);
  }

  const std::string io_ = graph_input("x", {"rows", "3"}) + graph_input("p", {}, kInt64) + graph_output("y");
  const HostTensorND matrix_ = tensor_of({2, 3}, Floats{1, 2, 3, 4, 5, 6});
  /// "s" holds the first column of "x", then the other two.
  const std::string uneven_ = ints_constant("sizes", {1, 2}) + split("sizes");
  const std::string columns_ = split("", int_attribute("keepdims", 0));
};

/// The position "at" is either a constant, or the run's input.
class Positions : public Sequences, public testing::WithParamInterface<bool> {
 protected:
  HostTensorND run_at(const std::string& nodes, int64_t position) {
    return run(nodes + (GetParam() ? int_constant("at", position) : node("Identity", {"p"}, {"at"})),
               position);
  }
};

TEST_P(Positions, AtCountsFromEitherEnd) {
  const std::string list = node("Transpose", {"x"}, {"t"}) + node("SequenceConstruct", {"x", "t"}, {"s"});
  const std::string at = node("SequenceAt", {"s", "at"}, {"y"});
  expect_tensor(run_at(list + at, 1), {3, 2}, {1, 4, 2, 5, 3, 6});
  expect_tensor(run_at(list + at, -2), {2, 3}, {1, 2, 3, 4, 5, 6});
  expect_tensor(run_at(uneven_ + at, -1), {2, 2}, {2, 3, 5, 6});
  expect_tensor(run_at(columns_ + at, 1), {2}, {2, 5});
}

TEST_P(Positions, InsertPutsATensorBeforeThePosition) {
  const std::string nodes = uneven_ + node("SequenceInsert", {"s", "x", "at"}, {"more"}) + concat("more", 1);
  expect_tensor(run_at(nodes, -2), {2, 6}, {1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6});
  expect_tensor(run_at(nodes, -1), {2, 6}, {1, 1, 2, 3, 2, 3, 4, 4, 5, 6, 5, 6});
  expect_tensor(run_at(nodes, 1), {2, 6}, {1, 1, 2, 3, 2, 3, 4, 4, 5, 6, 5, 6});
  expect_tensor(run_at(nodes, 2), {2, 6}, {1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6});
}

TEST_P(Positions, WhatEraseLeavesIsJoinedAlongAnyAxis) {
  const std::string erased = columns_ + node("SequenceErase", {"s", "at"}, {"fewer"});
  expect_tensor(run_at(erased + concat("fewer", 0), 1), {4}, {1, 4, 3, 6});
  expect_tensor(run_at(erased + concat("fewer", 0, true), -1), {2, 2}, {1, 4, 2, 5});
  expect_tensor(run_at(erased + concat("fewer", -1, true), 0), {2, 2}, {2, 3, 5, 6});
}

TEST_P(Positions, APositionOutsideTheSequenceIsAnError) {
  for (const int64_t position : {3, -3}) {
    for (const std::string& use :
         {node("SequenceAt", {"s", "at"}, {"y"}), node("SequenceErase", {"s", "at"}, {"t"}) + concat("t", 1),
          node("SequenceInsert", {"s", "x", "at"}, {"t"}) + concat("t", 1)}) {
      expect_error<InvalidArgument>([&] { run_at(uneven_ + use, position); }, {"position"});
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Positions, testing::Bool());

TEST_F(Sequences, TheLastPartOfOneSizeMayBeShorter) {
  const std::string last = split("p") + int_constant("last", -1) + node("SequenceAt", {"s", "last"}, {"y"});
  expect_tensor(run(last, 2), {2, 1}, {3, 6});
  expect_tensor(run(last, INT64_MAX), {2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(values_of<int64_t>(run(split("p") + node("SequenceLength", {"s"}, {"y"}), 2)), Int64s{2});
}

TEST_F(Sequences, TheScalarSize1DropsTheAxisAsPyTorchsUnbindExpects) {
  const std::string unbind = split("sizes", int_attribute("keepdims", 0)) + concat("s", 0);
  expect_tensor(run(int_constant("sizes", 1) + unbind), {6}, {1, 4, 2, 5, 3, 6});
  expect_tensor(run(ints_constant("sizes", {1, 1, 1}) + unbind), {6, 1}, {1, 4, 2, 5, 3, 6});
}

TEST_F(Sequences, SizesMustAddUpAndNotBeNegative) {
  const std::string length = node("SequenceLength", {"s"}, {"y"});
  expect_refused(io_ + ints_constant("sizes", {1, 1}) + split("sizes") + length, {"node 's'", "these sizes"});
  expect_refused(io_ + ints_constant("sizes", {-1, 4}) + split("sizes") + length,
                 {"node 's'", "the size -1"});
  expect_failure(split("p") + length, -2, {"the size of a part"});
  const std::string p_and_the_rest = ints_constant("signs", {1, -1}) + ints_constant("all", {0, 3}) +
                                     node("Mul", {"p", "signs"}, {"shift"}) +
                                     node("Add", {"all", "shift"}, {"sizes"}) + split("sizes") +
                                     concat("s", 1);
  expect_tensor(run(p_and_the_rest, 1), {2, 3}, {1, 2, 3, 4, 5, 6});
  expect_failure(p_and_the_rest, 4, {"these sizes"});
}

TEST_F(Sequences, ABranchGivesSequencesOfDifferentLengths) {
  const std::string nodes = uneven_ + node("Cast", {"p"}, {"c"}, int_attribute("to", kBool)) +
                            if_node("c", "t", {node("SequenceErase", {"s"}, {"fewer"}), "fewer"}, {"", "s"}) +
                            concat("t", 1);
  expect_tensor(run(nodes, 1), {2, 1}, {1, 4});
  expect_tensor(run(nodes, 0), {2, 3}, {1, 2, 3, 4, 5, 6});
}

/// "all" gets the "item" of each iteration "i".
std::string collect(const std::string& trip_count, const std::string& item) {
  return node("SequenceEmpty", {}, {"none"}) +
         node("Loop", {trip_count, "", "none"}, {"all"},
              body("body", {"i", "go", "so_far"}, item + node("SequenceInsert", {"so_far", "item"}, {"next"}),
                   {"go", "next"}));
}

TEST_F(Sequences, ALoopCollectsTensorsOfDifferentShapes) {
  const std::string parts = uneven_ + collect("p", node("SequenceAt", {"s", "i"}, {"item"}));
  expect_tensor(run(parts + concat("all", 1), 2), {2, 3}, {1, 2, 3, 4, 5, 6});
  expect_failure(parts + concat("all", 0), 2, {"differ in shape"});
  expect_failure(parts + concat("all", 0, true), 2, {"differ in shape"});
  expect_failure(parts + concat("all", 1), 0, {"position in a sequence"});
}

TEST_F(Sequences, ABodyReadsWhatEarlierIterationsPutIntoAnEmptySequence) {
  const auto doubling = [&](const std::string& type) {
    const std::string inputs =
        "input { name: 'i' } input { name: 'go' } input { name: 'so_far' " + type + "} ";
    const std::string twice = int_constant("one", 1) + node("Sub", {"i", "one"}, {"last"}) +
                              node("SequenceAt", {"so_far", "last"}, {"before"}) +
                              node("Add", {"before", "before"}, {"t"});
    const std::string nodes = node("Cast", {"i"}, {"c"}, int_attribute("to", kBool)) +
                              if_node("c", "item", {twice, "t"}, {"", "x"}) +
                              node("SequenceInsert", {"so_far", "item"}, {"next"});
    return node("SequenceEmpty", {}, {"none"}) +
           node("Loop", {"p", "", "none"}, {"all"}, body("body", {}, inputs + nodes, {"go", "next"})) +
           concat("all", 0);
  };
  const std::string matrices =
      "type { sequence_type { elem_type { tensor_type { shape { dim {} dim {} } } } } }";
  expect_tensor(run(doubling(matrices), 2), {4, 3}, {1, 2, 3, 4, 5, 6, 2, 4, 6, 8, 10, 12});
  expect_refused<Unsupported>(io_ + doubling(""),
                              {"before any tensor", "node 'all/body/item/then_branch/before'"});
}

TEST_F(Sequences, ALoopOverFixedDimsLeavesNothingOutsideThePlan) {
  LoadedModel model = load(io_ + uneven_ + node("SequenceLength", {"s"}, {"n"}) +
                           collect("n", node("SequenceAt", {"s", "i"}, {"item"})) + concat("all", 1));
  model.options().fixed_dims = {{"rows", 2}};
  EXPECT_TRUE(model.compile().summary().dynamic_tensors.empty());
  expect_tensor(model.run({matrix_, number(0)})[0], {2, 3}, {1, 2, 3, 4, 5, 6});
}

// As in PyTorch's `repeat_interleave`: a part of the counts is a part of a shape, so its length must be
// known.
TEST_F(Sequences, PartsOfSize1HaveAKnownShapeAtAnyPosition) {
  const std::string one = "attribute { name: 'value' type: TENSOR t { data_type: 7 dims: 1 int64_data: 1 } }";
  const std::string repeat = node("SequenceAt", {"counts", "i"}, {"count"}) +
                             node("SequenceAt", {"values", "i"}, {"value"}) +
                             node("Expand", {"value", "count"}, {"item"});
  LoadedModel model =
      load(graph_input("x", {"n"}) + graph_input("repeats", {"n"}, kInt64) + graph_output("y") +
           node("Shape", {"x"}, {"n"}) + node("ConstantOfShape", {"n"}, {"ones"}, one) +
           node("SplitToSequence", {"repeats", "ones"}, {"counts"}) +
           node("SplitToSequence", {"x", "ones"}, {"values"}) + collect("n", repeat) + concat("all", 0));
  expect_tensor(model.run({tensor_of({3}, Floats{7, 8, 9}), tensor_of({3}, Int64s{2, 0, 1})})[0], {3},
                {7, 7, 9});
}

TEST_F(Sequences, WrongOperandsAreRefused) {
  const std::string list = io_ + node("SequenceConstruct", {"x"}, {"s"});
  expect_refused(list + node("Neg", {"s"}, {"y"}), {"node 'y' (Neg)", "must be a tensor"});
  expect_refused(io_ + concat("x", 0), {"node 'y'", "must be a sequence"});
  expect_refused(io_ + node("SequenceEmpty", {}, {"s"}) + concat("s", 0), {"node 'y'", "is empty"});
  expect_refused(list + node("SequenceInsert", {"s", "p"}, {"t"}) + concat("t", 0),
                 {"node 't'", "cannot take int64"});
  expect_refused(list + node("SequenceAt", {"s", "x"}, {"y"}), {"node 'y'", "position must hold integers"});
  expect_refused(io_ + uneven_ + concat("s", 0), {"node 'y' (ConcatFromSequence)"});
  expect_refused<Unsupported>(list + node("Identity", {"s"}, {"y"}), {"sequences as outputs"});
  expect_refused<Unsupported>(io_ + node("ReduceSum", {"x"}, {"sum"}, int_attribute("keepdims", 0)) +
                                  node("SequenceConstruct", {"x", "sum"}, {"s"}) +
                                  node("SequenceAt", {"s", "p"}, {"y"}),
                              {"several ranks", "node 'y'"});
}

}  // namespace
}  // namespace inlay::test
