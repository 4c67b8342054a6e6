#include <limits>

#include "fixture.h"

namespace inlay::test {
namespace {

class CApiErrors : public CApi {
 protected:
  /// Returns the path of a saved `kSwapAndDouble`, and leaves the options at their defaults.
  std::string save_plan() {
    ok(inlay_options_set_dim(options(), "n", 1));
    const std::string path = folder_.path("m.inlay");
    ok(inlay_session_save(open(kSwapAndDouble).get(), path.c_str()));
    reset_options();
    return path;
  }
};

TEST_F(CApiErrors, NullIsSuccessAndCanBeFreed) {
  EXPECT_EQ(inlay_error_kind(nullptr), INLAY_OK);
  EXPECT_STREQ(inlay_error_message(nullptr), "");
  EXPECT_EQ(inlay_error_needed_bytes(nullptr), 0u);
  inlay_error_free(nullptr);
  inlay_options_free(nullptr);
  inlay_session_free(nullptr);
}

TEST_F(CApiErrors, NullOptionsAreRefused) {
  for (inlay_error* error :
       {inlay_options_create(nullptr), inlay_options_set_threads(nullptr, 1),
        inlay_options_set_flush_denormals(nullptr, 1), inlay_options_set_check_weights(nullptr, 1),
        inlay_options_set_dim(nullptr, "n", 1), inlay_options_set_max_dim(nullptr, "n", 1),
        inlay_options_set_arena_budget(nullptr, 1), inlay_options_set_lean(nullptr, 1),
        inlay_options_set_winograd(nullptr, 1)}) {
    refused(error, "'options' is null");
  }
}

TEST_F(CApiErrors, ANullSessionIsRefusedAndResultsAreCleared) {
  const auto real = open(kSwapAndDouble);
  const inlay_port some_port = {};
  const inlay_tensor some_tensor = {};
  inlay_session* fork = real.get();
  const inlay_port *input = &some_port, *output = &some_port;
  const inlay_tensor *value = &some_tensor, *shape = &some_tensor;
  size_t inputs = 1, outputs = 1, bytes = 1;
  float x = 0;
  for (inlay_error* error :
       {inlay_session_open("m.onnx", nullptr, nullptr), inlay_session_fork(nullptr, &fork),
        inlay_session_save(nullptr, "m.inlay"), inlay_session_input_count(nullptr, &inputs),
        inlay_session_output_count(nullptr, &outputs), inlay_session_input_port(nullptr, 0, &input),
        inlay_session_output_port(nullptr, 0, &output), inlay_session_size(nullptr, INLAY_SIZE_ARENA, &bytes),
        inlay_session_set_arena(nullptr, &x, 4),
        inlay_session_bind_input(nullptr, "x", INLAY_FLOAT32, nullptr, 0, &x, 4),
        inlay_session_bind_output(nullptr, "y", INLAY_FLOAT32, &x, 4), inlay_session_run(nullptr),
        inlay_session_output(nullptr, "y", &value), inlay_session_output_shape(nullptr, "y", &shape)}) {
    refused(error, "'session' is null");
  }
  EXPECT_FALSE(fork || input || output || value || shape || inputs || outputs || bytes);
}

TEST_F(CApiErrors, EveryOtherNullArgumentIsNamed) {
  const auto owned = open(kSwapAndDouble);
  inlay_session* const session = owned.get();
  inlay_session* opened = nullptr;
  const inlay_tensor* tensor = nullptr;
  const int64_t shape[] = {1, 2};
  float data[2] = {};
  const std::pair<inlay_error*, std::string> cases[] = {
      {inlay_options_set_dim(options(), nullptr, 1), "name"},
      {inlay_options_set_max_dim(options(), nullptr, 1), "name"},
      {inlay_session_open(nullptr, nullptr, &opened), "path"},
      {inlay_session_fork(session, nullptr), "fork"},
      {inlay_session_save(session, nullptr), "path"},
      {inlay_session_input_count(session, nullptr), "count"},
      {inlay_session_output_count(session, nullptr), "count"},
      {inlay_session_input_port(session, 0, nullptr), "port"},
      {inlay_session_output_port(session, 0, nullptr), "port"},
      {inlay_session_size(session, INLAY_SIZE_IO, nullptr), "bytes"},
      {inlay_session_set_arena(session, nullptr, 64), "block"},
      {inlay_session_bind_input(session, nullptr, INLAY_FLOAT32, shape, 2, data, 8), "name"},
      {inlay_session_bind_input(session, "x", INLAY_FLOAT32, nullptr, 2, data, 8), "shape"},
      {inlay_session_bind_input(session, "x", INLAY_FLOAT32, shape, 2, nullptr, 8), "data"},
      {inlay_session_bind_output(session, nullptr, INLAY_FLOAT32, data, 8), "name"},
      {inlay_session_bind_output(session, "y", INLAY_FLOAT32, nullptr, 8), "data"},
      {inlay_session_output(session, nullptr, &tensor), "name"},
      {inlay_session_output(session, "y", nullptr), "tensor"},
      {inlay_session_output_shape(session, nullptr, &tensor), "name"},
      {inlay_session_output_shape(session, "y", nullptr), "tensor"},
  };
  for (const auto& [error, argument] : cases) refused(error, "'" + argument + "' is null");
}

TEST_F(CApiErrors, BadOptionsAreRefused) {
  refused(inlay_options_set_threads(options(), -1), "cannot be -1");
  refused(inlay_options_set_dim(options(), "n", -2), "'n' cannot be -2");
  refused(inlay_options_set_max_dim(options(), "n", -3), "'n' cannot be -3");
  ok(inlay_options_set_dim(options(), "batch", 1));
  refused(try_open(write_model(kSwapAndDouble)), "no input has a dim 'batch'");
}

TEST_F(CApiErrors, BadCallsLeaveTheSessionUsable) {
  const auto owned = open(kSwapAndDouble);
  inlay_session* const session = owned.get();
  float data[4] = {};
  const auto bind = [&](const char* name, inlay_dtype dtype, const Extents& shape, size_t offset = 0) {
    return inlay_session_bind_input(session, name, dtype, shape.data(), shape.size(),
                                    reinterpret_cast<char*>(data) + offset, sizeof(data) - offset);
  };
  const inlay_port* port = nullptr;
  const inlay_tensor* tensor = nullptr;
  size_t bytes = 0;
  refused(inlay_session_input_port(session, 1, &port), "no input 1");
  refused(inlay_session_output_port(session, 1, &port), "no output 1");
  refused(inlay_session_size(session, 0, &bytes), "number 0");
  refused(inlay_session_size(session, INLAY_SIZE_ARENA, &bytes), "nothing sets the dim 'n'");
  refused(inlay_session_run(session), "input 'x' has no tensor");
  refused(inlay_session_output(session, "y", &tensor), "has no value");
  refused(inlay_session_output(session, "z", &tensor), "no output 'z'; it has 'y'");
  refused(inlay_session_output_shape(session, "z", &tensor), "no output 'z'; it has 'y'");
  refused(inlay_session_bind_output(session, "z", INLAY_FLOAT32, data, 8), "no output 'z'");
  refused(inlay_session_bind_output(session, "y", INLAY_INT32, data, 8), "must be float32");
  refused(bind("z", INLAY_FLOAT32, {1, 2}), "no input 'z'; it has 'x'");
  refused(bind("x", 99, {1, 2}), "number 99");
  refused(bind("x", INLAY_FLOAT32, {-1, 2}), "cannot be -1");
  refused(bind("x", INLAY_FLOAT32, Extents(13, 1)), "rank 13");
  refused(bind("x", INLAY_FLOAT32, {3, 2}), "takes 24 bytes, but was given 16");
  refused(bind("x", INLAY_FLOAT32, {std::numeric_limits<int64_t>::max(), 2}), "");
  refused(bind("x", INLAY_FLOAT32, {int64_t{1} << 61, 2}), "");
  refused(bind("x", INLAY_FLOAT32, {1, 2}, 1), "multiple of 4");
  ok(bind("x", INLAY_INT32, {1, 2}));
  refused(inlay_session_run(session), "must be float32, not int32");
  EXPECT_EQ(run_on_rows(session, {1, 2}), (Floats{4, 2}));

  ok(bind("x", INLAY_FLOAT32, {1, 3}));
  refused(inlay_session_run(session), "axis 1 must be 2");
  refused(inlay_session_output(session, "y", &tensor), "has no value");
}

TEST_F(CApiErrors, AKernelsErrorComesBackFromTheRun) {
  const auto session =
      open("(int64[1] i) => (float[1] y) <float[2] table = {5, 6}> { y = Gather(table, i) }");
  const int64_t one = 1;
  int64_t index = 7;
  ok(inlay_session_bind_input(session.get(), "i", INLAY_INT64, &one, 1, &index, sizeof(index)));
  refused(inlay_session_run(session.get()), "7");
  index = 1;
  ok(inlay_session_run(session.get()));
  EXPECT_EQ(values_of(output_of(session.get())), Floats{6});
}

TEST_F(CApiErrors, BadFilesAreRefusedByKind) {
  refused(try_open(folder_.path("missing.onnx")), "missing.onnx");
  refused(try_open(folder_.path("")), folder_.path(""));
  refused(try_open(folder_.write("text.onnx", "not a model")), "text.onnx");
  refused(try_open(write_model("(float[1] x) => (float[1] y) { y = Levitate(x) }")), "Levitate",
          INLAY_UNSUPPORTED);

  const auto session = open_file(save_plan());
  refused(inlay_session_save(session.get(), folder_.path("absent/m.inlay").c_str()), "absent");
  const std::string bytes = folder_.read("m.inlay");
  refused(try_open(folder_.write("cut.inlay", bytes.substr(0, bytes.size() / 2))), "cut.inlay");
}

TEST_F(CApiErrors, ADamagedWeightIsFoundWhenAsked) {
  save_plan();
  std::string bytes = folder_.read("m.inlay");
  constexpr size_t kHeaderBytes = 48;
  const float two = 2;
  const size_t place =
      bytes.find(std::string(reinterpret_cast<const char*>(&two), sizeof(two)), kHeaderBytes);
  bytes.at(place) ^= 1;
  const std::string damaged = folder_.write("damaged.inlay", bytes);
  ok(try_open(damaged));
  ok(inlay_options_set_check_weights(options(), 1));
  refused(try_open(damaged), "checksum");
}

TEST_F(CApiErrors, ASavedPlanRefusesEachOptionThatShapesAPlan) {
  const std::string plan = save_plan();
  const auto expect_refused = [&](inlay_error* setting, const std::string& setter) {
    ok(setting);
    refused(try_open(plan), "saved plan, which inlay_options_set_" + setter);
    reset_options();
  };
  expect_refused(inlay_options_set_dim(options(), "n", 1), "dim");
  expect_refused(inlay_options_set_max_dim(options(), "n", 1), "max_dim");
  expect_refused(inlay_options_set_min_dim(options(), "n", 1), "min_dim");
  expect_refused(inlay_options_set_dim_multiple(options(), "n", 1), "dim_multiple");
  expect_refused(inlay_options_set_arena_budget(options(), 1 << 20), "arena_budget");
  expect_refused(inlay_options_set_lean(options(), 1), "lean");
  expect_refused(inlay_options_set_winograd(options(), 0), "winograd");
}

}  // namespace
}  // namespace inlay::test
