#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace inlay::test {

/// INLAY_TEST_SCALE multiplies the number of random cases, for a longer hunt.
inline uint32_t scaled_count(uint32_t usual) {
  const char* const scale = std::getenv("INLAY_TEST_SCALE");
  return usual * static_cast<uint32_t>(scale ? std::stoul(scale) : 1);
}

}  // namespace inlay::test
