#include "measured_command.h"

namespace inlay::test {
namespace {

using StateSize = MeasuredCommand;

TEST_F(StateSize, TimedRunsHoldOneCache) {
  write_model(R"((float[1, 1024] x, float[past, 1024] kept) => (float[1, 1024] y, float[all, 1024] next) {
    next = Concat<axis = 0>(kept, x)  y = Neg(x) })");
  const Measured run =
      measure({INLAY_CLI_PATH, "run", folder_.path("m.onnx"), "--state", "next=kept", "--max", "past=8192",
               "--dim", "past=8000", "--repeat", "3", "--threads", "1"});
  EXPECT_EQ(run.answer["state_bytes"], 32 << 20);
  EXPECT_LE(run.peak_bytes, run.answer["process_bytes"]);
}

}  // namespace
}  // namespace inlay::test
