// A model's files: damage to them, and how weights are found and read.

#include <fstream>
#include <numeric>

#include "onnx/fixture.h"

namespace inlay::test {
namespace {

namespace fs = std::filesystem;

const std::string kLfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 4000\n";

Floats ramp(size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

HostTensorND load_output(const LoadedModel& loaded) {
  return loaded.model().outputs.at(0).var.type().constant->load();
}

bool is_mapped(const fs::path& file) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(fs::canonical(file).string())) return true;
  }
  return false;
}

/// A model whose output is the initializer "w", with `data` as that tensor's field `field`.
std::string embedding(size_t count, int field, const std::string& data, const std::string& doc = "") {
  const std::string tensor = encode(
      "TensorProto", "name: 'w' data_type: 1 doc_string: '" + doc + "' dims: " + std::to_string(count));
  return encode_model(graph_output("w")) +
         encode_field(7, encode_field(5, tensor + encode_field(field, data)));
}

constexpr int kFloatData = 4;
constexpr int kRawData = 9;

using ModelFile = OnnxTest;

TEST_F(ModelFile, MustBeAModel) {
  expect_error([&] { LoadedModel(folder_.path("absent.onnx")); }, {"absent.onnx", "No such file"});
  expect_error([&] { LoadedModel(folder_.path("")); }, {"a folder"});
  expect_bytes_refused("", {"empty"});
  expect_bytes_refused(kLfsPointer, {"Git LFS pointer"});
  expect_bytes_refused("<!DOCTYPE html><html>Not found</html>", {"no ONNX"});
  expect_bytes_refused(std::string(5000, '\0'), {"damaged"});
  expect_bytes_refused(encode("TensorProto", "dims: 1 data_type: 1 float_data: 1"), {"no ONNX"});
}

TEST_F(ModelFile, IsRefusedWhereverItIsCutOff) {
  const std::string whole = encode_model(x_to_y_ + node("Neg", {"x"}, {"y"}));
  for (size_t size = 1; size < whole.size(); ++size) expect_bytes_refused(whole.substr(0, size), {"cut off"});
}

TEST_F(ModelFile, SurvivesAnyDamagedByte) {
  const std::string whole =
      encode_model(graph_input("x", {"n", "1", "4", "4"}) + graph_output("y") +
                   "initializer { name: 'w' data_type: 1 dims: [1, 1, 1, 2] float_data: [1, 2] } " +
                   node("Conv", {"x", "w"}, {"c"}, ints_attribute("pads", {0, 1, 0, 1})) +
                   node("Flatten", {"c"}, {"y"}, int_attribute("axis", 2)));
  size_t refused = 0;
  for (size_t place = 0; place < whole.size(); ++place) {
    for (const int flipped_bits : {0x01, 0x08, 0x80}) {
      std::string damaged = whole;
      damaged[place] = static_cast<char>(damaged[place] ^ flipped_bits);
      try {
        load_bytes(damaged);
      } catch (const InvalidArgument&) {
        ++refused;
      } catch (const Unsupported&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, whole.size());
}

TEST_F(ModelFile, LimitsNesting) {
  // Large messages and small ones are parsed in different ways.
  for (const size_t name_size : {1, 2000}) {
    std::string graph = encode_field(2, std::string(name_size, 'g'));
    for (int depth = 0; depth < 22; ++depth) graph = encode_field(1, encode_field(5, encode_field(6, graph)));
    expect_bytes_refused(encode_model("") + encode_field(7, graph), {"nested deeper than the limit of 64"});
  }
}

TEST_F(ModelFile, LimitsNodes) {
  const std::string empty_node = encode_field(1, "");
  std::string nodes;
  for (int i = 0; i <= 1'000'000; ++i) nodes += empty_node;
  expect_bytes_refused(encode_model("") + encode_field(7, nodes), {"more nodes than the limit of 1000000"});
}

using Weights = OnnxTest;

TEST_F(Weights, MustFitTheirShape) {
  const auto refuse = [&](const std::string& fields, const Strings& parts) {
    expect_refused(graph_output("w") + "initializer { name: 'w' " + fields + " }", parts);
  };
  refuse("data_type: 1 dims: 3 float_data: [1, 2]", {"initializer 'w'", "too little data", "2 values"});
  refuse("data_type: 1 dims: 1 raw_data: 'abcde'", {"too much data", "5 bytes"});
  refuse("data_type: 1 dims: 1000000000000", {"too little data"});
  refuse("data_type: 1 dims: [4294967296, 4294967296]", {"overflows"});
  refuse("data_type: 1 dims: -1", {"negative extent"});
  refuse("dims: 0", {"element type is undefined"});
  expect_bytes_refused(embedding(1001, kRawData, bytes_of(ramp(1000))),
                       {"too little data", "4000 bytes", "4004"});
}

TEST_F(Weights, InTheModelAreMappedOnlyWhileLoaded) {
  const Floats values = ramp(50'000);
  for (const int field : {kRawData, kFloatData}) {
    size_t mapped = 0;
    // Of four places in a row, one is aligned.
    for (const char* padding : {"", "a", "ab", "abc"}) {
      const LoadedModel loaded = load_bytes(embedding(values.size(), field, bytes_of(values), padding));
      {
        const HostTensorND data = load_output(loaded);
        EXPECT_EQ(reinterpret_cast<uintptr_t>(data.raw_ptr()) % sizeof(float), 0U);
        EXPECT_TRUE(values_of(data) == values);
        mapped += is_mapped(folder_.path("model.onnx")) ? 1 : 0;
      }
      EXPECT_FALSE(is_mapped(folder_.path("model.onnx")));
    }
    EXPECT_EQ(mapped, 1U);
  }
}

TEST_F(Weights, InTheModelOutliveItsNameButNotItsBytes) {
  const LoadedModel loaded = load_bytes(embedding(50'000, kRawData, bytes_of(ramp(50'000))));
  fs::rename(folder_.path("model.onnx"), folder_.path("moved.onnx"));
  EXPECT_EQ(values_of(load_output(loaded)).back(), 49'999);
  fs::resize_file(folder_.path("moved.onnx"), 1000);
  expect_error([&] { load_output(loaded); }, {"model.onnx", "has changed"});
}

TEST_F(Weights, MayBeSparse) {
  const auto sparse = [&](const std::string& indices) {
    return load(
        graph_output("w") +
        "sparse_initializer { dims: [2, 2] values { name: 'w' data_type: 1 dims: 2 float_data: [5, 6] } "
        "indices { data_type: 7 " +
        indices + " } }");
  };
  EXPECT_EQ(values_of(load_output(sparse("dims: 2 int64_data: [1, 2]"))), (Floats{0, 5, 6, 0}));
  EXPECT_EQ(values_of(load_output(sparse("dims: [2, 2] int64_data: [0, 0, 1, 1]"))), (Floats{5, 0, 0, 6}));
  expect_error([&] { load_output(sparse("dims: 2 int64_data: [1, 4]")); }, {"index 4"});
}

class ExternalWeights : public OnnxTest {
 protected:
  static constexpr int64_t kCount = 20'000;

  static std::string graph(const std::string& location, const std::string& offset = "0") {
    return graph_output("w") + external_initializer("w", kCount, location, offset);
  }

  const Floats values_ = ramp(kCount);
};

TEST_F(ExternalWeights, AreMappedOnlyWhileLoaded) {
  const fs::path file = folder_.write("data/w.bin", std::string(12, 'x') + bytes_of(values_));
  const LoadedModel loaded = load(graph("./data/w.bin", "12"));
  loaded.model().check_weight_files();
  EXPECT_FALSE(is_mapped(file));
  std::optional<HostTensorND> data = load_output(loaded);
  EXPECT_TRUE(is_mapped(file));
  EXPECT_TRUE(values_of(*data) == values_);
  data.reset();
  EXPECT_FALSE(is_mapped(file));
}

TEST_F(ExternalWeights, AreNotNeededToPlan) {
  LoadedModel loaded = load(graph_input("x", {std::to_string(kCount)}) + graph_output("y") +
                            external_initializer("w", kCount, "w.bin") + node("Add", {"x", "w"}, {"y"}));
  EXPECT_EQ(loaded.compile().summary().weight_bytes, kCount * sizeof(float));
  expect_error([&] { loaded.model().check_weight_files(); }, {"w.bin", "No such file"});
  expect_error([&] { loaded.run({tensor_of({kCount}, values_)}); }, {"w.bin", "No such file"});
  folder_.write("w.bin", bytes_of(values_));
  EXPECT_EQ(values_of(loaded.run({tensor_of({kCount}, values_)})[0]).back(), 2 * values_.back());
}

TEST_F(ExternalWeights, AreCheckedAgainstTheirFile) {
  folder_.write("w.bin", bytes_of(values_));
  expect_refused(graph("w.bin", "4"), {"initializer 'w'", "w.bin", "80000 bytes", "80004"});
  expect_refused(graph("w.bin", "9223372036854775807"), {"cut off"});
  expect_refused(graph("w.bin", "-4"), {"offset is '-4'"});
  expect_refused(graph("w.bin", "99999999999999999999"), {"no number of bytes"});
  folder_.write("w.bin", kLfsPointer);
  expect_refused(graph("w.bin"), {"w.bin", "Git LFS pointer"});
}

TEST_F(ExternalWeights, MustLieInTheModelsFolder) {
  const fs::path outside = folder_.write("inner-not/w.bin", bytes_of(values_));
  const auto refuse = [&](const std::string& location) {
    expect_error([&] { LoadedModel(folder_.write("inner/model.onnx", encode_model(graph(location)))); },
                 {"outside the model's folder"});
  };
  refuse("../inner-not/w.bin");
  refuse("data/../../inner-not/w.bin");
  refuse(outside);
  fs::create_symlink(outside, folder_.path("inner/link.bin"));
  refuse("link.bin");
  fs::create_directory_symlink(outside.parent_path(), folder_.path("inner/data"));
  refuse("data/w.bin");
  expect_refused(graph(""), {"no valid location"});
}

TEST_F(ExternalWeights, MayBeLinksOfAHuggingFaceCache) {
  folder_.write("models--a--b/blobs/1f", encode_model(graph("model.onnx_data")));
  folder_.write("models--a--b/blobs/2e", bytes_of(values_));
  const fs::path snapshot = folder_.path("models--a--b/snapshots/3d/onnx");
  fs::create_directories(snapshot);
  fs::create_symlink("../../../blobs/1f", snapshot / "model.onnx");
  fs::create_symlink("../../../blobs/2e", snapshot / "model.onnx_data");
  EXPECT_TRUE(values_of(load_output(LoadedModel(snapshot / "model.onnx"))) == values_);
}

}  // namespace
}  // namespace inlay::test
