// If, Loop and Scan.

#include "onnx/control_nodes.h"

namespace inlay::test {
namespace {

class Control : public OnnxTest {
 protected:
  /// The inputs "x" and "c".
  const std::string branching_ = x_to_y_ + graph_input("c", {}, kBool);
  /// The inputs "x" and "n".
  const std::string counted_ = x_to_y_ + graph_input("n", {}, kInt64);
  const HostTensorND pair_ = tensor_of({2}, Floats{1, -2});
  const HostTensorND matrix_ = tensor_of({2, 3}, Floats{1, 2, 3, 4, 5, 6});
};

TEST_F(Control, ABranchReadsOuterValuesThatAreDefinedAfterItsNode) {
  LoadedModel model =
      load(branching_ + if_node("c", "y", {node("Add", {"x", "late"}, {"t"}), "t"}, {"", "late"}) +
           node("Abs", {"x"}, {"late"}));
  expect_tensor(model.run({pair_, flag(true)})[0], {2}, {2, 0});
  expect_tensor(model.run({pair_, flag(false)})[0], {2}, {1, 2});
}

TEST_F(Control, ABodysNamesHideOuterOnesOnlyInsideIt) {
  const std::string own_x = "initializer { name: 'x' data_type: 1 dims: 2 float_data: [10, 20] } ";
  const std::string inner = if_node("c", "t", {node("Neg", {"x"}, {"u"}), "u"}, {"", "x"});
  LoadedModel model =
      load(branching_ + if_node("c", "t", {own_x + inner, "t"}, {"", "x"}) + node("Add", {"t", "x"}, {"y"}));
  expect_tensor(model.run({pair_, flag(true)})[0], {2}, {-9, -22});
  expect_tensor(model.run({pair_, flag(false)})[0], {2}, {2, -4});
}

TEST_F(Control, BodiesCallFunctionsAndFunctionsHaveBodies) {
  const std::string leaky =
      node("LeakyRelu", {"a"}, {"t"}, "attribute { name: 'alpha' type: FLOAT ref_attr_name: 'slope' }");
  const std::string function =
      "functions { name: 'F' domain: 'local' input: ['a', 'k'] output: 'b' attribute: 'slope' " +
      if_node("k", "b", {leaky, "t"}, {"", "a"}) + "}";
  const std::string call = node("F", {"v", "c"}, {"w"}, "domain: 'local' " + float_attribute("slope", 3));
  const std::string graph =
      branching_ + int_constant("n", 2) +
      node("Loop", {"n", "", "x"}, {"y"}, body("body", {"i", "go", "v"}, call, {"go", "w"}));
  LoadedModel model = load_bytes(encode_model(graph) + encode("ModelProto", function));
  expect_tensor(model.run({pair_, flag(true)})[0], {2}, {1, -18});
  expect_tensor(model.run({pair_, flag(false)})[0], {2}, {1, -2});
}

TEST_F(Control, ABranchThatCannotBeBuiltFailsOnlyTheRunsThatTakeIt) {
  const std::string bad = ints_constant("shape", {3}) + node("Reshape", {"x", "shape"}, {"t"});
  LoadedModel model = load(branching_ + if_node("c", "y", {bad, "t"}, {"", "x"}));
  expect_tensor(model.run({pair_, flag(false)})[0], {2}, {1, -2});
  expect_error<InvalidArgument>([&] { model.run({pair_, flag(true)}); },
                                {"node 'y/then_branch/t' (Reshape)"});
}

TEST_F(Control, ALoopCarriesAndStacksForAnyTripCount) {
  LoadedModel model =
      load(counted_ + graph_output("all") +
           node("Loop", {"n", "", "x"}, {"y", "all"},
                body("body", {"i", "go", "v"}, node("Add", {"v", "x"}, {"w"}), {"go", "w", "v"})));
  const std::vector<HostTensorND> twice = model.run({pair_, number(2)});
  expect_tensor(twice[0], {2}, {3, -6});
  expect_tensor(twice[1], {2, 2}, {1, -2, 2, -4});
  for (const int64_t count : {0, -1}) {
    const std::vector<HostTensorND> never = model.run({pair_, number(count)});
    expect_tensor(never[0], {2}, {1, -2});
    EXPECT_EQ(never[1].shape(), (TensorShape{0, 2}));
  }
}

TEST_F(Control, ALoopWithoutATripCountEndsByItsCondition) {
  const std::string nodes =
      node("Concat", {"v", "x"}, {"w"}, int_attribute("axis", 0)) + node("Less", {"i", "n"}, {"more"});
  LoadedModel model =
      load(counted_ + graph_input("c", {}, kBool) +
           node("Loop", {"", "c", "x"}, {"y"}, body("body", {"i", "go", "v"}, nodes, {"more", "w"})));
  expect_tensor(model.run({pair_, number(1), flag(true)})[0], {6}, {1, -2, 1, -2, 1, -2});
  expect_tensor(model.run({pair_, number(1), flag(false)})[0], {2}, {1, -2});
}

TEST_F(Control, TheFirstIterationMayChangeARank) {
  const std::string nodes =
      node("Cast", {"i"}, {"f"}, int_attribute("to", kFloat)) + node("Add", {"v", "x"}, {"w"});
  LoadedModel model = load(counted_ + graph_output("numbers") +
                           node("Constant", {}, {"ten"}, float_attribute("value_float", 10)) +
                           node("Loop", {"n", "", "ten"}, {"y", "numbers"},
                                body("body", {"i", "go", "v"}, nodes, {"go", "w", "f"})));
  const std::vector<HostTensorND> thrice = model.run({pair_, number(3)});
  expect_tensor(thrice[0], {2}, {13, 4});
  expect_tensor(thrice[1], {3}, {0, 1, 2});
  expect_tensor(model.run({pair_, number(1)})[1], {1}, {0});
  expect_error<InvalidArgument>([&] { model.run({pair_, number(0)}); }, {"'y'", "at least once"});
}

std::string running_sum(const std::string& attributes) {
  return attributes + int_attribute("num_scan_inputs", 1) +
         body("body", {"sum", "slice"}, node("Add", {"sum", "slice"}, {"next"}), {"next", "next"});
}

TEST_F(Control, AScanTakesItsAxesAndDirections) {
  const auto sums = [&](const std::string& attributes) {
    return load(x_to_y_ + graph_input("m", {"2", "length"}) +
                node("Scan", {"x", "m"}, {"last", "y"},
                     running_sum(ints_attribute("scan_input_axes", {-1}) + attributes)))
        .run({pair_, matrix_})[0];
  };
  expect_tensor(sums(""), {3, 2}, {2, 2, 4, 7, 7, 13});
  expect_tensor(sums(ints_attribute("scan_input_directions", {1})), {3, 2}, {4, 4, 6, 9, 7, 13});
  expect_tensor(sums(ints_attribute("scan_output_axes", {1}) + ints_attribute("scan_output_directions", {1})),
                {2, 3}, {7, 4, 2, 13, 7, 2});
}

TEST_F(Control, AScanOfOpset8RunsForEachSample) {
  const std::string graph =
      x_to_y_ + graph_input("m", {"2", "3"}) +
      node("Scan", {"", "x", "m"}, {"last", "y"}, running_sum(ints_attribute("directions", {1})));
  expect_tensor(load(graph, 8).run({pair_, matrix_})[0], {2, 3}, {4, 6, 7, 4, 9, 13});
}

TEST_F(Control, AScanRefusesInputsOfUnequalLengths) {
  LoadedModel model = load(x_to_y_ + graph_input("z", {"length"}) +
                           node("Scan", {"x", "z"}, {"y"},
                                int_attribute("num_scan_inputs", 2) +
                                    body("body", {"a", "b"}, node("Add", {"a", "b"}, {"s"}), {"s"})));
  expect_tensor(model.run({pair_, pair_})[0], {2}, {2, -4});
  expect_error<InvalidArgument>([&] { model.run({pair_, tensor_of({3}, Floats{1, 2, 3})}); },
                                {"lengths of a scan's inputs"});
}

/// PyTorch's `s = x.squeeze(0)` for x of the shape (n, 3).
class OpenSqueeze : public Control {
 protected:
  const std::string squeeze_ =
      graph_input("x", {"n", "3"}) + ints_constant("zero", {0}) + ints_constant("one", {1}) +
      node("Shape", {"x"}, {"n"}, int_attribute("end", 1)) + node("Equal", {"n", "one"}, {"c"}) +
      if_node("c", "s", {node("Squeeze", {"x", "zero"}, {"t"}), "t"}, {"", "x"});
  const HostTensorND row_ = tensor_of({1, 3}, Floats{1, 2, 3});
};

TEST_F(OpenSqueeze, BothBranchesRunIfTheRanksAgreeAgain) {
  for (const bool is_bounded : {false, true}) {
    LoadedModel model = load(squeeze_ + graph_output("y") + node("Neg", {"s"}, {"a"}) +
                             node("Add", {"x", "x"}, {"b"}) + node("Add", {"a", "b"}, {"y"}));
    if (is_bounded) model.options().max_dims = {{"n", 4}};
    expect_tensor(model.run({row_})[0], {1, 3}, {1, 2, 3});
    expect_tensor(model.run({matrix_})[0], {2, 3}, {1, 2, 3, 4, 5, 6});
  }
}

TEST_F(OpenSqueeze, AShapeOfEitherLengthStaysInTheBranches) {
  LoadedModel model = load(squeeze_ + graph_output("y") + node("Shape", {"s"}, {"shape"}) +
                           node("Reshape", {"x", "shape"}, {"r"}) + node("Flatten", {"r"}, {"y"}));
  expect_tensor(model.run({row_})[0], {3, 1}, {1, 2, 3});
  expect_tensor(model.run({matrix_})[0], {2, 3}, {1, 2, 3, 4, 5, 6});
}

TEST_F(OpenSqueeze, TheBranchThatTheReadersAcceptIsKept) {
  LoadedModel model =
      load(squeeze_ + graph_output("y") + node("Transpose", {"s"}, {"y"}, ints_attribute("perm", {1, 0})));
  expect_tensor(model.run({matrix_})[0], {3, 2}, {1, 4, 2, 5, 3, 6});
  expect_error<InvalidArgument>([&] { model.run({row_}); }, {"if 's'", "rank"});
}

TEST_F(OpenSqueeze, AnOutputGetsItsDeclaredRank) {
  const auto declared = [&](const Strings& shape) {
    return load(squeeze_ + node("Neg", {"s"}, {"y"}) + "out" + graph_input("y", shape).substr(2));
  };
  expect_tensor(declared({"3"}).run({row_})[0], {3}, {-1, -2, -3});
  expect_tensor(declared({"n", "3"}).run({matrix_})[0], {2, 3}, {-1, -2, -3, -4, -5, -6});
  expect_error<InvalidArgument>([&] { declared({"3"}).run({matrix_}); }, {"if 's'", "rank"});
}

class BadControl : public Control {
 protected:
  std::string loop(const Strings& inputs, const std::string& nodes, const Strings& outputs) const {
    return counted_ + node("Loop", {"n", "", "x"}, {"y"}, body("body", inputs, nodes, outputs));
  }
  const Strings inputs_{"i", "go", "v"};
};

TEST_F(BadControl, ABodyMustHaveTheRightCountsOfInputsAndOutputs) {
  expect_refused(loop({"i", "go"}, "", {"go", "x"}), {"node 'y' (Loop)", "takes 2 inputs, but is given 3"});
  expect_refused(loop(inputs_, "", {"go"}), {"node 'y' (Loop)", "has 1 outputs"});
  const auto with_else = [&](const Strings& inputs, const Strings& outputs) {
    return branching_ + node("If", {"c"}, {"y"},
                             body("then_branch", {}, "", {"x"}) + body("else_branch", inputs, "", outputs));
  };
  expect_refused(with_else({}, {"x", "x"}), {"node 'y' (If)", "else_branch has 2"});
  expect_refused(with_else({"a"}, {"x"}), {"node 'y' (If)", "else_branch must have no inputs"});
  expect_refused(branching_ + node("If", {"c"}, {"y"}, body("then_branch", {}, "", {"x"})),
                 {"'else_branch' is missing"});
}

TEST_F(BadControl, AFaultyNameIsReportedWithItsBody) {
  const std::string neg = node("Neg", {"v"}, {"w"});
  expect_refused(loop(inputs_, node("Neg", {"lost"}, {"w"}), {"go", "w"}),
                 {"node 'y/body/w' (Neg) reads 'lost'"});
  expect_refused(loop(inputs_, neg + neg, {"go", "w"}),
                 {"'w' is defined twice in the body of node 'y' (Loop)"});
  expect_refused(loop(inputs_, "", {"go", "lost"}), {"'lost' is undefined in the body of node 'y' (Loop)"});
  expect_refused(loop(inputs_, "", {"go", ""}), {"node 'y' (Loop)", "has no name"});
  expect_refused(loop(inputs_, neg, {"go", "w"}) + node("Neg", {"w"}, {"z"}), {"node 'z' (Neg) reads 'w'"});
  expect_refused(loop(inputs_, node("Neg", {"y"}, {"w"}), {"go", "w"}), {"cycle through node 'y' (Loop)"});
}

TEST_F(BadControl, TypesMustAgree) {
  const std::string cast = node("Cast", {"x"}, {"w"}, int_attribute("to", kInt32));
  expect_refused(loop(inputs_, cast, {"go", "w"}), {"node 'y' (Loop)", "must keep its dtype"});
  expect_refused(loop(inputs_, "", {"v", "v"}), {"node 'y' (Loop)", "one bool"});
  expect_refused(branching_ + if_node("x", "y", {"", "x"}, {"", "x"}), {"node 'y' (If)", "one bool"});
  expect_refused(branching_ + if_node("c", "y", {"", "x"}, {cast, "w"}), {"node 'y' (If)", "dtype"});
  expect_refused(branching_ + if_node("c", "y", {"", "x"}, {node("SequenceConstruct", {"x"}, {"w"}), "w"}),
                 {"node 'y' (If)", "both a tensor and a sequence"});
}

TEST_F(BadControl, WhatANestedNodeLacksIsNamedWithItsPath) {
  const std::string nested =
      if_node("go", "w", {"", "v"}, {node("Scaler", {"v"}, {"t"}, "domain: 'ai.onnx.ml'"), "t"});
  expect_refused<Unsupported>(loop(inputs_, nested, {"go", "w"}),
                              {"the operator ai.onnx.ml.Scaler (node 'y/body/w/else_branch/t')"});
}

TEST_F(BadControl, ASeededDrawIsNotRepeatedByCopyingTheFirstIteration) {
  const std::string draw =
      node("RandomUniform", {}, {"w"}, ints_attribute("shape", {2, 2}) + float_attribute("seed", 1));
  expect_refused<Unsupported>(loop(inputs_, draw, {"go", "w"}), {"seeded random numbers", "node 'y'"});
}

TEST_F(BadControl, NestingHasALimit) {
  const auto nested = [&](int depth) {
    std::string nodes = node("Neg", {"x"}, {"y"});
    for (int i = 0; i < depth; ++i) nodes = if_node("c", "y", {nodes, "y"}, {"", "x"});
    return branching_ + nodes;
  };
  expect_tensor(load(nested(15)).run({pair_, flag(true)})[0], {2}, {-1, 2});
  expect_refused(nested(30), {"64"});
}

TEST_F(BadControl, ADeepNestOfGrowingLoopsIsRefused) {
  std::string nodes = node("Neg", {"x"}, {"y"});
  for (int depth = 0; depth < 18; ++depth) {
    nodes += node("Concat", {"v", "y"}, {"w"}, int_attribute("axis", 0));
    nodes = node("Loop", {"n", "", "x"}, {"y"}, body("body", inputs_, nodes, {"go", "w"}));
  }
  expect_refused<Unsupported>(counted_ + nodes, {"nested this deeply"});
}

}  // namespace
}  // namespace inlay::test
