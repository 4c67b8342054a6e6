// Whole networks: ONNX's light ones, and the corpus in the folder that INLAY_MODELS_DIR names.

#include <gtest/gtest.h>

#include <cstdlib>

#include "inlay/core/simulator.h"
#include "onnx/loaded_model.h"
#include "support/opencl.h"

namespace inlay::test {
namespace {

namespace fs = std::filesystem;

using NetworkTest = testing::TestWithParam<const char*>;

std::string network_name(const testing::TestParamInfo<const char*>& info) { return info.param; }
onnx::Tolerance default_tolerance(DType) { return {}; }

class SlowLightNetwork : public NetworkTest {};

TEST_P(SlowLightNetwork, Matches) {
  const std::string stem = INLAY_TEST_DATA_DIR "/onnx-tests/light/light_" + std::string(GetParam());
  if (!fs::exists(stem + ".onnx")) GTEST_SKIP() << stem << ".onnx is missing";
  LoadedModel network(stem + ".onnx");
  // ONNX's runner feeds this ramp.
  const HostTensorND image(CompNode::default_cpu(), network.model().inputs.at(0).var.shape());
  const size_t count = image.shape().total_nr_elems();
  for (size_t i = 0; i < count; ++i)
    image.ptr<float>()[i] = static_cast<float>(i) / static_cast<float>(count);
  const onnx::DataSet set{{image}, {onnx::read_tensor_proto(stem + "_output_0.pb").value}};
  EXPECT_EQ(network.mismatches(set, default_tolerance), "");
}

INSTANTIATE_TEST_SUITE_P(, SlowLightNetwork,
                         testing::Values("bvlc_alexnet", "densenet121", "inception_v1", "inception_v2",
                                         "resnet50", "shufflenet", "squeezenet", "vgg19", "zfnet512"),
                         network_name);

class SlowCorpus : public NetworkTest {
 protected:
  void SetUp() override {
    const char* const corpus = std::getenv("INLAY_MODELS_DIR");
    if (!corpus) GTEST_SKIP() << "INLAY_MODELS_DIR does not name a folder of models with their data sets";
    const fs::path folder = fs::path(corpus) / GetParam();
    network_.emplace(folder / "model.onnx");
    for (const fs::path& set : subfolders(folder, "test_data_set_")) {
      sets_.push_back(onnx::read_data_set(set, network_->model()));
    }
    ASSERT_FALSE(sets_.empty());
  }

  void expect_all_sets_match() {
    for (size_t i = 0; i < sets_.size(); ++i) {
      EXPECT_EQ(network_->mismatches(sets_[i], default_tolerance), "") << "in data set " << i;
    }
  }

  std::map<std::string, int64_t> largest_dims() const {
    std::map<std::string, int64_t> largest;
    for (const onnx::DataSet& set : sets_) {
      for (size_t i = 0; i < set.inputs.size(); ++i) {
        const Dims& shape = network_->model().inputs[i].var.type().shape;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          const std::string name = shape[axis].to_string();
          if (shape[axis] == Dim::symbol(name))
            largest[name] = std::max(largest[name], set.inputs[i].shape().extent(axis));
        }
      }
    }
    return largest;
  }

  std::optional<LoadedModel> network_;
  std::vector<onnx::DataSet> sets_;
};

TEST_P(SlowCorpus, MatchesOnEverySet) { expect_all_sets_match(); }

TEST_P(SlowCorpus, RunsEverySetFromOneBoundedPlan) {
  network_->options().fixed_dims = largest_dims();
  const size_t fixed_bytes = network_->compile().arena_bytes();
  std::swap(network_->options().fixed_dims, network_->options().max_dims);
  AsyncExecutable& bounded = network_->compile();
  EXPECT_LE(static_cast<double>(bounded.arena_bytes()), 1.15 * static_cast<double>(fixed_bytes));
  for (const PlanSummary::DynamicTensor& tensor : bounded.summary().dynamic_tensors) {
    ADD_FAILURE() << tensor.var.name << " is dynamic: " << tensor.reason;
  }
  expect_all_sets_match();
  EXPECT_EQ(bounded.plan_count(), 1U);
}

TEST_P(SlowCorpus, MatchesFromALeanBoundedPlanAndUnderTheLeastBudget) {
  network_->options().max_dims = largest_dims();
  network_->options().lean = true;
  EXPECT_GT(network_->compile().summary().trade_off.loops, 0U);
  expect_all_sets_match();

  sets_.resize(1);
  network_->options() = {.sweep = true, .fixed_dims = largest_dims()};
  const PlanSummary plain = network_->compile().summary();
  network_->options().sweep = false;
  network_->options().memory_budget = plain.sweep.back().arena_bytes;
  EXPECT_LT(network_->compile().arena_bytes(), plain.arena_bytes);
  expect_all_sets_match();
}

TEST_P(SlowCorpus, SendsOnlyItsOutputsBackFromTheSimulator) {
  const CompNode simulated = CompNode::load("sim0");
  const auto& simulator = dynamic_cast<const Simulator&>(simulated.device());
  size_t expected_bytes = simulator.traffic().bytes_to_host;
  for (const onnx::DataSet& set : sets_) {
    for (const auto& output : set.expected_outputs)
      expected_bytes += output.value().layout().span().dist_byte();
  }
  network_->place_on(simulated);
  expect_all_sets_match();
  EXPECT_EQ(simulator.traffic().bytes_to_host, expected_bytes);
}

TEST_P(SlowCorpus, MatchesOnOpenClFixedBoundedAndStreamed) {
  SKIP_WITHOUT_NAMED_OPENCL();
  network_->place_on(opencl_node());
  network_->options().max_dims = largest_dims();
  const auto check = [&] {
    const PlanSummary plan = network_->compile().summary();
    EXPECT_LE(50 * plan.host_steps.size(), plan.steps.size());
    EXPECT_TRUE(plan.dynamic_tensors.empty());
    expect_all_sets_match();
    return plan;
  };
  check();

  sets_.resize(1);
  network_->options().max_dims = {};
  network_->options().fixed_dims = largest_dims();
  const PlanSummary resident = check();
  network_->options().device_memory_limit = resident.weight_bytes / 3 + resident.arena_bytes;
  EXPECT_LE(check().process.device_bytes.value(), network_->options().device_memory_limit);
}

INSTANTIATE_TEST_SUITE_P(, SlowCorpus,
                         testing::Values("bert_base", "densenet121", "efficientnet_b0", "gpt2",
                                         "hrnet_w18_small", "inception_v3", "llama_kv", "mobilenet_v2",
                                         "nasnetalarge", "resnet50", "shufflenet_v2_x1_0", "squeezenet1_1",
                                         "unet", "vit_b_16", "whisper_tiny_encoder"),
                         network_name);

}  // namespace
}  // namespace inlay::test
