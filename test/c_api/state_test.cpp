#include "fixture.h"

namespace inlay::test {
namespace {

/// Keeps each row of x as a column, so that a state below its capacity is strided.
constexpr const char* kColumns =
    R"((float[2, past] kept, float[n, 2] x) => (float[2, all] next, float[all, 2] y) {
  columns = Transpose(x)  next = Concat<axis = 1>(kept, columns)  y = Transpose(next) })";

class CApiState : public CApi {
 protected:
  CApiState() {
    ok(inlay_options_set_state(options(), "next", "kept"));
    ok(inlay_options_set_max_dim(options(), "past", 32));
    ok(inlay_options_set_max_dim(options(), "n", 2));
  }
};

size_t length_of(const inlay_session* session) {
  size_t length = 0;
  ok(inlay_session_state_length(session, &length));
  return length;
}

Floats read_kept(inlay_session* session) {
  const inlay_tensor* tensor = nullptr;
  ok(inlay_session_state_shape(session, "kept", &tensor));
  Floats values(tensor->bytes / sizeof(float));
  ok(inlay_session_read_state(session, "kept", INLAY_FLOAT32, values.data(), tensor->bytes));
  return values;
}

inlay_error* write_kept(inlay_session* session, const Floats& values) {
  const int64_t shape[] = {2, std::ssize(values) / 2};
  return inlay_session_write_state(session, "kept", INLAY_FLOAT32, shape, 2, values.data(),
                                   values.size() * sizeof(float));
}

TEST_F(CApiState, IsListedApartFromInputsAndOutputs) {
  const auto session = open(kColumns);
  for (const auto counter :
       {inlay_session_input_count, inlay_session_output_count, inlay_session_state_count}) {
    size_t count = 0;
    ok(counter(session.get(), &count));
    EXPECT_EQ(count, 1U);
  }
  const inlay_port* port = nullptr;
  ok(inlay_session_state_port(session.get(), 0, &port));
  EXPECT_STREQ(port->name, "kept");
  EXPECT_EQ(Extents(port->shape, port->shape + port->rank), Extents({2, -1}));
  EXPECT_EQ(Extents(port->max_shape, port->max_shape + port->rank), Extents({2, 32}));
  EXPECT_EQ(size_of(session.get(), INLAY_SIZE_STATE), 256U);
}

TEST_F(CApiState, GrowsAndIsReadCutWrittenAndReset) {
  const std::string plan = folder_.path("m.inlay");
  const auto compiled = open(kColumns);
  ok(inlay_session_save(compiled.get(), plan.c_str()));
  reset_options();
  const auto loaded = open_file(plan);
  for (inlay_session* session : {compiled.get(), loaded.get()}) {
    EXPECT_EQ(read_kept(session), Floats());
    run_on_rows(session, {1, 2, 3, 4});
    EXPECT_EQ(run_on_rows(session, {5, 6}), Floats({1, 2, 3, 4, 5, 6}));
    EXPECT_EQ(length_of(session), 3U);
    EXPECT_EQ(read_kept(session), Floats({1, 3, 5, 2, 4, 6}));
    ok(inlay_session_truncate_state(session, 1));
    EXPECT_EQ(run_on_rows(session, {7, 8}), Floats({1, 2, 7, 8}));
    ok(write_kept(session, {10, 30, 20, 40}));
    EXPECT_EQ(run_on_rows(session, {7, 8}), Floats({10, 20, 30, 40, 7, 8}));
    ok(inlay_session_reset_state(session));
    EXPECT_EQ(length_of(session), 0U);
    EXPECT_EQ(run_on_rows(session, {7, 8}), Floats({7, 8}));
  }
}

TEST_F(CApiState, AForkHasItsOwnCopy) {
  const auto session = open(kColumns);
  run_on_rows(session.get(), {1, 2});
  inlay_session* forked = nullptr;
  ok(inlay_session_fork(session.get(), &forked));
  const Owned<inlay_session> fork(forked);
  EXPECT_EQ(run_on_rows(forked, {3, 4}), Floats({1, 2, 3, 4}));
  EXPECT_EQ(read_kept(session.get()), Floats({1, 2}));
}

TEST_F(CApiState, MayBeKeptAsFloat16) {
  ok(inlay_options_set_float16_state(options(), 1));
  const auto session = open(kColumns);
  EXPECT_EQ(size_of(session.get(), INLAY_SIZE_STATE), 128U);
  ok(write_kept(session.get(), {1, 2049}));
  std::vector<uint16_t> halves(2);
  ok(inlay_session_read_state(session.get(), "kept", INLAY_FLOAT16, halves.data(), 4));
  EXPECT_EQ(halves, std::vector<uint16_t>({0x3c00, 0x6800}));
  refused(inlay_session_read_state(session.get(), "kept", INLAY_FLOAT32, halves.data(), 4),
          "must be float16");
}

TEST_F(CApiState, AnOutputMayHaveOnlyItsLastPosition) {
  reset_options();
  ok(inlay_options_set_last_position(options(), "y"));
  EXPECT_EQ(run_on_rows(open(kSwapAndDouble).get(), {1, 2, 3, 4}), Floats({8, 6}));
}

TEST_F(CApiState, BadCallsLeaveItWhole) {
  const auto owned = open(kColumns);
  inlay_session* const session = owned.get();
  const Floats full(64, 3);
  ok(write_kept(session, full));
  const Floats row = {1, 2};
  bind_rows(session, row);
  refused(inlay_session_run(session), "over its capacity");
  refused(write_kept(session, Floats(66)), "cannot be (2, 33)");
  refused(inlay_session_truncate_state(session, 33), "cannot be cut to 33");
  float small[2] = {};
  const int64_t shape[] = {2, 2};
  refused(inlay_session_write_state(session, "kept", INLAY_FLOAT32, shape, 2, small, sizeof small),
          "state 'kept' of float32 (2, 2) takes 16 bytes");
  EXPECT_EQ(refused(inlay_session_read_state(session, "kept", INLAY_FLOAT32, small, sizeof small),
                    "its buffer has 8", INLAY_NOT_ENOUGH_MEMORY),
            256U);
  refused(inlay_session_read_state(session, "kept", INLAY_FLOAT32, nullptr, 256), "'data' is null");
  refused(inlay_session_read_state(session, "x", INLAY_FLOAT32, small, sizeof small), "no state 'x'");
  const inlay_port* port = nullptr;
  refused(inlay_session_state_port(session, 1, &port), "there is no state 1");
  refused(inlay_session_state_shape(session, "kept", nullptr), "'tensor' is null");
  refused(inlay_session_reset_state(nullptr), "'session' is null");
  refused(inlay_options_set_state(options(), "next", nullptr), "'input' is null");
  refused(inlay_options_set_last_position(options(), nullptr), "'output' is null");
  EXPECT_EQ(read_kept(session), full);
}

TEST_F(CApiState, ASavedPlanRefusesItsOptions) {
  const std::string plan = folder_.path("m.inlay");
  ok(inlay_session_save(open(kColumns).get(), plan.c_str()));
  reset_options();
  ok(inlay_options_set_last_position(options(), "y"));
  refused(try_open(plan), "inlay_options_set_last_position cannot");
  ok(inlay_options_set_float16_state(options(), 1));
  refused(try_open(plan), "inlay_options_set_float16_state cannot");
  ok(inlay_options_set_state(options(), "next", "kept"));
  refused(try_open(plan), "inlay_options_set_state cannot");
}

}  // namespace
}  // namespace inlay::test
