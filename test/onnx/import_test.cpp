// The structure of a model: its inputs, nodes, names and functions.

#include <algorithm>

#include "onnx/fixture.h"

namespace inlay::test {
namespace {

using Import = OnnxTest;

Strings input_shapes(const LoadedModel& loaded) {
  Strings shapes;
  for (const onnx::NamedVar& input : loaded.model().inputs)
    shapes.push_back(to_string(input.var.type().shape));
  return shapes;
}

TEST_F(Import, NamesOpenDims) {
  const LoadedModel loaded =
      load(graph_input("image", {"", "3", "height", "-1", "?"}) + graph_output("image"));
  EXPECT_EQ(input_shapes(loaded), Strings{"(image[0], 3, height, image[3], image[4])"});
}

TEST_F(Import, ReadsADimThatIsArithmeticOnOthers) {
  const LoadedModel loaded =
      load(graph_input("mask", {"past + seq", "((seq - 1)//2)*3", "batch-size", "seq + other"}) +
           graph_input("cache", {"past", "seq"}) + graph_output("mask"));
  const Dim past = Dim::symbol("past");
  const Dim seq = Dim::symbol("seq");
  EXPECT_EQ(
      loaded.model().inputs[0].var.type().shape,
      (Dims{past + seq, floor_div(seq - 1, 2) * 3, Dim::symbol("batch-size"), Dim::symbol("seq + other")}));
}

TEST_F(Import, LetsADecodersMaskGrowWithItsTokens) {
  const LoadedModel loaded =
      load(graph_input("mask", {"past_sequence_length + 1"}) +
           graph_input("others", {"past_sequence_length", "sequence_length"}) + graph_output("mask"));
  EXPECT_EQ(loaded.model().inputs[0].var.type().shape,
            Dims{Dim::symbol("past_sequence_length") + Dim::symbol("sequence_length")});
}

TEST_F(Import, TakesAnInitializerListedAsAnInputForAConstant) {
  LoadedModel loaded = load(graph_input("w", {"2"}) + x_to_y_ + node("Add", {"x", "w"}, {"y"}) +
                            "initializer { name: 'w' data_type: 1 dims: 2 float_data: [10, 20] }");
  ASSERT_EQ(loaded.model().inputs.size(), 1U);
  EXPECT_EQ(run_on_pair(std::move(loaded)), (Floats{11, 18}));
}

TEST_F(Import, SortsNodes) {
  EXPECT_EQ(run_on_pair(load(x_to_y_ + node("Add", {"a", "b"}, {"y"}) + node("Relu", {"a"}, {"b"}) +
                             node("Neg", {"x"}, {"a"}))),
            (Floats{-1, 4}));
}

TEST_F(Import, NamesVarsAsTheFileDoes) {
  const LoadedModel loaded =
      load(x_to_y_ + graph_output("same") + graph_output("kept") + node("Neg", {"x"}, {"y"}) +
           node("Identity", {"x"}, {"same"}) + node("Dropout", {"y"}, {"kept"}));
  Strings names;
  for (const auto& [name, var] : loaded.model().outputs) names.push_back(name + "=" + var.node()->name());
  EXPECT_EQ(names, (Strings{"y=y", "same=x", "kept=y"}));
}

TEST_F(Import, ReturnsInputsConstantsAndOneValueTwice) {
  LoadedModel loaded =
      load(x_to_y_ + graph_output("y") + graph_output("x") + graph_output("c") + node("Neg", {"x"}, {"y"}) +
           node("Constant", {}, {"c"}, float_attribute("value_float", 7)));
  std::vector<Floats> results;
  for (const HostTensorND& output : loaded.run({tensor_of({2}, Floats{1, -2})}))
    results.push_back(values_of(output));
  EXPECT_EQ(results, (std::vector<Floats>{{-1, 2}, {-1, 2}, {1, -2}, {7}}));
}

TEST_F(Import, TakesALongChainInReverse) {
  constexpr int kLength = 20'000;
  std::string graph = graph_input("0", {"2"}) + graph_output(std::to_string(kLength));
  for (int i = kLength; i > 0; --i) graph += node("Neg", {std::to_string(i - 1)}, {std::to_string(i)});
  EXPECT_EQ(load(graph).model().outputs[0].var.graph().nr_oprs_in_graph(), kLength + 1U);
}

TEST_F(Import, RefusesBrokenConnections) {
  expect_refused(x_to_y_ + node("Add", {"x", "ghost"}, {"y"}, "name: 'sum'"),
                 {"node 'sum' (Add)", "'ghost'", "undefined"});
  expect_refused(x_to_y_, {"output 'y' is undefined"});
  expect_refused(x_to_y_ + node("Neg", {"x"}, {"y"}) + node("Abs", {"x"}, {"y"}), {"'y' is defined twice"});
  expect_refused(x_to_y_ + node("Neg", {"x"}, {"x"}), {"'x' is defined twice"});
  expect_refused(x_to_y_ + node("Neg", {"y"}, {"y"}), {"cycle", "node 'y'"});
  expect_refused(x_to_y_ + node("Neg", {"b"}, {"y"}) + node("Neg", {"b"}, {"a"}) + node("Abs", {"a"}, {"b"}),
                 {"cycle", "node 'b' (Abs)"});
  expect_refused(graph_input("x", {"2"}), {"no outputs"});
}

TEST_F(Import, RefusesBadNodes) {
  const auto refuse = [&](const std::string& nodes, const Strings& parts) {
    expect_refused(x_to_y_ + nodes, parts);
  };
  refuse(node("Add", {"x"}, {"y"}), {"node 'y' (Add)", "input 1 is missing"});
  refuse(node("Neg", {"x", "x"}, {"y"}), {"takes no input 1"});
  refuse(node("Neg", {"x"}, {"y", "z"}), {"has no output 1"});
  refuse(node("Concat", {"x"}, {"y"}), {"'axis' is missing"});
  refuse(node("Concat", {"x"}, {"y"}, float_attribute("axis", 0)), {"'axis' must be an integer"});
  refuse(node("Concat", {"x"}, {"y"}, int_attribute("axis", int64_t{1} << 32)),
         {"'axis' cannot be 4294967296"});
  refuse(node("Concat", {"x"}, {"y"}, int_attribute("axis", 0) + int_attribute("axis", 0)), {"given twice"});
  refuse(node("ReduceSum", {"x"}, {"y"}, ints_attribute("axes", {0})), {"no attribute 'axes' in opset 18"});
  refuse(node("Transpose", {"x"}, {"y"}, ints_attribute("perm", {-1, 0})), {"'perm'", "no order"});
  refuse(node("DepthToSpace", {"x"}, {"y"}, string_attribute("mode", "RGB")), {"'RGB'", "'DCR', 'CRD'"});
  refuse(graph_input("z", {"3"}) + node("Add", {"x", "z"}, {"y"}), {"node 'y' (Add)", "(2)", "(3)"});
  refuse(graph_input("z", {"2"}, kInt32) + node("Add", {"x", "z"}, {"y"}), {"float32 and int32"});
}

TEST_F(Import, RefusesBadDeclarations) {
  expect_refused("input { name: 'x' } " + graph_output("x"), {"input 'x' has no type"});
  expect_refused(graph_input("x", {"4294967296", "4294967296"}) + graph_output("x"), {"'x'", "overflow"});
  expect_refused(graph_input("x", {"4294967296", "0", "4294967296"}) + graph_output("x"),
                 {"'x'", "overflow"});
  expect_refused(graph_input("x", Strings(13, "1")) + graph_output("x"), {"'x'", "rank 13"});
  expect_refused(graph_input("x", {"2"}) + "output { name: 'x' type { tensor_type { elem_type: 7 } } }",
                 {"declared as int64", "float32"});
}

TEST_F(Import, ListsAllThatIsMissing) {
  const std::string branch =
      "attribute { name: 'then_branch' type: GRAPH g { " + node("TfIdfVectorizer", {"x"}, {"d"}) + "} }";
  expect_refused<Unsupported>(
      x_to_y_ + graph_input("wave", {"2"}, kComplex64) + graph_input("trains", {}, kBool) +
          "input { name: 'any' type { tensor_type { elem_type: 1 } } } initializer { name: 'new' data_type: "
          "99 } " +
          node("Adam", {"x"}, {"", "a"}) + node("Adam", {"a"}, {"b"}) +
          node("Add", {"b", "x"}, {"y"}, "domain: 'com.acme'") +
          node("Cast", {"a"}, {"c"}, int_attribute("to", 17)) + node("Gelu", {"x"}, {"g"}) +
          node("Dropout", {"x", "", "trains"}, {"dropped"}) + node("If", {"trains"}, {"i"}, branch),
      {"the operator Adam (node 'a' and 1 more)", "the operator com.acme.Add",
       "the operator TfIdfVectorizer (node 'i/then_branch/d')",
       "the operator Gelu of opset 18; it has opsets 20 to", "the type complex64 (input 'wave')",
       "the type float8e4m3fn", "the type number 99", "unknown rank (input 'any')",
       "Dropout: training mode (node 'dropped')"});
}

TEST_F(Import, RefusesOpsetsThatItDoesNotKnow) {
  expect_refused<Unsupported>(x_to_y_ + node("Add", {"x", "x"}, {"y"}), {"Add of opset 5"}, 5);
  expect_refused<Unsupported>(x_to_y_ + node("Add", {"x", "x"}, {"y"}), {"Add of opset 99"}, 99);
}

TEST(SupportedOperators, AreSortedAndStateTheirOpsets) {
  const std::vector<onnx::SupportedOperator> all = onnx::supported_operators();
  EXPECT_TRUE(std::ranges::is_sorted(all, {}, &onnx::SupportedOperator::name));
  const auto upsample = std::ranges::find(all, "Upsample", &onnx::SupportedOperator::name);
  ASSERT_NE(upsample, all.end());
  EXPECT_EQ(upsample->first_opset, 1);
  EXPECT_EQ(upsample->last_opset, 9);
}

constexpr int kFunctionsField = 25;
const std::string kLocal = "domain: 'local' ";

/// From "in" to "out", to be appended to a model's bytes.
std::string function(const std::string& name, const std::string& body, const std::string& newer_fields = "") {
  const std::string head = kLocal + "name: '" + name + "' input: 'in' output: 'out' ";
  return encode_field(kFunctionsField, encode("FunctionProto", head + body) + newer_fields);
}

std::string reference(const std::string& name, const std::string& target) {
  return "attribute { name: '" + name + "' type: FLOAT ref_attr_name: '" + target + "' } ";
}

using Functions = OnnxTest;

TEST_F(Functions, NestAndPassAttributesOn) {
  constexpr int kDefaultsField = 11;
  const std::string fallback =
      encode_field(kDefaultsField, encode("AttributeProto", "name: 'slope' type: FLOAT f: 3"));
  const std::string functions =
      function("Outer", node("Inner", {"in"}, {"x"}, kLocal + reference("slope", "gain")) +
                            node("Inner", {"x"}, {"out"}, kLocal)) +
      function("Inner", node("LeakyRelu", {"in"}, {"out"}, reference("alpha", "slope")), fallback);
  const auto call = [&](const std::string& attributes) {
    return run_on_pair(
        load_bytes(encode_model(x_to_y_ + node("Outer", {"x"}, {"y"}, kLocal + attributes)) + functions));
  };
  EXPECT_EQ(call(float_attribute("gain", 5)), (Floats{1, -30}));
  EXPECT_EQ(call(""), (Floats{1, -18}));
}

TEST_F(Functions, HaveTheirOwnOpsetAndMayReturnTheirInput) {
  const std::string old_clip = function("Old", "opset_import { version: 10 } input: 'unused' output: 'in' " +
                                                   node("Clip", {"in"}, {"out"}, float_attribute("min", 0)));
  const std::string graph = x_to_y_ + node("Old", {"x"}, {"a", "b"}, kLocal) + node("Add", {"a", "b"}, {"y"});
  EXPECT_EQ(run_on_pair(load_bytes(encode_model(graph) + old_clip)), (Floats{2, -2}));
}

TEST_F(Functions, AreToldApartByOverload) {
  const std::string functions = function("F", node("Abs", {"in"}, {"out"})) +
                                function("F", node("Neg", {"in"}, {"out"}), encode_field(13, "negating"));
  const std::string call =
      encode("NodeProto", kLocal + "op_type: 'F' input: 'x' output: 'y'") + encode_field(8, "negating");
  EXPECT_EQ(
      run_on_pair(load_bytes(encode_model(x_to_y_) + encode_field(7, encode_field(1, call)) + functions)),
      (Floats{-1, 2}));
}

TEST_F(Functions, MustEndAndFit) {
  const std::string model = encode_model(x_to_y_ + node("F0", {"x"}, {"y"}, kLocal));
  const auto doubling = [](const std::string& name, const std::string& callee) {
    return function(name, node(callee, {"in"}, {"half"}, kLocal) + node(callee, {"half"}, {"out"}, kLocal));
  };
  expect_bytes_refused(model + doubling("F0", "F1") + doubling("F1", "F0"), {"calls itself"});
  std::string tower;
  for (int i = 0; i < 50; ++i) tower += doubling("F" + std::to_string(i), "F" + std::to_string(i + 1));
  expect_bytes_refused(model + tower, {"more nodes than the limit"});
  const std::string named = kLocal + "name: '" + std::string(2000, 'n') + "'";
  std::string wordy = function("F16", node("Neg", {"in"}, {"out"}));
  for (int i = 0; i < 16; ++i) {
    const std::string callee = "F" + std::to_string(i + 1);
    wordy += function("F" + std::to_string(i),
                      node(callee, {"in"}, {"half"}, named) + node(callee, {"half"}, {"out"}, named));
  }
  expect_bytes_refused(model + wordy, {"inlined", "limit of 256 MiB"});
  expect_bytes_refused(model + function("F0", node("Neg", {"x"}, {"out"})),
                       {"node 'y/out' (Neg)", "'y/x'", "undefined"});
}

}  // namespace
}  // namespace inlay::test
