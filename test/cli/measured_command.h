#pragma once

#include "model_command.h"

namespace inlay::test {

/// Runs commands under GNU time, which measures their peak resident size from outside. A child's peak starts
/// at its parent's size, so such a small process must stand between this one and inlay.
class MeasuredCommand : public ModelCommand {
 protected:
  struct Measured {
    nlohmann::json answer;
    size_t peak_bytes = 0;
  };

  void SetUp() override {
    if (!IS_PLAIN_RELEASE) GTEST_SKIP() << "sanitizers hold on to freed memory";
    if (!std::filesystem::exists(TIME_PATH)) GTEST_SKIP() << "GNU time is not installed";
  }

  Measured measure(Words command, int status = 0) const {
    command.insert(command.begin(), {"--quiet", "--format=%M", "--output=" + folder_.path("peak")});
    command.emplace_back("--json");
    const CommandResult result = run_program(TIME_PATH, command);
    EXPECT_EQ(result.status, status) << result.err;
    return {result.json(), std::stoul(folder_.read("peak")) << 10};
  }
};

}  // namespace inlay::test
