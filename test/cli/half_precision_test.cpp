// The tolerances of each dtype, and bfloat16 in NumPy files and made-up inputs.

#include <algorithm>

#include "inlay/core/elements.h"
#include "model_command.h"

namespace inlay::test {
namespace {

using ::onnx::TensorProto;

class Tolerances : public ModelCommand {
 protected:
  /// Whether a result of `actual` in this dtype passes for `expected`.
  bool matches(DType dtype, float actual, double expected, Words flags = {}) const {
    const auto type = dtype == dtype::Float32()   ? TensorProto::FLOAT
                      : dtype == dtype::Float16() ? TensorProto::FLOAT16
                                                  : TensorProto::BFLOAT16;
    ::onnx::ModelProto model =
        parse_model("(float[1] x) => (float[1] y) { y = Cast<to = " + std::to_string(type) + ">(x) }");
    model.mutable_graph()->mutable_output(0)->mutable_type()->mutable_tensor_type()->set_elem_type(type);
    write_model(model);
    flags.insert(flags.end(), {"--json", "--data", write_set("set", {{actual}})});
    TensorProto tensor;
    tensor.set_data_type(type);
    tensor.add_dims(1);
    tensor.set_raw_data(make_real_tensor({&expected, 1}, {1}, dtype).raw_ptr(), dtype.size());
    folder_.write("set/output_0.pb", tensor.SerializeAsString());
    return call("run", flags).json().at("matches");
  }
};

TEST_F(Tolerances, OfFloat32) {
  const DType dtype = dtype::Float32();
  EXPECT_TRUE(matches(dtype, 100.009F, 100));
  EXPECT_FALSE(matches(dtype, 100.011F, 100));
  EXPECT_FALSE(matches(dtype, 1e-9F, 0));
  EXPECT_TRUE(matches(dtype, 100.109F, 100, {"--absolute-tolerance", "0.1"}));
  EXPECT_FALSE(matches(dtype, 100.109F, 100, {"--absolute-tolerance", "0.1", "--tolerance", "0"}));
  expect_refusal("run", {"--absolute-tolerance=-1"}, "--absolute-tolerance: '-1' is not a number from 0 up");
}

TEST_F(Tolerances, OfFloat16) {
  const DType dtype = dtype::Float16();
  EXPECT_TRUE(matches(dtype, 101, 100));
  EXPECT_FALSE(matches(dtype, 101.25F, 100));
  EXPECT_TRUE(matches(dtype, 9e-4F, 0));
  EXPECT_FALSE(matches(dtype, 1.1e-3F, 0));
  EXPECT_FALSE(matches(dtype, 9e-4F, 0, {"--absolute-tolerance", "0"}));
  EXPECT_FALSE(matches(dtype, 9e-4F, 0, {"--tolerance", "0.5"}));
  EXPECT_FALSE(matches(dtype, 101, 100, {"--tolerance", "1e-4"}));
}

TEST_F(Tolerances, OfBFloat16) {
  const DType dtype = dtype::BFloat16();
  EXPECT_TRUE(matches(dtype, 108, 100));
  EXPECT_FALSE(matches(dtype, 109, 100));
  EXPECT_TRUE(matches(dtype, 7e-3F, 0));
  EXPECT_FALSE(matches(dtype, 9e-3F, 0));
}

class BFloat16Command : public ModelCommand {
 protected:
  BFloat16Command() { write_model("(bfloat16[n] x) => (bfloat16[n] y) { y = Identity(x) }"); }
};

TEST_F(BFloat16Command, ReadsAndSavesFloat32Files) {
  Floats given(20'000);
  for (size_t i = 0; i < given.size(); ++i) given[i] = static_cast<float>(i % 251);
  Floats expected = given;
  given.back() = 259;
  expected.back() = 260;
  const nlohmann::json result =
      answer("run", {"--input", "x=" + write_npy("x.npy", tensor_of({given.size()}, given)), save_});
  EXPECT_EQ(result["sets"][0]["outputs"][0]["dtype"], "bfloat16");
  EXPECT_EQ(saved("0/output_0"), expected);
  expect_refusal("run", {"--input", "x=" + write_npy("x.npy", tensor_of<double>({1}, {1}))}, "bfloat16");
}

TEST_F(BFloat16Command, MakesUpInputsBelowOne) {
  answer("run", {"--dim", "n=10000", save_});
  const auto [least, most] = std::ranges::minmax(saved("0/output_0"));
  EXPECT_EQ(least, -1);
  EXPECT_EQ(most, 127.F / 128);
}

}  // namespace
}  // namespace inlay::test
