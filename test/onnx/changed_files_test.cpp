// Weights whose files are absent, replaced or written to while the model is in use.

#include <sys/resource.h>

#include "onnx/fixture.h"

namespace inlay::test {
namespace {

namespace fs = std::filesystem;

/// y = x + w for any number of rows of x, with w in the model's own file or in another.
class ChangedWeights : public OnnxTest, public testing::WithParamInterface<const char*> {
 protected:
  static constexpr size_t kCount = 20'000;

  std::string file_with(float weight) const {
    const std::string data = bytes_of(Floats(kCount, weight));
    if (is_external()) return data;
    const std::string tensor =
        encode("TensorProto", "name: 'w' data_type: 1 dims: " + std::to_string(kCount));
    return encode_model(sum_) + encode_field(7, encode_field(5, tensor + encode_field(9, data)));
  }

  LoadedModel load_with(float weight) {
    // An hour old, so that a write shows in its time however coarse the clock.
    fs::last_write_time(folder_.write(GetParam(), file_with(weight)),
                        fs::file_time_type::clock::now() - std::chrono::hours(1));
    return is_external() ? load(sum_ + external_initializer("w", kCount, "w.bin")) : LoadedModel(path());
  }

  static float last_sum(LoadedModel& loaded, size_t rows) {
    return values_of(loaded.run({tensor_of({rows, kCount}, Floats(rows * kCount, 1))})[0]).back();
  }

  bool is_external() const { return GetParam() == std::string("w.bin"); }
  std::string path() const { return folder_.path(GetParam()); }

  const std::string sum_ =
      graph_input("x", {"n", std::to_string(kCount)}) + graph_output("y") + node("Add", {"x", "w"}, {"y"});
};

TEST_P(ChangedWeights, StayThoseOfTheFileThatWasOpened) {
  LoadedModel loaded = load_with(2);
  fs::rename(folder_.write("new", file_with(5)), path());
  EXPECT_EQ(last_sum(loaded, 1), 3);
  fs::remove(path());
  loaded.compile();
  EXPECT_EQ(last_sum(loaded, 2), 3);
}

TEST_P(ChangedWeights, AreAnErrorOnceTruncated) {
  LoadedModel loaded = load_with(2);
  EXPECT_EQ(last_sum(loaded, 1), 3);
  fs::resize_file(path(), 0);
  for (const size_t rows : {1, 2}) expect_error([&] { last_sum(loaded, rows); }, {GetParam(), "has changed"});
}

TEST_P(ChangedWeights, AreAnErrorOnceOverwritten) {
  LoadedModel loaded = load_with(2);
  EXPECT_EQ(last_sum(loaded, 1), 3);
  folder_.write(GetParam(), file_with(5));
  expect_error([&] { last_sum(loaded, 1); }, {GetParam(), "has changed"});
}

INSTANTIATE_TEST_SUITE_P(In, ChangedWeights, testing::Values("w.bin", "model.onnx"));

using WeightFiles = OnnxTest;

TEST_F(WeightFiles, MayBeMoreThanAProcessCanOpen) {
  constexpr int kFiles = 300;
  std::string graph = x_to_y_;
  Strings terms{"x"};
  for (int i = 0; i < kFiles; ++i) {
    terms.push_back("w" + std::to_string(i));
    folder_.write(terms.back(), bytes_of(Floats{1, 2}));
    graph += external_initializer(terms.back(), 2, terms.back());
  }
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{100, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  EXPECT_EQ(run_on_pair(load(graph + node("Sum", terms, {"y"}))), (Floats{1 + kFiles, 2 * kFiles - 2}));
  setrlimit(RLIMIT_NOFILE, &before);
}

TEST_F(WeightFiles, ThatAreNotKeptOpenMustNotBeReplaced) {
  std::string graph = graph_output("w99");
  for (int i = 0; i < 100; ++i) {
    const std::string name = "w" + std::to_string(i);
    folder_.write(name, bytes_of(Floats(20, 1)));
    graph += graph_output(name) + external_initializer(name, 20, name);
  }
  LoadedModel loaded = load(graph);
  fs::rename(folder_.write("new", bytes_of(Floats(20, 2))), folder_.path("w99"));
  expect_error([&] { loaded.run({}); }, {"w99", "has changed"});
}

TEST_F(WeightFiles, AreNotNeededToPlanHoweverSmall) {
  LoadedModel loaded =
      load(graph_input("x", {"1", "1", "2"}) + graph_output("y") + external_initializer("scale", 1, "w.bin") +
           external_initializer("bias", 2, "w.bin", "4") +
           "initializer { name: 'pads' data_type: 7 dims: 6 int64_data: [0, 0, 1, 0, 0, 0] }" +
           node("Sqrt", {"scale"}, {"root"}) + node("Mul", {"x", "root"}, {"scaled"}) +
           node("Add", {"scaled", "bias"}, {"sum"}) + node("Pad", {"sum", "pads", "scale"}, {"padded"}) +
           node("MaxPool", {"padded"}, {"y"}, ints_attribute("kernel_shape", {2})));
  EXPECT_GT(loaded.compile().summary().weight_bytes, 0U);
  const std::vector<HostTensorND> inputs{tensor_of({1, 1, 2}, Floats{1, 2})};
  expect_error([&] { loaded.run(inputs); }, {"w.bin", "No such file"});
  folder_.write("w.bin", bytes_of(Floats{4, 1, 3}));
  EXPECT_EQ(values_of(loaded.run(inputs)[0]), (Floats{4, 7}));
}

}  // namespace
}  // namespace inlay::test
