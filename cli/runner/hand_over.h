#pragma once

#include <span>

namespace inlay::cli {

/// From now on, a plan that needs an OpenCL device replaces this process by `inlay run` with these arguments.
/// The OpenCL layer would count towards the size of every plan for the CPU, and saves nothing beside a
/// driver.
void hand_over_opencl_plans(std::span<char* const> arguments);

}  // namespace inlay::cli
