#include <cmath>

#include "onnx/fixture.h"

namespace inlay::test {
namespace {

std::string npy(const std::string& dict, const std::string& data, char version = 1) {
  const std::string length =
      bytes_of<uint32_t>({static_cast<uint32_t>(dict.size() + 1)}).substr(0, version == 1 ? 2 : 4);
  return "\x93NUMPY" + std::string{version, 0} + length + dict + "\n" + data;
}

std::string dict(const std::string& descr, const std::string& shape,
                 const std::string& fortran_order = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }";
}

class Npy : public OnnxTest {
 protected:
  HostTensorND read(const std::string& bytes) { return onnx::read_npy(folder_.write("a.npy", bytes)); }
};

TEST_F(Npy, ReadsEveryVersion) {
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_EQ(values_of(read(npy(dict("<f4", "(2,)"), bytes_of<float>({1, 2}), version))), (Floats{1, 2}));
  }
  const std::string other_writer = R"({"shape":(1L,2L),"fortran_order":False,"descr":"f4"})";
  EXPECT_EQ(read(npy(other_writer, bytes_of<float>({1, 2}))).shape(), (TensorShape{1, 2}));
}

TEST_F(Npy, ReadsFortranOrderAndBigEndian) {
  const HostTensorND tensor = read(npy(dict(">i2", "(2, 3)", "True"), {0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0}));
  EXPECT_TRUE(tensor.layout().is_contiguous());
  EXPECT_EQ(tensor.shape(), (TensorShape{2, 3}));
  EXPECT_EQ(values_of<int16_t>(tensor), (std::vector<int16_t>{1, 2, 3, 4, 5, 256}));
}

TEST_F(Npy, ReadsScalarsEmptyArraysAndBools) {
  EXPECT_EQ(read(npy(dict("<f8", "()"), bytes_of<double>({3}))).shape(), TensorShape());
  EXPECT_EQ(read(npy(dict("<f2", "(0, 3)", "True"), "")).shape(), (TensorShape{0, 3}));
  EXPECT_EQ(read(npy(dict("|b1", "(1,)"), "\xff")).raw_ptr()[0], std::byte{1});
}

TEST_F(Npy, RefusesDamage) {
  const auto refuse = [&](const std::string& bytes, const char* cause) {
    expect_error([&] { read(bytes); }, {"a.npy", cause});
  };
  const std::string whole = npy(dict("<f4", "(2,)"), bytes_of<float>({1, 2}));
  for (size_t size = 1; size < whole.size(); ++size) refuse(whole.substr(0, size), "cut off");
  refuse("", "empty");
  refuse("1,2,3\n4,5,6\n", "no .npy file");
  refuse("PK\3\4 and so on", ".npz");
  refuse(whole + "more", "4 bytes after the data");
  refuse(npy(dict("<f4", "(2,)"), "", 4), "version 4");
  refuse(npy(dict("<f4", "(2 2)"), ""), "header is damaged");
  refuse(npy("{'descr': '<f4', 'shape': (0,)}", ""), "header is damaged");
  refuse(npy(dict("<f4", "(-1,)"), ""), "negative");
  refuse(npy(dict("<f4", "(1000000000000,)"), ""), "cut off");
  refuse(npy(dict("<f4", "(4294967296, 4294967296)"), ""), "overflows");
  expect_error<Unsupported>([&] { read(npy(dict("<c8", "(0,)"), "")); }, {"a.npy", "'<c8' (complex)"});
  expect_error<Unsupported>([&] { read(npy("{'descr': [('a', '<f4')]}", "")); }, {"structured"});
}

TEST_F(Npy, WritesWhatNumPyWrites) {
  const HostTensorND every_other =
      tensor_of<int32_t>({4}, {1, 2, 3, 4}).sub(TensorLayout({2}, {2}, dtype::Int32()));
  onnx::write_npy(folder_.path("a.npy"), every_other);
  EXPECT_EQ(folder_.read("a.npy"),
            npy(dict("<i4", "(2,)") + std::string(60, ' '), bytes_of<int32_t>({1, 3})));
  expect_error([&] { onnx::write_npy(folder_.path("absent/a.npy"), every_other); }, {"absent/a.npy"});
}

TEST_F(Npy, KeepsEveryDtype) {
  for (uint8_t number = 0; number <= static_cast<uint8_t>(DTypeEnum::Uint64); ++number) {
    const HostTensorND one = Scalar(1).to_tensor(static_cast<DTypeEnum>(number), {1, 1});
    onnx::write_npy(folder_.path("a.npy"), one);
    EXPECT_EQ(onnx::compare(onnx::read_npy(folder_.path("a.npy")), one).mismatch, "");
  }
}

class TensorProto : public OnnxTest {
 protected:
  onnx::NamedTensor read(const std::string& text) { return onnx::read_tensor_proto(write("t.pb", text)); }
  std::filesystem::path write(const std::string& name, const std::string& text) {
    return folder_.write(name, encode("TensorProto", text));
  }
};

TEST_F(TensorProto, ReadsTypedFields) {
  EXPECT_EQ(read("name: 'n' data_type: 1 dims: 0").name, "n");
  EXPECT_EQ(values_of<int8_t>(read("data_type: 3 dims: 2 int32_data: [-3, 4]").value),
            (std::vector<int8_t>{-3, 4}));
  EXPECT_EQ(*read("data_type: 12 uint64_data: 4000000000").value.ptr<uint32_t>(), 4'000'000'000U);
  EXPECT_EQ(*read("data_type: 11 double_data: 0.1").value.ptr<double>(), 0.1);
  EXPECT_TRUE(
      onnx::compare(read("data_type: 10 int32_data: 0x3e00").value, Scalar(1.5).to_tensor(dtype::Float16()))
          .matches);
  expect_error<Unsupported>([&] { read("data_type: 8 string_data: 'a'"); }, {"t.pb", "the type string"});
}

TEST_F(TensorProto, FormsADataSetByNameOrElseByNumber) {
  const LoadedModel loaded =
      load(graph_input("a", {}) + graph_input("b", {}) + graph_output("a") + graph_output("b"));
  const auto read_set = [&] { return onnx::read_data_set(folder_.path("set"), loaded.model()); };
  expect_error(read_set, {"set", "No such file"});
  write("set/input_0.pb", "name: 'b' data_type: 1 float_data: 2");
  expect_error(read_set, {"for the input 'a'"});
  write("set/input_1.pb", "name: 'a' data_type: 1 float_data: 1");
  write("set/output_1.pb", "data_type: 1 float_data: 3");
  const onnx::DataSet set = read_set();
  EXPECT_EQ(values_of(set.inputs.at(0)), Floats{1});
  EXPECT_EQ(values_of(set.inputs.at(1)), Floats{2});
  EXPECT_FALSE(set.expected_outputs.at(0));
  EXPECT_EQ(values_of(set.expected_outputs.at(1).value()), Floats{3});
  write("set/output_2.pb", "data_type: 1 float_data: 3");
  expect_error(read_set, {"output_2.pb", "no such output"});
}

onnx::Comparison compare(const Floats& actual, const Floats& expected,
                         const onnx::Tolerance& tolerance = {}) {
  return onnx::compare(tensor_of({1, actual.size()}, actual), tensor_of({1, expected.size()}, expected),
                       tolerance);
}

TEST(Compare, AllowsAShareOfTheLargestMagnitude) {
  EXPECT_TRUE(compare({-10000, 0.5}, {-10000, 0}).matches);
  const onnx::Comparison off = compare({-10000, 1.5, 2}, {-10000, 0, 0});
  EXPECT_FALSE(off.matches);
  EXPECT_EQ(off.largest_difference, 2);
  EXPECT_EQ(off.mismatch, "2 of 3 elements differ; element [0, 2] is 2, but 0 is expected");
  EXPECT_FALSE(compare({100, 0.5}, {100, 0}, {.of_largest = 0, .relative = 0.1}).matches);
  EXPECT_TRUE(compare({109, 0.5}, {100, 0}, {.of_largest = 0, .relative = 0.1, .absolute = 0.5}).matches);
}

TEST(Compare, LetsNoSpecialValueHideAnError) {
  EXPECT_TRUE(compare({NAN, INFINITY}, {NAN, INFINITY}).matches);
  EXPECT_FALSE(compare({NAN}, {1}).matches);
  EXPECT_FALSE(compare({1}, {NAN}).matches);
  EXPECT_FALSE(compare({-INFINITY}, {INFINITY}).matches);
  EXPECT_FALSE(compare({INFINITY, 2}, {INFINITY, 1}).matches);
}

TEST(Compare, WantsEqualIntegersShapesAndDtypes) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  EXPECT_FALSE(
      onnx::compare(tensor_of<int64_t>({1}, {kLarge + 1}), tensor_of<int64_t>({1}, {kLarge})).matches);
  EXPECT_FALSE(compare({1, 1}, {1}).matches);
  EXPECT_EQ(onnx::compare(tensor_of<int32_t>({1}, {1}), tensor_of<float>({1}, {1})).mismatch,
            "its dtype is int32, but float32 is expected");
}

}  // namespace
}  // namespace inlay::test
