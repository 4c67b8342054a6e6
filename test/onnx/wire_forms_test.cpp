// The many valid ways to write one tensor.

#include <numeric>

#include "onnx/single_node.h"

namespace inlay::test {
namespace {

constexpr int kFloatData = 4;
constexpr int kRawData = 9;
constexpr int kDoubleData = 10;

class WireForms : public SingleNodeTest {
 protected:
  /// The value of an initializer "w" with these fields, which lies in a second part of the graph.
  HostTensorND read(const std::string& fields) {
    constexpr int kGraph = 7;
    constexpr int kInitializer = 5;
    const std::string tensor = fields + encode("TensorProto", "name: 'w'");
    return load_bytes(encode_model(graph_output("w")) +
                      encode_field(kGraph, encode_field(kInitializer, tensor)))
        .run({})
        .at(0);
  }
  HostTensorND read_sparse(const std::string& fields) {
    return load(graph_output("w") + "sparse_initializer { dims: 3 " + fields + " }").run({}).at(0);
  }

  template <class T>
  static std::vector<T> numbers(size_t first, size_t last) {
    std::vector<T> values(last - first);
    std::iota(values.begin(), values.end(), static_cast<T>(first));
    return values;
  }
  /// The numbers [first, last). 256 floats are enough to be left in the file.
  template <class T = float>
  static std::string data(int field, size_t first, size_t last) {
    return encode_field(field, bytes_of(numbers<T>(first, last)));
  }
  static std::string part(const std::string& text) { return encode("TensorProto", text); }
};

TEST_F(WireForms, ThePartsOfAListJoin) {
  const HostTensorND matrix = f32({256, 2}, numbers<double>(0, 512));
  const std::string rows = part("data_type: 1 dims: 256");
  const std::string columns = part("dims: 2");
  EXPECT_TRUE(is(read(rows + data(kFloatData, 0, 256) + columns + data(kFloatData, 256, 512)), matrix));
  EXPECT_TRUE(is(read(data(kFloatData, 0, 512) + rows + columns), matrix));
  EXPECT_TRUE(is(read(rows + columns + data(kFloatData, 0, 2) + data(kFloatData, 2, 512)), matrix));
  const std::string unpacked = '\x25' + bytes_of(Floats{511});
  EXPECT_TRUE(is(read(rows + columns + data(kFloatData, 0, 511) + unpacked), matrix));
  EXPECT_TRUE(is(read(part("data_type: 11 dims: 256") + data<double>(kDoubleData, 0, 256) + columns +
                      data<double>(kDoubleData, 256, 512)),
                 f64({256, 2}, numbers<double>(0, 512))));
  expect_error([&] { read(rows + data(kFloatData, 0, 256) + unpacked); }, {"too much data"});
}

TEST_F(WireForms, TheLastRawDataCounts) {
  EXPECT_TRUE(is(read(part("data_type: 1 dims: 2") + data(kRawData, 0, 256) + data(kRawData, 7, 9)),
                 f32({2}, {7, 8})));
  const std::string head = part("data_type: 1 dims: 256");
  const HostTensorND vector = f32({256}, numbers<double>(0, 256));
  EXPECT_TRUE(is(read(head + data(kRawData, 7, 9) + data(kRawData, 0, 256)), vector));
  EXPECT_TRUE(is(read(head + data(kRawData, 0, 256) + data(kFloatData, 1, 257)), vector));
}

TEST_F(WireForms, ASparseTensorNeedsIndicesOnlyForItsValues) {
  EXPECT_TRUE(is(read_sparse("values { name: 'w' data_type: 1 dims: 0 }"), f32({3}, {0, 0, 0})));
  const std::string value = "values { name: 'w' data_type: 1 dims: 1 float_data: 5 } ";
  EXPECT_TRUE(is(read_sparse(value + "indices { data_type: 6 dims: 1 int32_data: 2 }"), f32({3}, {0, 0, 5})));
  expect_error([&] { read_sparse(value); }, {"indices", "do not fit"});
}

}  // namespace
}  // namespace inlay::test
