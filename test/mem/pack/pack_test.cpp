#include "inlay/mem/pack.h"

#include <gtest/gtest.h>

namespace inlay::mem {
namespace {

TEST(Pack, ReusesTheBytesOfDeadBuffers) {
  const std::vector<Buffer> buffers = {{"a", 0, 2, 64}, {"b", 1, 3, 128}, {"c", 2, 4, 64}};
  const Placement placement = pack(buffers);
  EXPECT_EQ(placement.status, PackStatus::kOptimal);
  EXPECT_EQ(placement.height, 192);
  EXPECT_EQ(placement.lower_bound, 192);
  EXPECT_EQ(validate(buffers, placement.offsets), std::nullopt);
}

}  // namespace
}  // namespace inlay::mem
