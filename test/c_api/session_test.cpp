#include <algorithm>
#include <cstdlib>
#include <future>

#include "fixture.h"

namespace inlay::test {
namespace {

/// As in "x float32 n:-1:8 :2:2", with each axis's name, extent and bound.
std::string describe(const inlay_port& port) {
  std::string text = std::string(port.name) + " " + inlay_dtype_name(port.dtype);
  for (size_t axis = 0; axis < port.rank; ++axis) {
    text += std::string(" ") + port.dim_names[axis] + ":" + std::to_string(port.shape[axis]) + ":" +
            std::to_string(port.max_shape[axis]);
  }
  return text;
}

/// The inputs, then the outputs.
std::vector<std::string> ports_of(const inlay_session* session) {
  std::vector<std::string> ports;
  for (const auto& [count_ports, get_port] :
       {std::pair(&inlay_session_input_count, &inlay_session_input_port),
        std::pair(&inlay_session_output_count, &inlay_session_output_port)}) {
    size_t count = 0;
    ok(count_ports(session, &count));
    for (size_t index = 0; index < count; ++index) {
      const inlay_port* port = nullptr;
      ok(get_port(session, index, &port));
      ports.push_back(describe(*port));
    }
  }
  return ports;
}

TEST_F(CApi, TellsItsVersion) { EXPECT_STREQ(inlay_version(), INLAY_VERSION); }

TEST_F(CApi, RunsAnOnnxFileWithoutOptionsOnEachShape) {
  inlay_session* session = nullptr;
  ok(inlay_session_open(write_model(kSwapAndDouble).c_str(), nullptr, &session));
  const Owned<inlay_session> owned(session);
  EXPECT_EQ(run_on_rows(session, {1, 2}), (Floats{4, 2}));
  EXPECT_EQ(run_on_rows(session, {1, -2, 3, 4}), (Floats{0, 2, 8, 6}));
  EXPECT_EQ(shape_of(output_of(session)), (Extents{2, 2}));
  EXPECT_EQ(run_on_rows(session, {}), Floats());
  EXPECT_EQ(shape_of(output_of(session)), (Extents{0, 2}));
}

TEST_F(CApi, ListsPortsWithTheirDimsAndBounds) {
  ok(inlay_options_set_max_dim(options(), "n", 8));
  ok(inlay_options_set_dim(options(), "k", 5));
  const auto session = open(R"((float[n, k] x, int64[m, 3] z) => (float[a, k] y, int64[2, b] where) {
    y = Concat<axis = 0>(x, x)  where = NonZero(z) })");
  EXPECT_EQ(ports_of(session.get()),
            (std::vector<std::string>{"x float32 n:-1:8 k:5:5", "z int64 m:-1:-1 :3:3",
                                      "y float32 2*n:-1:16 k:5:5", "where int64 :2:2 :-1:-1"}));
}

TEST_F(CApi, CarriesEveryDTypeUnderItsOnnxNumber) {
  struct Case {
    std::string onnx_name;
    inlay_dtype dtype;
    size_t size;
  };
  for (const auto& [type, dtype, size] : {Case{"float", INLAY_FLOAT32, 4},
                                          {"double", INLAY_FLOAT64, 8},
                                          {"float16", INLAY_FLOAT16, 2},
                                          {"bfloat16", INLAY_BFLOAT16, 2},
                                          {"bool", INLAY_BOOL, 1},
                                          {"int8", INLAY_INT8, 1},
                                          {"int16", INLAY_INT16, 2},
                                          {"int32", INLAY_INT32, 4},
                                          {"int64", INLAY_INT64, 8},
                                          {"uint8", INLAY_UINT8, 1},
                                          {"uint16", INLAY_UINT16, 2},
                                          {"uint32", INLAY_UINT32, 4},
                                          {"uint64", INLAY_UINT64, 8}}) {
    SCOPED_TRACE(type);
    EXPECT_EQ(inlay_dtype_size(dtype), size);
    const auto session = open("(" + type + "[1] x) => (" + type +
                              "[1] y) { y = Cast<to = " + std::to_string(dtype) + ">(x) }");
    const int64_t one = 1;
    ok(inlay_session_bind_input(session.get(), "x", dtype, &one, 1, &one, sizeof(one)));
    ok(inlay_session_run(session.get()));
    std::vector<uint8_t> expected(size);
    expected[0] = 1;
    EXPECT_EQ(output_of(session.get()).dtype, dtype);
    EXPECT_EQ(values_of<uint8_t>(output_of(session.get())), expected);
  }
  EXPECT_EQ(inlay_dtype_size(8), 0u);
  EXPECT_STREQ(inlay_dtype_name(-1), "unknown");
}

TEST_F(CApi, TakesAScalarWithoutAShape) {
  const auto session = open("(float x) => (float y) { y = Neg(x) }");
  const float x = 3;
  ok(inlay_session_bind_input(session.get(), "x", INLAY_FLOAT32, nullptr, 0, &x, sizeof(x)));
  ok(inlay_session_run(session.get()));
  EXPECT_EQ(output_of(session.get()).rank, 0u);
  EXPECT_EQ(values_of(output_of(session.get())), Floats{-3});
}

TEST_F(CApi, ReadsAndWritesBoundMemoryInPlace) {
  const auto session = open(kSwapAndDouble);
  Floats x{1, 2}, y{9, 9, 9};
  bind_rows(session.get(), x);
  ok(inlay_session_bind_output(session.get(), "y", INLAY_FLOAT32, y.data(), 12));
  x[0] = 5;
  ok(inlay_session_run(session.get()));
  EXPECT_EQ(y, (Floats{4, 10, 9}));
  EXPECT_EQ(output_of(session.get()).data, y.data());
  EXPECT_EQ(output_of(session.get()).bytes, 8u);

  const Floats larger{1, 2, 3, 4};
  bind_rows(session.get(), larger);
  EXPECT_EQ(refused(inlay_session_run(session.get()), "output 'y'", INLAY_NOT_ENOUGH_MEMORY), 16u);
  EXPECT_EQ(y, (Floats{4, 10, 9}));
}

TEST_F(CApi, TellsTheNextShapeAndKeepsTheLastResult) {
  ok(inlay_options_set_max_dim(options(), "n", 8));
  const auto session = open(kSwapAndDouble);
  run_on_rows(session.get(), {1, 2});
  const Floats larger(6);
  bind_rows(session.get(), larger);
  const inlay_tensor* next = nullptr;
  ok(inlay_session_output_shape(session.get(), "y", &next));
  EXPECT_EQ(values_of(output_of(session.get())), (Floats{4, 2}));
  EXPECT_EQ(shape_of(*next), (Extents{3, 2}));
  EXPECT_EQ(next->bytes, 24u);
  EXPECT_EQ(next->data, nullptr);
}

TEST_F(CApi, GivesAShapeThatDependsOnDataAfterTheRun) {
  const auto session =
      open("(float[n, 2] x) => (int64[k, 2] y) { found = NonZero(x)  y = Transpose(found) }");
  const Floats x{0, 7, 0, 0, 5, 6};
  bind_rows(session.get(), x);
  const inlay_tensor* next = nullptr;
  ok(inlay_session_output_shape(session.get(), "y", &next));
  EXPECT_EQ(next, nullptr);
  ok(inlay_session_run(session.get()));
  EXPECT_EQ(shape_of(output_of(session.get())), (Extents{3, 2}));
  EXPECT_EQ(values_of<int64_t>(output_of(session.get())), (Extents{0, 1, 2, 0, 2, 1}));
}

TEST_F(CApi, RunsInTheCallersArenaOfTheAnnouncedSize) {
  ok(inlay_options_set_max_dim(options(), "n", 100));
  const auto session = open(kSwapAndDouble);
  EXPECT_EQ(size_of(session.get(), INLAY_SIZE_IO), 1600u);
  EXPECT_GE(size_of(session.get(), INLAY_SIZE_WEIGHTS), 32u);
  const size_t bytes = size_of(session.get(), INLAY_SIZE_ARENA);
  const size_t alignment = size_of(session.get(), INLAY_SIZE_ARENA_ALIGNMENT);
  ASSERT_GE(bytes, 800u);

  std::vector<char> memory(bytes + 2 * alignment, 'u');
  char* const block = memory.data() + alignment - reinterpret_cast<uintptr_t>(memory.data()) % alignment;
  EXPECT_EQ(
      refused(inlay_session_set_arena(session.get(), block, bytes - 1), "arena", INLAY_NOT_ENOUGH_MEMORY),
      bytes);
  refused(inlay_session_set_arena(session.get(), block + alignment / 2, bytes), "multiple of");
  ok(inlay_session_set_arena(session.get(), block, bytes));
  EXPECT_EQ(run_on_rows(session.get(), Floats(200, 1)), Floats(200, 2));
  EXPECT_LT(std::count(block, block + bytes, 'u'), static_cast<ptrdiff_t>(bytes));
  std::fill_n(block, bytes, 'u');
  EXPECT_EQ(memory, std::vector<char>(memory.size(), 'u'));
}

TEST_F(CApi, TakesNoBlockForAnEmptyArena) {
  const auto session = open("(float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }");
  ASSERT_EQ(size_of(session.get(), INLAY_SIZE_ARENA), 0u);
  ok(inlay_session_set_arena(session.get(), nullptr, 0));
  EXPECT_EQ(run_on_rows(session.get(), {1, 2}), (Floats{-1, -2}));
}

TEST_F(CApi, ABudgetIsMetOrRefusedWithTheLeastThatWillDo) {
  const std::string path = write_model(kWideMiddle);
  const size_t plain = size_of(open_file(path).get(), INLAY_SIZE_ARENA);
  ok(inlay_options_set_lean(options(), 1));
  EXPECT_LT(size_of(open_file(path).get(), INLAY_SIZE_ARENA), plain);

  ok(inlay_options_set_lean(options(), 0));
  ok(inlay_options_set_arena_budget(options(), 1));
  const size_t least = refused(try_open(path), "budget", INLAY_NOT_ENOUGH_MEMORY);
  EXPECT_LT(least, plain);
  ok(inlay_options_set_arena_budget(options(), least));
  EXPECT_EQ(size_of(open_file(path).get(), INLAY_SIZE_ARENA), least);
}

TEST_F(CApi, AMemoryLimitIsMetOrRefusedWithTheLeastThatWillDo) {
  const std::string path = write_model(kWideMiddle);
  const size_t plain = size_of(open_file(path).get(), INLAY_SIZE_PROCESS);
  ok(inlay_options_set_memory_limit(options(), 1));
  const size_t least = refused(try_open(path), "memory limit", INLAY_NOT_ENOUGH_MEMORY);
  EXPECT_LE(least, plain);
  ok(inlay_options_set_memory_limit(options(), least));
  const auto session = open_file(path);
  EXPECT_EQ(size_of(session.get(), INLAY_SIZE_PROCESS), least);
  EXPECT_EQ(size_of(session.get(), INLAY_SIZE_RESIDENT_WEIGHTS) +
                size_of(session.get(), INLAY_SIZE_STREAMED_WEIGHTS),
            size_of(session.get(), INLAY_SIZE_WEIGHTS));
}

TEST_F(CApi, FlushesDenormalsOnlyWhenAsked) {
  const std::string onnx = write_model("(float[1, 2] x) => (float[1, 2] y) { y = Add(x, x) }");
  const std::string plan = folder_.path("m.inlay");
  ok(inlay_session_save(open_file(onnx).get(), plan.c_str()));
  for (const std::string& path : {onnx, plan}) {
    for (const int flushes : {0, 1}) {
      ok(inlay_options_set_flush_denormals(options(), flushes));
      EXPECT_EQ(run_on_rows(open_file(path).get(), {0x1p-140f, 1}), (Floats{flushes ? 0 : 0x1p-139f, 2}));
    }
  }
}

TEST_F(CApi, ForksRunAtOnceAndOutliveTheirOrigin) {
  auto origin = open(kSwapAndDouble);
  const auto fork = [&] {
    inlay_session* session = nullptr;
    ok(inlay_session_fork(origin.get(), &session));
    return Owned<inlay_session>(session);
  };
  Owned<inlay_session> first = fork(), second = fork();
  origin.reset();
  const auto serve = [](Owned<inlay_session> session, float value) {
    for (size_t turn = 0; turn < 50; ++turn) {
      const size_t count = 2 + turn % 3 * 2;
      EXPECT_EQ(run_on_rows(session.get(), Floats(count, value)), Floats(count, 2 * value));
    }
  };
  auto other = std::async(std::launch::async, serve, std::move(first), 1);
  serve(std::move(second), 3);
  other.get();
}

TEST_F(CApi, ASavedPlanKeepsNamesBoundsAndSizesWithoutItsModel) {
  ok(inlay_options_set_max_dim(options(), "n", 8));
  const std::string onnx = write_model(kSwapAndDouble);
  auto compiled = open_file(onnx);
  const auto ports = ports_of(compiled.get());
  const size_t arena = size_of(compiled.get(), INLAY_SIZE_ARENA);
  // The contents tell a plan from a model, whatever the name.
  const std::string plan = folder_.path("plan.onnx");
  ok(inlay_session_save(compiled.get(), plan.c_str()));
  compiled.reset();
  std::filesystem::remove(onnx);

  reset_options();
  ok(inlay_options_set_threads(options(), 2));
  ok(inlay_options_set_check_weights(options(), 1));
  const auto loaded = open_file(plan);
  EXPECT_EQ(ports_of(loaded.get()), ports);
  EXPECT_EQ(size_of(loaded.get(), INLAY_SIZE_ARENA), arena);
  EXPECT_EQ(run_on_rows(loaded.get(), {1, -2, 3, 4}), (Floats{0, 2, 8, 6}));
  const Floats too_many(18);
  bind_rows(loaded.get(), too_many);
  refused(inlay_session_run(loaded.get()), "above its bound of 8");
}

TEST_F(CApi, SavingFixesAFreeDimAtItsPresentValue) {
  const auto compiled = open(kSwapAndDouble);
  const std::string plan = folder_.path("m.inlay");
  refused(inlay_session_save(compiled.get(), plan.c_str()), "'n'");
  const Floats x(6);
  bind_rows(compiled.get(), x);
  ok(inlay_session_save(compiled.get(), plan.c_str()));
  EXPECT_EQ(ports_of(open_file(plan).get()).front(), "x float32 n:3:3 :2:2");
}

}  // namespace
}  // namespace inlay::test
