#pragma once

// The OpenCL device under test. Tests that need one have "OpenCl" in their names.

#include <gtest/gtest.h>

#include <cstdlib>

#include "inlay/core/comp_node.h"
#include "inlay/core/error.h"

namespace inlay::test {

/// The device that INLAY_OPENCL_DEVICE names, or an invalid node without that variable.
inline CompNode named_opencl() {
  const char* const name = std::getenv("INLAY_OPENCL_DEVICE");
  return name ? CompNode::load(name) : CompNode();
}

/// That device, or else opencl0. Invalid if the machine has none.
inline CompNode opencl_node() {
  if (const CompNode named = named_opencl(); named.valid()) return named;
  try {
    return CompNode::load("opencl0");
  } catch (const InvalidArgument&) {
    return {};
  }
}

}  // namespace inlay::test

#define SKIP_WITHOUT_OPENCL() \
  if (!::inlay::test::opencl_node().valid()) GTEST_SKIP() << "there is no OpenCL device"

/// For tests that compile hundreds of kernels.
#define SKIP_WITHOUT_NAMED_OPENCL() \
  if (!::inlay::test::named_opencl().valid()) GTEST_SKIP() << "INLAY_OPENCL_DEVICE names no device"
