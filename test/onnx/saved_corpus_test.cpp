// Each model in the folder that INLAY_MODELS_DIR names gives the same bits from a saved plan as from ONNX,
// also when its weights stream.

#include <gtest/gtest.h>

#include <cstdlib>

#include "onnx/loaded_model.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"

namespace inlay::test {
namespace {

using DimsByName = std::map<std::string, int64_t>;

class SlowSavedCorpus : public testing::TestWithParam<const char*> {
 protected:
  /// Only the smallest data set is run, which is quickest and lies furthest inside the bounds.
  void SetUp() override {
    const char* const corpus = std::getenv("INLAY_MODELS_DIR");
    if (!corpus) GTEST_SKIP() << "INLAY_MODELS_DIR does not name a folder of models with their data sets";
    const std::filesystem::path folder = std::filesystem::path(corpus) / GetParam();
    model_ = onnx::import_model(*graph_, folder / "model.onnx");
    size_t least = SIZE_MAX;
    for (const std::filesystem::path& path : subfolders(folder, "test_data_set_")) {
      const std::vector<HostTensorND> inputs = onnx::read_data_set(path, model_).inputs;
      const DimsByName dims = dims_of(inputs);
      for (const auto& [name, value] : dims) bounds_[name] = std::max(bounds_[name], value);
      size_t elements = 0;
      for (const HostTensorND& tensor : inputs) elements += tensor.shape().total_nr_elems();
      if (elements >= least) continue;
      least = elements;
      dims_ = dims;
      for (size_t i = 0; i < inputs.size(); ++i) feed_[model_.inputs[i].name] = inputs[i];
    }
    ASSERT_FALSE(feed_.empty());
  }

  DimsByName dims_of(const std::vector<HostTensorND>& inputs) const {
    DimsByName dims;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Dims& shape = model_.inputs[i].var.type().shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string name = shape[axis].to_string();
        if (shape[axis] == Dim::symbol(name)) dims[name] = inputs[i].shape().extent(axis);
      }
    }
    return dims;
  }

  /// With `allowance`, the plan is also loaded with only so many bytes beyond its arena, inputs and outputs.
  void expect_round_trip(const char* kind, const GraphOptions& options,
                         std::optional<size_t> allowance = {}) {
    SCOPED_TRACE(kind);
    graph_->options() = options;
    // The last session lives until this one has run, so that the two share their packed weights.
    Session original = graph_->compile_session(model_.inputs, model_.outputs);
    const ScratchFolder folder;
    original.save(folder.path("model.inlay"));
    Session loaded = Session::load(folder.path("model.inlay"));
    EXPECT_EQ(loaded.arena_bytes(), original.arena_bytes());
    expect_same_bits(original, loaded, feed_);
    if (allowance) {
      const size_t limit = loaded.arena_bytes() + loaded.summary().io_bytes + *allowance;
      Session streamed = Session::load(folder.path("model.inlay"), {.threads = 1, .memory_limit = limit});
      expect_same_bits(original, streamed, feed_);
    }
    last_ = std::move(original);
  }

  DimsByName dims_;
  DimsByName bounds_;

 private:
  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  onnx::Model model_;
  Feed feed_;
  std::optional<Session> last_;
};

TEST_P(SlowSavedCorpus, GivesTheSameBits) {
  expect_round_trip("fixed", {.fixed_dims = dims_}, 12 << 20);
  expect_round_trip("bounded", {.max_dims = bounds_});
  expect_round_trip("lean", {.lean = true, .max_dims = bounds_});
}

INSTANTIATE_TEST_SUITE_P(, SlowSavedCorpus,
                         testing::Values("bert_base", "densenet121", "efficientnet_b0", "gpt2",
                                         "hrnet_w18_small", "inception_v3", "llama_kv", "mobilenet_v2",
                                         "nasnetalarge", "resnet50", "shufflenet_v2_x1_0", "squeezenet1_1",
                                         "unet", "vit_b_16", "whisper_tiny_encoder"),
                         [](const auto& model) { return std::string(model.param); });

}  // namespace
}  // namespace inlay::test
