// ONNX's own single-operator cases. INLAY_ONNX_CASES=TEXT runs only those with TEXT in their names.

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

#include "inlay/core/error.h"
#include "onnx/loaded_model.h"

namespace inlay::test {
namespace {

namespace fs = std::filesystem;

struct Suite {
  const char* folder;
  size_t least_passing;
};

constexpr Suite kSuites[] = {{INLAY_TEST_DATA_DIR "/onnx-tests/node", 1150},
                             {"/usr/share/libonnx-testdata/data/node", 690}};

class Conformance : public testing::Test {
 protected:
  void SetUp() override {
    for (const Suite& suite : kSuites) {
      if (!fs::exists(suite.folder)) continue;
      cases_ = subfolders(suite.folder, "test_");
      least_passing_ = suite.least_passing;
      return;
    }
    GTEST_SKIP() << "ONNX's test data is missing; install libonnx-testdata";
  }

  std::vector<fs::path> cases_;
  size_t least_passing_ = 0;
};

bool names_what_is_missing(const std::string& message) {
  return message.find("\n  the operator ") != std::string::npos ||
         message.find("\n  the type ") != std::string::npos ||
         message.find("\n  Dropout: training mode") != std::string::npos;
}

// Every case that is imported must pass below, so this counts those that pass.
TEST_F(Conformance, EachCaseIsImportedOrRefusedByName) {
  size_t imported = 0;
  for (const fs::path& folder : cases_) {
    try {
      const LoadedModel model(folder / "model.onnx");
      ++imported;
    } catch (const Unsupported& refusal) {
      EXPECT_TRUE(names_what_is_missing(refusal.what())) << refusal.what();
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
  std::printf("%zu of %zu cases are supported\n", imported, cases_.size());
  EXPECT_GE(imported, least_passing_);
}

onnx::Tolerance backend_tolerance(DType dtype) {
  if (dtype == dtype::Float16()) return {.of_largest = 0, .relative = 1e-2, .absolute = 1e-3};
  return {.of_largest = 0, .relative = 1e-3, .absolute = 1e-5};
}

/// Empty for a case that passes or is refused at import.
std::string faults_of(const fs::path& folder, CompNode comp_node) {
  std::optional<LoadedModel> model;
  try {
    model.emplace(folder / "model.onnx");
    model->place_on(comp_node);
    std::string faults;
    for (const fs::path& set : subfolders(folder, "test_data_set_")) {
      faults += model->mismatches(onnx::read_data_set(set, model->model()), backend_tolerance);
    }
    return faults;
  } catch (const Unsupported& refusal) {
    return model ? refusal.what() : "";
  } catch (const Error& error) {
    return error.what();
  }
}

constexpr size_t kShards = 4;

class ConformanceShard : public Conformance, public testing::WithParamInterface<size_t> {
 protected:
  void expect_right_answers(const char* comp_node) {
    const char* const filter = std::getenv("INLAY_ONNX_CASES");
    for (size_t i = GetParam(); i < cases_.size(); i += kShards) {
      const std::string name = cases_[i].filename();
      if (filter && name.find(filter) == std::string::npos) continue;
      const std::string faults = faults_of(cases_[i], CompNode::load(comp_node));
      if (!faults.empty()) ADD_FAILURE() << name << ": " << faults;
    }
  }
};

TEST_P(ConformanceShard, OnTheCpu) { expect_right_answers("cpu0"); }
TEST_P(ConformanceShard, OnTheSimulator) { expect_right_answers("sim0"); }

INSTANTIATE_TEST_SUITE_P(, ConformanceShard, testing::Range<size_t>(0, kShards));

}  // namespace
}  // namespace inlay::test
