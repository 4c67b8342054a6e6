#include "fixture.h"

namespace inlay::test {
namespace {

TEST_F(CApi, RunsOnADeviceWithinItsLimit) {
  refused(inlay_options_set_device(options(), "npu0"), "no comp node 'npu0'");
  ok(inlay_options_set_device(options(), "sim0"));
  ok(inlay_options_set_dim(options(), "n", 1));
  const Floats row{1, 2};
  EXPECT_EQ(run_on_rows(open(kSwapAndDouble).get(), row), (Floats{4, 2}));
  ok(inlay_options_set_device_memory_limit(options(), 100));
  refused(try_open(write_model(kSwapAndDouble)), "on sim0", INLAY_NOT_ENOUGH_MEMORY);
}

}  // namespace
}  // namespace inlay::test
