// ONNX's own single-operator cases. INLAY_ONNX_CASES=TEXT runs only those with TEXT in their names.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <set>

#include "inlay/core/elements.h"
#include "inlay/core/error.h"
#include "onnx/loaded_model.h"
#include "support/opencl.h"

namespace inlay::test {
namespace {

namespace fs = std::filesystem;

struct Suite {
  const char* folder;
  /// The file in test/onnx/passing_cases that names the cases which must pass.
  const char* passing;
};

constexpr Suite kSuites[] = {
    {INLAY_TEST_DATA_DIR "/onnx-tests/node", "onnx_1.22_node.txt"},
    {"/usr/share/libonnx-testdata/data/node", "debian_1.12_node.txt"},
    {"/usr/share/libonnx-testdata/data/pytorch-converted", "debian_1.12_pytorch_converted.txt"},
    {"/usr/share/libonnx-testdata/data/pytorch-operator", "debian_1.12_pytorch_operator.txt"},
};

std::set<std::string> passing_cases(const Suite& suite) {
  std::ifstream file(fs::path("test/onnx/passing_cases") / suite.passing);
  return {std::istream_iterator<std::string>(file), std::istream_iterator<std::string>()};
}

class Conformance : public testing::Test {
 protected:
  void SetUp() override {
    for (const Suite& suite : kSuites) {
      if (fs::exists(suite.folder)) suites_.push_back(suite);
    }
    if (suites_.empty()) GTEST_SKIP() << "ONNX's test data is missing; install libonnx-testdata";
  }

  std::vector<Suite> suites_;
};

/// Such a case holds NumPy's draws. It never counts as passing, but its type, shape and range are checked.
bool is_random(const fs::path& folder) { return folder.filename().string().starts_with("test_bernoulli"); }

bool names_what_is_missing(const std::string& message) {
  return message.find("\n  the operator ") != std::string::npos ||
         message.find("\n  the type ") != std::string::npos ||
         message.find("\n  Dropout: training mode") != std::string::npos;
}

// Every case that is imported must pass below, so this pins those that pass.
void expect_imported_or_refused_by_name(const Suite& suite) {
  const std::set<std::string> passing = passing_cases(suite);
  ASSERT_FALSE(passing.empty()) << suite.passing << " cannot be read; run the test in the project's root";
  const std::vector<fs::path> cases = subfolders(suite.folder, "test_");
  ASSERT_FALSE(cases.empty()) << suite.folder;
  size_t imported = 0;
  for (const fs::path& folder : cases) {
    const std::string name = folder.filename();
    try {
      const LoadedModel model(folder / "model.onnx");
      if (is_random(folder)) continue;
      ++imported;
      if (!passing.contains(name))
        std::printf("%s is supported: add it to %s\n", name.c_str(), suite.passing);
    } catch (const Unsupported& refusal) {
      EXPECT_FALSE(passing.contains(name)) << "it must pass: " << refusal.what();
      EXPECT_TRUE(names_what_is_missing(refusal.what())) << refusal.what();
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
  std::printf("%zu of %zu cases in %s are supported\n", imported, cases.size(), suite.folder);
}

TEST_F(Conformance, EachCaseIsImportedOrRefusedByName) {
  for (const Suite& suite : suites_) expect_imported_or_refused_by_name(suite);
}

onnx::Tolerance backend_tolerance(DType dtype) {
  if (is_half(dtype)) return {.of_largest = 0, .relative = 1e-2, .absolute = 1e-3};
  return {.of_largest = 0, .relative = 1e-3, .absolute = 1e-5};
}

onnx::Tolerance any_draw(DType) { return {.of_largest = 0, .relative = 0, .absolute = 1}; }

/// The cases of ONNX 1.12 store bfloat16 tensors as uint16, since NumPy has no such type.
void restore_bfloat16(HostTensorND& tensor, SymbolVar var) {
  if (var.dtype() != dtype::BFloat16() || tensor.dtype() != dtype::Uint16()) return;
  const HostTensorND restored(tensor.comp_node(), tensor.shape(), var.dtype());
  std::copy_n(tensor.raw_ptr(), tensor.layout().span().dist_byte(), restored.raw_ptr());
  tensor = restored;
}

onnx::DataSet read_case(const fs::path& folder, const onnx::Model& model) {
  onnx::DataSet set = onnx::read_data_set(folder, model);
  for (size_t i = 0; i < set.inputs.size(); ++i) restore_bfloat16(set.inputs[i], model.inputs[i].var);
  for (size_t i = 0; i < set.expected_outputs.size(); ++i)
    restore_bfloat16(set.expected_outputs[i].value(), model.outputs[i].var);
  return set;
}

/// Empty for a case that passes or is refused at import.
std::string faults_of(const fs::path& folder, CompNode comp_node) {
  std::optional<LoadedModel> model;
  try {
    model.emplace(folder / "model.onnx");
    model->place_on(comp_node);
    std::string faults;
    for (const fs::path& set : subfolders(folder, "test_data_set_")) {
      faults +=
          model->mismatches(read_case(set, model->model()), is_random(folder) ? any_draw : backend_tolerance);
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
  void expect_right_answers(const std::string& comp_node) {
    const char* const filter = std::getenv("INLAY_ONNX_CASES");
    for (const Suite& suite : suites_) {
      const std::vector<fs::path> cases = subfolders(suite.folder, "test_");
      for (size_t i = GetParam(); i < cases.size(); i += kShards) {
        if (filter && cases[i].filename().string().find(filter) == std::string::npos) continue;
        const std::string faults = faults_of(cases[i], CompNode::load(comp_node));
        if (!faults.empty()) ADD_FAILURE() << cases[i].string() << ": " << faults;
      }
    }
  }
};

TEST_P(ConformanceShard, OnTheCpu) { expect_right_answers("cpu0"); }
TEST_P(ConformanceShard, OnTheSimulator) { expect_right_answers("sim0"); }

TEST_P(ConformanceShard, OnOpenCl) {
  SKIP_WITHOUT_NAMED_OPENCL();
  expect_right_answers(opencl_node().to_string());
}

INSTANTIATE_TEST_SUITE_P(, ConformanceShard, testing::Range<size_t>(0, kShards));

}  // namespace
}  // namespace inlay::test
